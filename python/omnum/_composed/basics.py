"""Rounding and `linspace`. They are cheap enough to be tried at any size."""

import math
from typing import Any

import numpy

from omnum import _interchange, _native
from omnum._composed.registry import COMPOSED, has_array, np
from omnum._native import Array


def _is_real(x: Any, kinds: str = "f") -> bool:
    return type(x) is Array and x.dtype.kind in kinds


def _round(a: Any = None, /, decimals: Any = 0, *others: Any, **options: Any) -> Any:
    if others or options or not _is_real(a) or type(decimals) is not int or abs(decimals) > 22:
        return NotImplemented
    if decimals == 0:
        return np.rint(a)
    if not (a.flags.c_contiguous or a.flags.f_contiguous):
        a = a.copy()
    scale = 10.0 ** abs(decimals)
    return np.rint(a * scale) / scale if decimals > 0 else np.rint(a / scale) * scale


def _conjugate(a: Any, /, *others: Any) -> Any:
    if others:
        return NotImplemented
    return np.conjugate(a) if a.dtype.kind == "c" else a


def _divmod(a: Any = None, b: Any = None, /, *others: Any, **options: Any) -> Any:
    def is_operand(x: Any) -> bool:
        return (
            _is_real(x, "biuf")
            or type(x) in (bool, int, float)
            or isinstance(x, numpy.bool | numpy.integer | numpy.floating)
        )

    if others or options or not has_array((a, b)) or not (is_operand(a) and is_operand(b)):
        return NotImplemented
    return a // b, a % b


def _modf(x: Any = None, /, *others: Any, **options: Any) -> Any:
    if others or options or not _is_real(x):
        return NotImplemented
    finite = np.where(np.isinf(x), 0, x)
    return np.copysign(finite - np.trunc(finite), x), np.trunc(x)


def _linspace(
    start: Any = None, stop: Any = None, /, num: Any = 50, endpoint: Any = True, *others: Any, **options: Any
) -> Any:
    if type(num) is not int or num < max(_native.large_size(), 2) or others or options.keys() - {"dtype"}:
        return NotImplemented
    if not all(type(bound) in (int, float, numpy.float64) and abs(bound) < 2**53 for bound in (start, stop)):
        return NotImplemented
    dtype = numpy.dtype(options.get("dtype"))
    step = (float(stop) - float(start)) / (num - 1 if endpoint else num)
    if dtype.kind != "f" or step == 0 or not math.isfinite(step):
        return NotImplemented
    points = np.arange(0, num - 1 if endpoint else num, dtype=float) * step + float(start)
    if endpoint:
        points = np.concatenate((points, [float(stop)]))
    return points.astype(dtype, copy=False)


COMPOSED |= {
    "round": _round,
    "around": _round,
    "ndarray.round": _round,
    "ndarray.conj": _conjugate,
    "ndarray.conjugate": _conjugate,
    "divmod": _divmod,
    "from_dlpack": _interchange.from_dlpack,
    "modf": _modf,
    "linspace": _linspace,
}
