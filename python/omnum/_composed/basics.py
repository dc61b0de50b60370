"""Rounding and `linspace`. They are cheap enough to be tried at any size."""

import functools
import math
from typing import Any

import numpy

from omnum import _interchange, _native
from omnum._composed.registry import (
    COMPOSED,
    Composed,
    composes,
    has_array,
    np,
    require,
)
from omnum._native import Array, Growth

_composes_any = functools.partial(composes, growth=Growth.ANY, force_deferred=False)


def _is_real(x: Any, kinds: str = "f") -> bool:
    return type(x) is Array and x.dtype.kind in kinds


@_composes_any("round", "around", "ndarray.round")
def _round(a: Any, /, decimals: Any = 0, *, out: None = None) -> Any:
    require(_is_real(a) and type(decimals) is int and abs(decimals) <= 22 and out is None)
    if decimals == 0:
        return np.rint(a)
    if not (a.flags.c_contiguous or a.flags.f_contiguous):
        a = a.copy()
    scale = 10.0 ** abs(decimals)
    return np.rint(a * scale) / scale if decimals > 0 else np.rint(a / scale) * scale


@_composes_any("ndarray.conj", "ndarray.conjugate")
def _conjugate(a: Any, /, *, out: None = None) -> Any:
    require(out is None)
    return np.conjugate(a) if a.dtype.kind == "c" else a


@_composes_any("divmod")
def _divmod(a: Any, b: Any, /) -> Any:
    def is_operand(x: Any) -> bool:
        return (
            _is_real(x, "biuf")
            or type(x) in (bool, int, float)
            or isinstance(x, numpy.bool | numpy.integer | numpy.floating)
        )

    require(has_array((a, b)) and is_operand(a) and is_operand(b))
    return a // b, a % b


@_composes_any("modf")
def _modf(x: Any, /) -> Any:
    require(_is_real(x))
    finite = np.where(np.isinf(x), 0, x)
    return np.copysign(finite - np.trunc(finite), x), np.trunc(x)


@composes(
    "linspace", size=lambda start, stop, num=50, *_, **__: num, growth=Growth.DRAW, force_deferred=False
)
def _linspace(start: Any, stop: Any, /, num: Any = 50, endpoint: Any = True, *, dtype: Any = None) -> Any:
    require(type(num) is int and num >= 2 and _native.repays(num, 1))
    require(all(type(bound) in (int, float, numpy.float64) and abs(bound) < 2**53 for bound in (start, stop)))
    step = (float(stop) - float(start)) / (num - 1 if endpoint else num)
    require(numpy.dtype(dtype).kind == "f" and step != 0 and math.isfinite(step))
    points = np.arange(0, num - 1 if endpoint else num, dtype=float) * step + float(start)
    if endpoint:
        points = np.concatenate((points, [float(stop)]))
    return points.astype(numpy.dtype(dtype), copy=False)


COMPOSED["numpy.from_dlpack"] = Composed(_interchange.from_dlpack)
