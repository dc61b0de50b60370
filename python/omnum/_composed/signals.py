"""Interpolation and convolution, in one dimension."""

from typing import Any

import numpy

from omnum._composed import windows
from omnum._composed.registry import (
    Declined,
    composes,
    np,
    ours,
    require,
)
from omnum._composed.sorted_data import count_before
from omnum._native import Growth


@composes("interp", size=lambda x, *_, **__: x.size, growth=Growth.LARGEST, force_deferred=False)
def _interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None) -> Any:
    x, knots, values = (ours(each, "biuf").astype(float, copy=False) for each in (x, xp, fp))
    require(
        period is None and x.ndim > 0 and knots.ndim == 1 and knots.shape == values.shape and len(knots) > 1
    )
    with numpy.errstate(all="ignore"):
        widths = knots[1:] - knots[:-1]
        slopes = (values[1:] - values[:-1]) / widths
        # NumPy has rules of its own for a table that is out of order, or not finite.
        require(((widths > 0) & np.isfinite(widths) & np.isfinite(slopes)).all())
        flat, first, last = x.reshape(-1), knots[0], knots[-1]
        cell = count_before(knots[1:-1], flat, "right")
        offset, start = flat - knots[cell], values[cell]
        inner = np.where(offset == 0, start, slopes[cell] * offset + start)
        above = values[-1] if right is None else np.where(flat > last, float(right), values[-1])
        below = values[0] if left is None else float(left)
        return np.where(flat < first, below, np.where(flat >= last, above, inner)).reshape(x.shape).copy()


def _operands(a: Any, v: Any) -> tuple[Any, Any]:
    a, v = ours(a, "iufc"), ours(v, "iufc")
    dtype = numpy.promote_types(a.dtype, v.dtype)
    require(a.ndim == v.ndim == 1 and min(a.size, v.size) > 0 and dtype != "float16")
    return a.astype(dtype, copy=False), v.astype(dtype, copy=False)


def _filtered(signal: Any, taps: Any, mode: Any) -> Any:
    """Each element is the product of the taps with a window of the signal, which has zeros around it."""
    count = len(taps)
    if count > min(windows.MOST_PLACES, len(signal)):
        raise Declined
    margins = {"valid": (0, 0), "same": (count // 2, (count - 1) // 2), "full": (count - 1, count - 1)}
    weights = numpy.array(taps)
    require(mode in margins and numpy.isfinite(weights).all())
    at = windows.line_of(windows.padded(signal, [margins[mode]], "constant"), 0, count)
    return windows.weighted_sum((at(i), weight) for i, weight in enumerate(weights))


def _steps(a: Any, v: Any, *_: Any, **__: Any) -> int:
    """Each tap is recorded, so more of them do not make a short signal pay."""
    return max(len(a), len(v)) * min(len(a), len(v), 16)


@composes("convolve", size=_steps, pays_from=32, bits_differ_from_numpy=True)
def _convolve(a: Any, v: Any, mode: Any = "full") -> Any:
    signal, taps = sorted(_operands(a, v), key=len, reverse=True)
    return _filtered(signal, taps[::-1], mode)


@composes("correlate", size=_steps, pays_from=32, bits_differ_from_numpy=True)
def _correlate(a: Any, v: Any, mode: Any = "valid") -> Any:
    signal, taps = _operands(a, v)
    return _filtered(signal, taps.conj(), mode)
