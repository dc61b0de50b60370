"""Helpers for code that runs with a GPU or without. Importing this needs none, and loads no driver.

from omnum import gpu
xp = gpu.get_array_module()
state = gpu.to_device(initial)
"""

import typing as _typing

import numpy as _numpy

from omnum import _gpu, _native
from omnum._composed.registry import np as _np
from omnum._control import synchronize as synchronize
from omnum._disabled import DISABLED as _DISABLED

if _typing.TYPE_CHECKING:
    from omnum.random._philox import DeviceRNG

    GPU_AVAILABLE: bool

__all__ = [
    "GPU_AVAILABLE",
    "DeviceRNG",
    "device_name",
    "get_array_module",
    "make_device_rng",
    "print_status",
    "require_gpu",
    "scatter_add",
    "synchronize",
    "to_device",
    "to_host",
]


_host_copy = _native.make_function(_numpy.array, "to_host", _native.Role.SHOWS)


def __getattr__(name: str) -> _typing.Any:
    if name == "GPU_AVAILABLE":
        return _gpu.usable_gpu() is not None
    if name == "DeviceRNG" and _DISABLED:
        return lambda seed=None, device=None: _numpy.random.default_rng(seed)
    if name == "DeviceRNG":
        from omnum.random._philox import DeviceRNG

        return DeviceRNG
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def _found() -> tuple[str, str] | None:
    """The GPU's name in omnum, and its maker's name for it."""
    wanted = _gpu.usable_gpu()
    if wanted is None:
        return None
    name = _native.device_of(_native.to_device(_np.zeros(1, "int32"), wanted))
    return name, _native.devices(True)[name]["description"]


def device_name() -> str:
    """The maker's name for the GPU, or "cpu" if there is none."""
    found = _found()
    return found[1] if found else "cpu"


def _advice() -> str:
    lines = [f"  {name}: {advice}" for name, advice in _native.missing_back_ends().items()]
    return "\n".join(
        ["Install your card's driver, with CUDA, ROCm or OpenCL. 'omnum info' tells more.", *lines]
    )


def print_status() -> None:
    found = _found()
    print(f"GPU: {found[1]} ({found[0]})" if found else f"No GPU was found, so the CPU is used. {_advice()}")


def require_gpu() -> None:
    """Raises RuntimeError, saying what to install, if there is no GPU."""
    if _gpu.usable_gpu() is None:
        raise RuntimeError(f"A GPU is required, but none was found. {_advice()}")


def get_array_module(prefer_gpu: bool = True) -> _typing.Any:
    """omnum if there is a GPU and it is preferred, else NumPy."""
    import omnum

    return omnum if prefer_gpu and _gpu.usable_gpu() else _numpy


def to_device(a: _typing.Any) -> _typing.Any:
    """An omnum array that lives on the GPU. With none, or for other dtypes than ours, NumPy's."""
    device = _gpu.usable_gpu()
    array = _np.asarray(a) if device else _numpy.asarray(a)
    return _native.to_device(array, device) if device and type(array) is _native.Array else array


def to_host(a: _typing.Any) -> _typing.Any:
    """A real NumPy array. Of an omnum array it is a copy, which does not hold that on the host."""
    return _host_copy(a) if type(a) is _native.Array else _numpy.asarray(a)


def scatter_add(base: _typing.Any, indices: _typing.Any, values: _typing.Any) -> _typing.Any:
    """`base[indices] += values`, where repeated indices add up.

    Returns `base`; or, if its dtype can't hold the values, a wider copy with the sums, leaving it as it was.
    """
    if not isinstance(base, _numpy.ndarray):
        raise TypeError(f"scatter_add adds to an array, not to a {type(base).__name__}")
    is_number = type(values) in (bool, int, float, complex)
    values = values if is_number else _np.asarray(values)
    dtype = _numpy.result_type(base.dtype, values if is_number else values.dtype)
    if (
        type(values) is int
        and dtype.kind in "iu"
        and not _numpy.iinfo(dtype).min <= values <= _numpy.iinfo(dtype).max
    ):
        dtype = _numpy.promote_types(dtype, _numpy.min_scalar_type(values))
    target = base if dtype == base.dtype else base.astype(dtype)
    _np.add.at(target, indices, dtype.type(values) if is_number else values)
    return target


def make_device_rng(seed: _typing.Any = None) -> "DeviceRNG":
    """A DeviceRNG. Raises RuntimeError if there is no GPU."""
    require_gpu()
    return _typing.cast("DeviceRNG", __getattr__("DeviceRNG")(seed))
