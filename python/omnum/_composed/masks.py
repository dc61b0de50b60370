"""Functions that pick or replace elements by a mask, or by their flat positions."""

import functools
import math
from typing import Any

import numpy

from omnum._composed.registry import (
    checked_axis,
    composes,
    np,
    ours,
    require,
)
from omnum._native import Array, Growth

# Each is read at every element.
_MOST_CHOICES = 8


def _truth(condition: Any) -> Any:
    return ours(condition).astype(bool, copy=False)


def _values_for(target: Any, values: Any) -> Any:
    """Flat, in the target's dtype. NumPy casts an array only if that is safe."""
    require(type(target) is Array)
    if isinstance(values, numpy.ndarray):
        require(numpy.can_cast(values.dtype, target.dtype))
    else:
        values = numpy.array(values, target.dtype)
    flat = ours(values).astype(target.dtype, copy=False).reshape(-1)
    require(flat.size > 0)
    return flat


def _repeated(values: Any, count: int) -> Any:
    """The first so many, going round."""
    if values.size == 1:
        return np.broadcast_to(values, count)
    return values[:count] if values.size >= count else values[np.arange(count) % values.size]


@composes("extract", pays_from=2)
def _extract(condition: Any, arr: Any) -> Any:
    return ours(arr).reshape(-1)[_truth(condition).reshape(-1)]


@composes("compress", pays_from=2)
def _compress(condition: Any, a: Any, axis: Any = None) -> Any:
    mask, a = _truth(condition), ours(a).reshape(-1) if axis is None else ours(a)
    axis = checked_axis(axis or 0, a.ndim)
    require(mask.ndim == 1 and len(mask) <= a.shape[axis])
    return a[: len(mask)][mask] if a.ndim == 1 else np.take(a, np.flatnonzero(mask), axis)


@composes("ndarray.compress", pays_from=2)
def _compress_method(a: Any, condition: Any, axis: Any = None) -> Any:
    return _compress(condition, a, axis)


@composes("place")
def _place(arr: Any, mask: Any, vals: Any) -> None:
    values, mask = _values_for(arr, vals), _truth(mask).reshape(arr.shape)
    require(arr.ndim > 0)
    arr[mask] = values[0] if values.size == 1 else _repeated(values, int(np.count_nonzero(mask)))


@composes("putmask")
def _putmask(a: Any, /, mask: Any, values: Any) -> None:
    spread = _repeated(_values_for(a, values), a.size).reshape(a.shape)
    np.copyto(a, spread, where=_truth(mask).reshape(a.shape))


def _within(positions: Any, length: int, mode: Any) -> Any:
    """With "raise", as they are."""
    require(mode in ("raise", "wrap", "clip") and length > 0 and numpy.can_cast(positions.dtype, "int64"))
    positions = positions.astype("int64", copy=False)
    if mode == "raise":
        return positions
    return positions % length if mode == "wrap" else np.clip(positions, 0, length - 1)


def _checked(positions: Any, length: int, mode: Any) -> Any:
    positions = _within(positions, length, mode)
    require(mode != "raise" or ((positions >= 0) & (positions < length)).all())
    return positions


@composes("put", "ndarray.put", size=lambda a, ind, *_, **__: ind.size, growth=Growth.LARGEST)
def _put(a: Any, ind: Any, v: Any, /, mode: Any = "raise") -> None:
    values, positions = _values_for(a, v), ours(ind, "iu").reshape(-1)
    require(a.flags.c_contiguous)
    a.reshape(-1)[_within(positions, a.size, mode)] = _repeated(values, positions.size)


@composes("choose", "ndarray.choose")
def _choose(a: Any, choices: Any, *, mode: Any = "raise") -> Any:
    require(type(choices) in (list, tuple, Array, numpy.ndarray) and 1 < len(choices) <= _MOST_CHOICES)
    options = [ours(each) for each in choices]
    require(all(each.ndim > 0 for each in options) or type(choices) not in (list, tuple))
    dtype = functools.reduce(numpy.promote_types, (each.dtype for each in options))
    picks = _checked(ours(a, "biu"), len(options), mode)
    require(picks.ndim > 0)
    result = options[0].astype(dtype, copy=False)
    for number, option in enumerate(options[1:], 1):
        result = np.where(picks == number, option.astype(dtype, copy=False), result)
    return np.ascontiguousarray(result)


def _extents(dims: Any, order: Any) -> list[int]:
    """The outermost first."""
    require(
        order in ("C", "F") and type(dims) in (tuple, list) and all(type(n) is int and n > 0 for n in dims)
    )
    require(dims and math.prod(dims) < 2**63)
    return list(dims if order == "C" else dims[::-1])


@composes("ravel_multi_index")
def _ravel_multi_index(multi_index: Any, dims: Any, mode: Any = "raise", order: Any = "C") -> Any:
    dims = [int(n) if isinstance(n, numpy.integer) else n for n in dims]
    coordinates = [ours(each, "biu") for each in multi_index][:: 1 if order == "C" else -1]
    flat: Any = 0
    for coordinate, extent in zip(coordinates, _extents(dims, order), strict=True):
        flat = flat * extent + _checked(coordinate, extent, mode)
    return flat


@composes("unravel_index")
def _unravel_index(indices: Any, shape: Any, order: Any = "C") -> Any:
    extents = _extents(shape, order)
    rest = _checked(ours(indices, "biu"), math.prod(extents), "raise")
    require(rest.ndim > 0)
    coordinates = []
    for extent in extents[::-1]:
        coordinates.append(rest % extent)
        rest = rest // extent
    return tuple(coordinates[::-1] if order == "C" else coordinates)
