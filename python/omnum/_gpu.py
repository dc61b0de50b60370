"""Asking for a GPU by name: `GPU_AVAILABLE`, `gpu_exp` and its kind, `to_device` and `device=`."""

import os
from collections.abc import Callable
from typing import Any

import numpy

from omnum import _native, _table
from omnum._control import use
from omnum._disabled import DISABLED
from omnum._native import Array


def _works(name: str) -> bool:
    try:
        _native.device_handle(name)
    except (RuntimeError, ValueError):
        return False
    return True


def usable_gpu() -> str | None:
    """A device other than the CPU engine that OMNUM_DEVICE names, or else the best real GPU that works."""
    if DISABLED:
        return None
    named = os.environ.get("OMNUM_DEVICE") or "auto"
    if named not in ("auto", "cpu") and _works(named):
        return named
    has_gpu = any(facts["is_gpu"] and _works(name) for name, facts in _native.devices(True).items())
    return "gpu" if has_gpu else None


def _on_gpu(name: str, function: Any) -> Callable[..., Any]:
    def run(*arguments: Any, **options: Any) -> Any:
        with use("gpu"):
            return function(*arguments, **options)

    run.__name__ = run.__qualname__ = f"gpu_{name}"
    run.__module__ = "omnum"
    run.__doc__ = f"`{name}` on the best GPU. Raises RuntimeError, saying what to install, if there is none."
    return run


def attribute(name: str) -> Any:
    """The names that omnum makes on demand, since to have them all would mean loading a driver."""
    if name == "GPU_AVAILABLE":
        return usable_gpu() is not None
    plain = name.removeprefix("gpu_")
    original = vars(numpy).get(plain)
    if DISABLED and callable(original):
        return original
    if not callable(original) or original not in _native.wrappers:
        raise AttributeError(f"module 'omnum' has no attribute {name!r}")
    row = _table.row(f"numpy.{plain}", original)
    if not (row.native or row.composed or row.role == _native.Role.VIEWS):
        raise AttributeError(f"omnum has no {name}: NumPy runs {plain}, on the CPU")
    return _on_gpu(plain, _native.wrappers[original])


def to_device(self: Array, device: str, /, *, stream: None = None) -> Array:
    """A copy whose work runs on `device` unless `use` says otherwise; or this array, if it is one."""
    if stream is not None:
        raise ValueError("to_device takes no stream")
    if not isinstance(device, str):
        raise TypeError(f"a device is named by a string such as 'cpu', not by {device!r}")
    return _native.to_device(self, device)


def taking_device(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, which makes an array, for a call that has `device=`."""

    def make(*arguments: Any, device: str, **options: Any) -> Any:
        with use(device):
            result = function(*arguments, **options)
        return (
            to_device(result, device) if type(result) is Array and device not in ("auto", "cpu") else result
        )

    return make
