"""Dask: omnum arrays as the chunks of its arrays."""

from typing import Any

import numpy

import omnum
from omnum import _native
from omnum._native import Array


def _size(array: Array) -> int:
    """A worker asks this of each task's result. Pending work would hold memory that Dask does not count."""
    _native.store(array)
    return (
        int(numpy.prod([extent for extent, step in zip(array.shape, array.strides, strict=True) if step]))
        * array.itemsize
    )


def attach() -> None:
    from dask.array import dispatch
    from dask.array.backends import NumpyBackendEntrypoint
    from dask.array.chunk_types import register_chunk_type
    from dask.base import normalize_token
    from dask.sizeof import sizeof

    register_chunk_type(Array)
    sizeof.register(Array, _size)
    normalize_token.register(Array, lambda array: ("omnum", normalize_token(numpy.asarray(array))))
    for name in ("concatenate", "tensordot", "einsum", "take", "empty"):
        getattr(dispatch, f"{name}_lookup").register(Array, getattr(omnum, name))
    for lookup in (
        dispatch.divide_lookup,
        dispatch.percentile_lookup,
        dispatch.numel_lookup,
        dispatch.nannumel_lookup,
    ):
        lookup.register(Array, lookup.dispatch(numpy.ndarray))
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

    sizeof.register(Array, _size)
    dask_serialize.register(Array, lambda array: serialize_numpy_ndarray(numpy.asarray(array)))
    # A copy, since work on memory that the transport still holds could not be deferred.
    dask_deserialize.register(
        Array, lambda header, frames: omnum.array(deserialize_numpy_ndarray(header, frames))
    )
