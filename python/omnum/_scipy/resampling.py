"""The interpolation of scipy.ndimage's compiled module, with its parameters and its rounding."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy

from omnum._composed import windows
from omnum._composed.registry import Declined, np, ours, require
from omnum._scipy.filters import readable

ORDERS = (0, 1, 3)
_NEAREST, _WRAP, _REFLECT, _MIRROR, _CONSTANT, _GRID_WRAP, _GRID_CONSTANT = range(7)
# By those codes: what lies past the edge, for the knots around a point that is within it.
_KNOT_MODES = ("edge", "reflect", "symmetric", "reflect", "reflect", "wrap", "constant")
# To pad the whole image does not repay fewer points than this share of its elements.
_LEAST_POINTS = 1 / 8


def _less_periods(x: Any, period: int) -> Any:
    return x - period * np.trunc(x / period)


def _folded(x: Any, n: int, mode: int) -> Any:
    """A coordinate, brought within the array. Where that has no value for it, it is -1 or a NaN."""
    if mode == _CONSTANT:
        below = above = -1.0
    elif mode == _MIRROR:
        reduced = _less_periods(x, 2 * n - 2)
        below = np.where(reduced <= 1 - n, reduced + (2 * n - 2), -reduced)
        above = np.where(reduced >= n, 2 * n - 2 - reduced, reduced)
    elif mode == _REFLECT:
        reduced = np.where(x == -2 * n, x, _less_periods(x, 2 * n))
        # The result must stay above -1.
        below = np.where(reduced < -n, reduced + 2 * n, np.maximum(-reduced, 1e-15) - 1)
        above = np.where(reduced >= n, 2 * n - reduced - 1, reduced)
    else:
        period, first = (n - 1, 0) if mode == _WRAP else (n, -1)
        below, above = x + period * (np.trunc((first - x) / period) + 1), _less_periods(x, period)
    return np.where(x < 0, below, np.where(x > n - 1, above, x))


def _weights(x: Any, order: int) -> list[Any]:
    """Of the B-spline's knots. The last is what the others leave."""
    y = x - np.floor(x)
    z = 1.0 - y
    if order == 1:
        return [z, 1.0 - z]
    first = [z * z * z / 6.0, *((each * each * (each - 2.0) * 3.0 + 4.0) / 6.0 for each in (y, z))]
    return [*first, 1.0 - first[0] - first[1] - first[2]]


def _store(output: Any, result: Any) -> None:
    """An integer is rounded away from zero, and saturates."""
    dtype = output.dtype
    require(dtype.kind == "f" and dtype != "float16" if dtype.kind not in "iu" else dtype.itemsize < 8)
    if dtype.kind != "f":
        rounded = np.where(result > 0, result + 0.5, result - 0.5)
        result = np.clip(rounded, float(numpy.iinfo(dtype).min), float(numpy.iinfo(dtype).max))
    output[...] = result


def _resample(x: Any, coordinates: Sequence[Any], output: Any, order: int, mode: int, value: float) -> None:
    x = readable(x)
    require(order in ORDERS and min(x.shape) > 1 and output.size > 0 and x.ndim <= 3)
    require(output.dtype.kind == "f" or math.isfinite(value))
    if output.size < _LEAST_POINTS * x.size:
        raise Declined
    margin = order + 1
    knots = x.astype(float, copy=False) if mode == _GRID_CONSTANT else x
    knots = windows.padded(knots, [(margin, margin)] * x.ndim, _KNOT_MODES[mode], value)
    strides = [math.prod(knots.shape[axis + 1 :]) for axis in range(x.ndim)]
    start, is_inside, weights = 0, None, []
    for along, n, stride in zip(coordinates, x.shape, strides, strict=True):
        if mode not in (_NEAREST, _GRID_CONSTANT):
            along = _folded(along, n, mode)
            is_inside = along > -1 if is_inside is None else is_inside & (along > -1)
        first = np.floor(along if order % 2 else along + 0.5) + (margin - order // 2)
        # The first clip is for the cast, and the second makes the range of the index known.
        last = n + 2 * margin - order - 1
        start = start + np.clip(np.clip(first, 0, last).astype(numpy.int64), 0, last) * stride
        weights.append(_weights(along, order) if order else [])
    flat, total = knots.reshape(-1), 0.0
    for place in itertools.product(range(order + 1), repeat=x.ndim):
        term = flat[sum(map(math.prod, zip(place, strides, strict=True))) :][start].astype(float, copy=False)
        for i, of_axis in zip(place, weights, strict=True):
            term = term * of_axis[i] if order else term
        total = total + term
    _store(output, total if is_inside is None else np.where(is_inside, total, float(value)))


def _positions(shape: Sequence[int]) -> list[Any]:
    return [np.arange(float(n)).reshape(-1, *[1] * (len(shape) - 1 - axis)) for axis, n in enumerate(shape)]


@numpy.errstate(all="ignore")
def transform(
    x: Any,
    mapping: Any,
    points: Any,
    matrix: Any,
    shift: Any,
    output: Any,
    order: int,
    mode: int,
    value: float,
    padding: int,
    *_: Any,
) -> None:
    require(mapping is None)
    if points is not None:
        require((points := ours(points, "iuf")).dtype != "float16")
        coordinates = list(points.astype(float, copy=False))
    else:
        positions = _positions(output.shape)
        coordinates = [
            sum(map(np.multiply, positions, row), offset)
            for row, offset in zip(matrix.tolist(), shift.tolist(), strict=True)
        ]
    _resample(x, [each + padding if padding else each for each in coordinates], output, order, mode, value)


@numpy.errstate(all="ignore")
def zoom_and_shift(
    x: Any,
    zooms: Any,
    shifts: Any,
    output: Any,
    order: int,
    mode: int,
    value: float,
    padding: int,
    by_cells: bool,
) -> None:
    coordinates = _positions(output.shape)
    for axis, along in enumerate(coordinates):
        shifted = along if shifts is None else along + float(shifts[axis])
        if zooms is not None:
            shifted = (shifted + 0.5) * float(zooms[axis]) - 0.5 if by_cells else shifted * float(zooms[axis])
        coordinates[axis] = shifted + padding
    _resample(x, coordinates, output, order, mode, value)
