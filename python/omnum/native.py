"""The driver's own objects, for calling a vendor's library on omnum's arrays. Each handle is an integer."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from omnum import _native
from omnum._streams import Stream, core_of, device_named

__all__ = ["Buffer", "Handles", "borrow", "handles"]


class Handles(NamedTuple):
    context: int  # a cl_context or a CUcontext. HIP has none.
    device: int  # a cl_device_id, or the device's number
    queue: int  # a cl_command_queue, a CUstream or a hipStream_t


class Buffer(NamedTuple):
    handle: int  # a cl_mem, or a pointer
    offset: int  # of the first element, in bytes
    device: str


def handles(device: str = "gpu", stream: Stream | None = None) -> Handles:
    """Those of the stream, or else of the device's default one. They last as long as the process."""
    core = core_of(stream)
    name = device_named(stream.device if stream and stream.device and device == "gpu" else device)
    if name == "cpu":
        raise ValueError("the CPU has no driver, and so no handles")
    return Handles(*_native.native_handles(name, core))


@contextmanager
def borrow(array: Any) -> Iterator[Buffer]:
    """The memory of a tensor or an omnum array on its device, with no work pending on it.

    On exit it waits for the device, and omnum then sees what was written. In OpenCL, use one of our queues.
    """
    device = array.device
    array = getattr(array, "__omnum_array__", array)
    loans = [_native.lend_natively(array, device)]
    try:
        yield Buffer(loans[0].buffer, loans[0].offset, device)
    finally:
        loans.clear()
