"""Dask: omnum arrays as the chunks of its arrays."""

from typing import Any

import numpy

import omnum
from omnum import _native
from omnum._native import Array

_own_entries: dict[Any, Any] = {}


def _size(array: Array) -> int:
    """A worker asks this of each task's result. Pending work would hold memory that Dask does not count."""
    _native.store(array)
    return (
        int(numpy.prod([extent for extent, step in zip(array.shape, array.strides, strict=True) if step]))
        * array.itemsize
    )


def _register(table: Any, function: Any) -> None:
    """For our type alone. In Dask's own table it would replace the entry for ndarray, which it equals."""
    from dask.utils import Dispatch

    if not _own_entries:
        find = Dispatch.dispatch
        Dispatch.dispatch = lambda self, cls: (cls is Array and _own_entries.get(self)) or find(self, cls)
    _own_entries[table] = function


def attach() -> None:
    from dask.array import dispatch
    from dask.array.backends import NumpyBackendEntrypoint
    from dask.base import normalize_token
    from dask.sizeof import sizeof

    _register(sizeof, _size)
    _register(normalize_token, lambda array: ("omnum", normalize_token(numpy.asarray(array))))
    for name in ("concatenate", "tensordot", "einsum", "take", "empty"):
        _register(getattr(dispatch, f"{name}_lookup"), getattr(omnum, name))
    to_numpy = NumpyBackendEntrypoint.to_backend

    def to_backend(data: Any, **options: Any) -> Any:
        """Dask's own would take our chunks for NumPy's already."""
        if type(data._meta) is not Array:
            return to_numpy(data, **options)
        return data.map_blocks(numpy.array, meta=numpy.array(data._meta), **options)

    NumpyBackendEntrypoint.to_backend = staticmethod(to_backend)
    # Dask calls NumPy's functions on its chunks, directly or composed by toolz.
    _native.keeping_packages.update(("dask", "toolz"))


def attach_distributed() -> None:
    from dask.sizeof import sizeof
    from distributed.protocol.numpy import deserialize_numpy_ndarray, serialize_numpy_ndarray
    from distributed.protocol.serialize import dask_deserialize, dask_serialize

    _register(sizeof, _size)
    _register(dask_serialize, lambda array: serialize_numpy_ndarray(numpy.asarray(array)))
    # A copy, since work on memory that the transport still holds could not be deferred.
    _register(dask_deserialize, lambda header, frames: omnum.array(deserialize_numpy_ndarray(header, frames)))
