"""Functions of complex numbers, by their parts. NumPy has the arrays with infinities, NaNs or overflow."""

from collections.abc import Callable
from typing import Any

import numpy

from omnum._composed.registry import (
    composes,
    np,
    ours,
    require,
)


def _joined(like: Any, real: Any, imag: Any) -> Any:
    result = np.empty_like(like)
    result.real, result.imag = real, imag
    return result


def _parts(z: Any) -> tuple[Any, Any]:
    require(ours(z, "c").ndim > 0)
    return z.real, z.imag


@composes("log", bits_differ_from_numpy=True)
def _log(z: Any, /) -> Any:
    x, y = _parts(z)
    limits = numpy.finfo(x.dtype)
    with numpy.errstate(all="ignore"):
        square = x * x + y * y
        require(((square > limits.tiny / limits.eps) & (square < limits.max)).all())
        # Near the unit circle the logarithm is small, and needs what the square has lost by rounding.
        lost = ((x - 1) * (x + 1) + y * y) - (square - 1)
        correction = np.where(abs(square - 1) < 0.5, lost / square, 0)
        return _joined(z, (np.log(square) + correction) / 2, np.arctan2(y, x))


def _register(name: str, parts: Callable[[Any, Any], tuple[Any, Any]]) -> None:
    @composes(name, bits_differ_from_numpy=True)
    def function(z: Any, /) -> Any:
        x, y = _parts(z)
        growing, waving = (x, y) if name.endswith("h") else (y, x)
        require(((abs(growing) < numpy.log(numpy.finfo(x.dtype).max)) & np.isfinite(waving)).all())
        return _joined(z, *parts(x, y))


_register("sin", lambda x, y: (np.sin(x) * np.cosh(y), np.cos(x) * np.sinh(y)))
_register("cos", lambda x, y: (np.cos(x) * np.cosh(y), -np.sin(x) * np.sinh(y)))
_register("sinh", lambda x, y: (np.sinh(x) * np.cos(y), np.cosh(x) * np.sin(y)))
_register("cosh", lambda x, y: (np.cosh(x) * np.cos(y), np.sinh(x) * np.sin(y)))


def _tanh(x: Any, y: Any) -> tuple[Any, Any]:
    """By Kahan's formula, in which nothing cancels. Beyond 22 the real part is 1, and NumPy has the rest."""
    require((abs(x) < 22).all())
    tangent, sinh = np.tan(y), np.sinh(x)
    scale = 1 + tangent * tangent
    divisor = 1 + scale * sinh * sinh
    return scale * np.cosh(x) * sinh / divisor, tangent / divisor


_register("tanh", _tanh)
_register("tan", lambda x, y: _tanh(y, x)[::-1])


@composes("power", bits_differ_from_numpy=True)
def _power(base: Any, exponent: Any, /) -> Any:
    """As NumPy has it: small whole exponents by products, and others by the logarithm."""
    require(ours(base, "fc").ndim > 0 or ours(exponent).ndim > 0)
    dtype = np.result_type(base, exponent)
    require(dtype.kind == "c")
    z = ours(base).astype(dtype, copy=False)
    if type(exponent) in (int, float) and exponent % 1 == 0 and 0 < abs(exponent) < 100:
        require(((abs(z) > 0) & np.isfinite(z)).all())
        result: Any = None
        count = abs(int(exponent))
        while count:
            if count % 2:
                result = z if result is None else result * z
            count //= 2
            z = z * z if count else z
        return np.copy(result) if exponent > 0 else 1 / result
    w = ours(exponent).astype(dtype, copy=False)
    require(np.isfinite(w).all() and not ((w.imag == 0) & (w.real % 1 == 0) & (abs(w.real) < 100)).any())
    require(z.ndim > 0 or (z != 0 and np.isfinite(z)), base)
    logarithm = w * (_log(z) if z.ndim else np.log(z[()]))
    result = np.exp(logarithm)
    # A real power stays real when it overflows. Microsoft's complex exp would multiply infinity by zero.
    return np.where(np.isnan(result.imag) & (logarithm.imag == 0), result.real, result)
