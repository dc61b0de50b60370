"""Choosing a device, fast math, waiting, and the counters."""

import atexit
import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from _omnum_run import system
from _omnum_run.import_hooks import when_imported
from omnum import _jit, _native
from omnum._disabled import DISABLED

T = TypeVar("T")

# A driver that is unloaded under a running kernel crashes.
atexit.register(_native.prepare_for_exit)
# The core's own fork handler pauses too, but under a lock of the C library's that a starting driver may need.
system.around_fork(_native.pause_background, _native.resume_background)
# Vendors ship libraries as packages too. The script's folder and the current one are no place for those.
_PACKAGE_DIRECTORIES = [path for path in sys.path[1:] if isinstance(path, str) and os.path.isabs(path)]
_native.set_package_directories([os.fsencode(path) for path in _PACKAGE_DIRECTORIES])
_jit.install(_PACKAGE_DIRECTORIES)
# Their forked workers would lose the card if `auto` started its driver first.
for _library in ("cupy", "pycuda", "tensorflow", "jax_plugins", "numba.cuda"):
    when_imported(_library, _native.note_other_gpu_library)


def _note_torch() -> None:
    version = sys.modules["torch.version"]
    if getattr(version, "cuda", None) or getattr(version, "hip", None):
        _native.note_other_gpu_library()


when_imported("torch.version", _note_torch)


@contextmanager
def _setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    _native.heed_variables()
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def devices() -> list[str]:
    """The names of the devices that can be used. The first is "cpu", and a card is named once."""
    return [
        name for name, facts in _native.devices(True).items() if not (facts["problem"] or facts["same_as"])
    ]


def use(device: str) -> Any:
    """A context in which operations run on `device`. It is local to the thread or task.

    Raises ValueError for a name that no device could have, and RuntimeError for one that is absent.
    """
    if not isinstance(device, str):
        raise TypeError(f"a device is named by a string such as 'cpu', not by {device!r}")
    return _setting(_native.device_variable, _native.device_handle("cpu" if DISABLED else device))


def fast_math(enabled: bool = True) -> Any:
    """A context in which a device may trade exact rounding for speed."""
    return _setting(_native.fast_math_variable, bool(enabled))


def synchronize() -> None:
    """Runs all pending work and waits for it. Only timing needs this: a read waits by itself."""
    _native.synchronize()


def release_memory() -> None:
    """Gives back the memory that omnum keeps for reuse, on the host and on every device."""
    _native.release_memory()


def stats() -> dict[str, Any]:
    """Running totals for this process.

    `kernels` counts launches by device, and `runs` the reasons for which pending work was run. Small
    operations that run at once are in neither. `fallbacks` counts the calls that NumPy ran on our arrays.
    `delegated` counts the larger calls that NumPy was given because it is quicker, which are no fallbacks.
    `products` counts the matrix products of GPUs by device and method, with "tuned:" before the tuner's.
    `tiers` counts the CPU's kernels that were interpreted and compiled, and `pipelined` those that ran
    interleaved. `jit` counts the compiled functions: generated, loaded from the disk cache, and failed.
    `loops` counts Python's own loops: the versions that were `compiled`, the `iterations` that those ran, and
    the `exits`, at each of which an iteration was left to the interpreter.
    """
    counters = _native.counters()
    # A device that has not been looked for yet has launched nothing.
    return {
        **counters,
        "kernels": Counter(counters["kernels"]),
        "fallbacks": _native.fallbacks(),
        "delegated": _native.delegated(),
    }
