"""Functions that are one index with arrays."""

from typing import Any

from omnum._composed.registry import (
    checked_axis,
    composes,
    np,
    ours,
    require,
)


def _index_along(shape: tuple[int, ...], indices: Any, axis: Any) -> tuple[Any, ...]:
    require(indices.ndim == len(shape))
    index = [np.arange(extent).reshape(-1, *[1] * (len(shape) - 1 - i)) for i, extent in enumerate(shape)]
    index[checked_axis(axis, len(shape))] = indices
    return tuple(index)


@composes("take_along_axis")
def _take_along_axis(arr: Any, indices: Any, axis: Any) -> Any:
    require(hasattr(arr, "ndim") and hasattr(indices, "ndim"))
    arr = ours(arr).reshape(-1) if axis is None else ours(arr)
    return arr[_index_along(arr.shape, ours(indices, "iu"), axis or 0)]


@composes("put_along_axis")
def _put_along_axis(arr: Any, indices: Any, values: Any, axis: Any) -> None:
    require(hasattr(arr, "ndim") and hasattr(indices, "ndim"))
    ours(arr)[_index_along(arr.shape, ours(indices, "iu"), axis)] = values


@composes("argwhere")
def _argwhere(a: Any) -> Any:
    require(ours(a).ndim > 0)
    return np.stack(np.nonzero(a)).T
