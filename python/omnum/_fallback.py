"""OMNUM_FALLBACK: what happens when NumPy runs an operation that omnum lacks."""

import os
import warnings
from typing import Any

import numpy

from omnum import _native


class FallbackWarning(UserWarning):
    """NumPy ran an operation on omnum arrays, under OMNUM_FALLBACK=warn."""


class FallbackError(RuntimeError):
    """NumPy was needed for an operation on omnum arrays, under OMNUM_FALLBACK=raise."""


def _shown(key: int | str, value: Any) -> str:
    if isinstance(value, numpy.ndarray):
        kind = "an array" if type(value) in (_native.Array, numpy.ndarray) else f"a {type(value).__name__}"
        text = f"<{kind} of {value.dtype}, shape {value.shape}>"
    elif value is None or isinstance(value, int | float | complex | str | type | numpy.dtype | numpy.generic):
        text = repr(value)
    else:
        text = f"<a {type(value).__name__}>"
    return f"{key}={text}" if isinstance(key, str) else f"{key + 1}, {text}"


def _cause(arguments: dict[int | str, Any], refused: int | str | None) -> str:
    return "" if refused is None else f", because of argument {_shown(refused, arguments[refused])}"


def _warn(name: str, *call: Any) -> None:
    warnings.warn(f"{name} fell back to NumPy{_cause(*call)}", FallbackWarning, stacklevel=2)


def _raise(name: str, *call: Any) -> None:
    raise FallbackError(f"{name} needs the fallback to NumPy{_cause(*call)}, and OMNUM_FALLBACK is 'raise'")


def set_policy(policy: str) -> None:
    observers = {"allow": None, "warn": _warn, "raise": _raise}
    if policy not in observers:
        raise ImportError(f"OMNUM_FALLBACK must be allow, warn or raise, not {policy!r}")
    _native.observe_fallbacks(observers[policy])


POLICY = os.environ.get("OMNUM_FALLBACK") or "allow"
set_policy(POLICY)
