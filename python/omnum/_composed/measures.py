"""Lengths of arrays, and closeness of two."""

import math
from typing import Any

import numpy

from omnum._composed.registry import (
    checked_axes,
    composes,
    forward,
    np,
    ours,
    require,
)


def _vector_norm(x: Any, order: float, axes: tuple[int, ...]) -> Any:
    if order == 2:
        squares = x * x if x.dtype.kind == "f" else x.real * x.real + x.imag * x.imag
        return np.sqrt(squares.sum(axes, keepdims=True))
    if order == 0:
        return (x != 0).astype(x.real.dtype).sum(axes, keepdims=True)
    if math.isinf(order):
        return (np.max if order > 0 else np.min)(abs(x), axes, keepdims=True)
    return (abs(x) ** order).sum(axes, keepdims=True) ** (1 / order)


@composes("linalg.norm", pays_from=8, bits_differ_from_numpy=True)
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    x = ours(x)
    require(x.size > 0 and x.ndim > 0 and x.dtype != "float16")
    x = x if x.dtype.kind in "fc" else x.astype(float)
    axes = checked_axes(axis, x.ndim)
    require(len(axes) in (1, 2) or (axis is None and ord is None))
    if ord is None or (len(axes) == 2 and ord == "fro"):
        result = _vector_norm(x, 2, axes)
    elif len(axes) == 1:
        require(type(ord) in (int, float))
        result = _vector_norm(x, ord, axes)
    else:
        # The others need singular values.
        require(ord in (1, -1, math.inf, -math.inf), ord)
        summed, searched = axes if abs(ord) == 1 else axes[::-1]
        result = _vector_norm(_vector_norm(x, 1, (summed,)), ord * math.inf, (searched,))
    return result if keepdims else result.squeeze(axes)[()]


@composes("isclose")
def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> Any:
    require(all(type(t) in (int, float) or isinstance(t, numpy.floating) for t in (rtol, atol)))
    require(math.isfinite(rtol) and math.isfinite(atol))
    # Python's numbers stay weak.
    a, b = (x if type(x) in (int, float, complex) else ours(x) for x in (a, b))
    b = b.astype(numpy.result_type(b.dtype, 1.0), copy=False) if hasattr(b, "dtype") else b * 1.0
    with numpy.errstate(invalid="ignore"):
        is_close = (abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b) | (a == b)
        return is_close | (np.isnan(a) & np.isnan(b)) if equal_nan else is_close


@composes("allclose")
def _allclose(*arguments: Any, **options: Any) -> bool:
    return bool(forward(_isclose, arguments, options).all())


@composes("array_equal", pays_from=8)
def _array_equal(a1: Any, a2: Any, equal_nan: Any = False) -> bool:
    a, b = ours(a1), ours(a2)
    return a.shape == b.shape and bool(
        ((a == b) | (np.isnan(a) & np.isnan(b)) if equal_nan else a == b).all()
    )


if hasattr(numpy, "minmax"):

    @composes("minmax")
    def _minmax(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
        a = ours(a, "biuf")
        # With their axes kept they stay pending, and so share a pass.
        both = a.min(axis, keepdims=True), a.max(axis, keepdims=True)
        return both if keepdims else tuple(each.squeeze(axis)[()] for each in both)
