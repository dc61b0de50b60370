"""OMNUM_FALLBACK: what happens when NumPy runs an operation that omnum lacks."""

import os
import warnings

from omnum import _native


class FallbackWarning(UserWarning):
    """NumPy ran an operation on omnum arrays, under OMNUM_FALLBACK=warn."""


class FallbackError(RuntimeError):
    """NumPy was needed for an operation on omnum arrays, under OMNUM_FALLBACK=raise."""


def _warn(name: str) -> None:
    warnings.warn(f"{name} fell back to NumPy", FallbackWarning, stacklevel=2)


def _raise(name: str) -> None:
    raise FallbackError(
        f"{name} needs the fallback to NumPy for these arguments, and OMNUM_FALLBACK is 'raise'"
    )


def set_policy(policy: str) -> None:
    observers = {"allow": None, "warn": _warn, "raise": _raise}
    if policy not in observers:
        raise ImportError(f"OMNUM_FALLBACK must be allow, warn or raise, not {policy!r}")
    _native.observe_fallbacks(observers[policy])


POLICY = os.environ.get("OMNUM_FALLBACK") or "allow"
set_policy(POLICY)
