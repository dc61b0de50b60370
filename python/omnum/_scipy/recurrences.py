"""`lfilter` and `sosfilt`, with lanes and threads across the channels."""

import math
from typing import Any

import numpy

from omnum import _native
from omnum._composed import windows
from omnum._composed.registry import along, checked_axis, np, ours, require


def _in_common_dtype(*operands: Any) -> list[Any]:
    arrays = [ours(each, "iuf") for each in operands]
    dtype = numpy.result_type(*(each.dtype for each in arrays))
    require(dtype.char in "fd" and all(each.size > 0 for each in arrays))
    return [each.astype(dtype, copy=False) for each in arrays]


def _filtered(coefficients: Any, x: Any, axis: int, states: Any, adds_state_last: bool) -> tuple[Any, Any]:
    """`states` has the axes of the sections and the order, and then the other axes of `x`."""
    lines = np.moveaxis(x, axis, -1)
    count = math.prod(lines.shape[:-1])
    flat = lines.reshape(count, -1)
    is_interleaved = abs(flat.strides[0]) < abs(flat.strides[1])
    dense = np.ascontiguousarray(states.reshape(*states.shape[:2], count))
    both = _native.recurrence(
        flat, np.ascontiguousarray(coefficients), dense, is_interleaved, adds_state_last
    )
    result = both[: x.size].reshape(-1, count).T if is_interleaved else both[: x.size]
    return result.reshape(lines.shape), both[x.size :].reshape(states.shape)


def _convolved(taps: Any, x: Any, axis: int, states: Any) -> tuple[Any, Any]:
    """A filter with no feedback is a window."""
    reach = len(taps) - 1
    margins = windows.margins_along(axis, reach, 0 if states is None else reach)
    at = windows.line_of(windows.padded(x, margins, "constant"), axis, len(taps))
    whole = windows.weighted_sum((at(i), weight) for i, weight in enumerate(taps[::-1]))
    if states is None:
        return whole, None
    whole[along(axis, slice(reach))] += states
    return whole[along(axis, slice(x.shape[axis]))], whole[along(axis, slice(x.shape[axis], None))]


def lfilter(b: Any, a: Any, x: Any, axis: Any = -1, zi: Any = None) -> Any:
    b, a, x, *given = _in_common_dtype(b, a, x, *[zi] * (zi is not None))
    b, a, axis = numpy.array(b, ndmin=1), numpy.array(a, ndmin=1), checked_axis(axis, x.ndim)
    order = max(len(a), len(b)) - 1
    require(a.ndim == b.ndim == 1 and a[0] != 0 and 0 < order <= windows.MOST_PLACES)
    require(not given or (given[0].ndim == x.ndim and given[0].shape[axis] == order), zi)
    shape = (*x.shape[:axis], order, *x.shape[axis + 1 :])
    states = np.broadcast_to(given[0], shape) if given else None
    if len(a) == 1:
        require(numpy.isfinite(b).all())
        result, last = _convolved(b / a[0], x, axis, states)
    else:
        coefficients = numpy.zeros((1, 2, order + 1), x.dtype)
        coefficients[0, 0, : len(b)], coefficients[0, 1, : len(a)] = b / a[0], a / a[0]
        first = np.moveaxis(np.zeros(shape, x.dtype) if states is None else states, axis, 0)[None]
        lines, ends = _filtered(np.array(coefficients), x, axis, first, False)
        result = np.ascontiguousarray(np.moveaxis(lines, -1, axis))
        last = np.moveaxis(ends[0], 0, axis).copy()
    return (result, last) if given else result


def sosfilt(sos: Any, x: Any, axis: Any = -1, zi: Any = None) -> Any:
    sos, x, *given = _in_common_dtype(sos, x, *[zi] * (zi is not None))
    sos, axis = numpy.array(sos, ndmin=2), checked_axis(axis, x.ndim)
    require(sos.shape[1:] == (6,) and (sos[:, 3] == 1).all())
    shape = (len(sos), *x.shape[:axis], 2, *x.shape[axis + 1 :])
    states = given[0] if given else np.zeros(shape, x.dtype)
    require(states.shape == shape, zi)
    lines, ends = _filtered(np.array(sos).reshape(-1, 2, 3), x, axis, np.moveaxis(states, axis + 1, 1), True)
    result = np.moveaxis(np.ascontiguousarray(lines), -1, axis)
    return (result, np.moveaxis(ends, 1, axis + 1).copy()) if given else result
