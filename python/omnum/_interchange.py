"""Sharing a card's memory with other libraries: DLPack and `__cuda_array_interface__`.

An array that we give has no work pending, so it is ready on every stream. Before each use of shared memory we
wait for all of the card's streams, which covers whichever one a producer names.
"""

import operator
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import numpy

from omnum import _native
from omnum._callers import only_asks_for
from omnum._control import use
from omnum._native import Array

_HOST = (1, 0)
# DLPack's numbers for kinds of device.
_TYPES = {"cuda": 2, "hip": 10}
_FAMILIES = {2: "cuda", 13: "cuda", 10: "hip"}
# Each protocol's name for the default stream, and the numbers that it forbids.
_DEFAULT_STREAMS = {"cuda": 1, "hip": 0}
_NO_STREAMS = {"cuda": (0,), "hip": (1, 2)}


def _check_stream(stream: Any, family: str) -> None:
    if stream is not None and (operator.index(stream) < -1 or stream in _NO_STREAMS[family]):
        raise ValueError(f"{stream} names no stream on a {family} device")


def dlpack_device(self: Array) -> tuple[int, int]:
    family, _, number = _native.lending_device(self).partition(":")
    return (_TYPES[family], int(number)) if family else _HOST


def _to_capsule(
    array: Array, *, stream: Any = None, max_version: Any = None, dl_device: Any = None, copy: Any = None
) -> Any:
    name, place = _native.lending_device(array), dlpack_device(array)
    if dl_device is not None and tuple(dl_device) != place:
        raise BufferError(f"the array is on {name}, not on DLPack's device {dl_device}: use to_device")
    _check_stream(stream, name.partition(":")[0])
    versioned = max_version is not None and max_version[0] >= 1
    if copy:
        with use(name):
            array = array.copy("K")
    if not versioned and not array.flags.writeable:
        raise BufferError("a read-only array can be exported only by DLPack 1.0 or later")
    return _native.to_capsule(array, *place, versioned, bool(copy))


def dlpack_method(on_host: Callable[..., Any]) -> Callable[..., Any]:
    def __dlpack__(self: Array, /, **options: Any) -> Any:
        wanted = options.get("dl_device")
        if dlpack_device(self) == _HOST:
            return on_host(self, **options)
        if wanted is not None and tuple(wanted) == _HOST:
            if options.get("copy") is False:
                raise BufferError(f"the array is on {self.device}, so the host can have only a copy")
            return on_host(self, **options | {"stream": None, "copy": True})
        # This is how NumPy asks, and it can read nothing else. Libraries for cards pass a stream.
        if wanted is None and "stream" not in options and "copy" in options:
            return on_host(self, **options)
        return _to_capsule(self, **options)

    return __dlpack__


def cuda_array_interface(self: Array, caller: FrameType | None = None) -> dict[str, Any]:
    if not _native.lending_device(self).startswith("cuda"):
        raise AttributeError("only an array that was put on a CUDA device has __cuda_array_interface__")
    # A pointer is lent for good, since nobody gives it back. Many libraries only ask whether there is one.
    caller = caller or sys._getframe().f_back
    if caller and only_asks_for(caller, "__cuda_array_interface__"):
        return {}
    return {
        "version": 3,
        "shape": self.shape,
        "typestr": self.dtype.str,
        "descr": self.dtype.descr,
        "strides": None if self.flags.c_contiguous else self.strides,
        "data": (_native.lend_pointer(self), not self.flags.writeable),
        "stream": None,
    }


def from_dlpack(x: Any = None, /, *others: Any, device: Any = None, copy: Any = None, **options: Any) -> Any:
    """It refuses an array on the host, which NumPy imports."""
    kind = x.__dlpack_device__()[0] if hasattr(x, "__dlpack_device__") else None
    if others or options or kind not in _FAMILIES:
        raise _native.Refused
    stream = _DEFAULT_STREAMS[_FAMILIES[kind]]
    try:
        capsule = x.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:
        capsule = x.__dlpack__(stream=stream)
    array = _native.from_capsule(capsule)
    if device in (None, "auto", array.device):
        return array.copy("K") if copy else array
    if copy is False:
        raise ValueError(f"the array is on {array.device}, so {device} can have only a copy")
    return _native.to_device(array, device)


def from_cuda_array_interface(owner: Any) -> Array | None:
    """None if it has no such interface, or we have no CUDA device: NumPy may then know how to copy it."""
    try:
        interface = owner.__cuda_array_interface__
    except (AttributeError, RuntimeError, TypeError):
        return None
    ours = [
        name
        for name, facts in _native.devices(True).items()
        if name.startswith("cuda") and not facts["problem"]
    ]
    if not ours:
        return None
    try:
        dtype, shape = numpy.dtype(interface["typestr"]), tuple(interface["shape"])
        address, read_only = interface["data"]
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(
            f"the __cuda_array_interface__ of {type(owner).__name__} is malformed: {error!r}"
        ) from None
    if interface.get("mask") is not None:
        raise BufferError("omnum can't import a masked CUDA array")
    _check_stream(interface.get("stream"), "cuda")
    strides = interface.get("strides")
    if strides is not None:
        if any(stride % dtype.itemsize for stride in strides):
            raise BufferError("the array's elements are not aligned")
        strides = [stride // dtype.itemsize for stride in strides]
    device = next((name for name in ours if 0 in shape or _native.device_owns(name, address)), ours[0])
    return _native.from_pointer(device, owner, address, dtype, shape, strides, not read_only)
