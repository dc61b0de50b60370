"""Distributions that are a formula of a standard draw, so that their parameters may be any arrays.

The stream does not depend on those parameters, and the formula fuses with the work around it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy

from omnum import _native
from omnum._composed.registry import np, ours, require

# Gives the standard draw's numbers, from those of its arguments that come before the size.
Standard = Callable[..., Any]


def _real(value: Any) -> Any:
    """As NumPy's samplers take a parameter."""
    if type(value) in (int, float, numpy.float64):
        return float(value)
    return ours(value, "biuf").astype(float, copy=False)


def _scale(value: Any) -> Any:
    value = _real(value)
    require(not (numpy.signbit(value) if type(value) is float else np.signbit(value).any()))
    return value


def _uniform(standard: Standard, low: Any = 0.0, high: Any = 1.0) -> Any:
    low = _real(low)
    span = _scale(_real(high) - low)
    require(span < numpy.inf if type(span) is float else np.isfinite(span).all())
    return low + span * standard()


def _normal(standard: Standard, loc: Any = 0.0, scale: Any = 1.0) -> Any:
    return _real(loc) + _scale(scale) * standard()


def _lognormal(standard: Standard, mean: Any = 0.0, sigma: Any = 1.0) -> Any:
    numbers = np.ascontiguousarray(_normal(standard, mean, sigma))
    if _native.is_bound_for_gpu():
        return np.exp(numbers)
    _native.take_libm_exps(numbers)
    return numbers


def _exponential(standard: Standard, scale: Any = 1.0) -> Any:
    return _scale(scale) * standard()


def _gamma(standard: Standard, shape: Any, scale: Any = 1.0) -> Any:
    # With a number for its scale, the sampler is quicker by itself.
    require(numpy.ndim(shape) == 0 and numpy.ndim(scale) > 0)
    return _scale(scale) * standard(shape)


class Family(NamedTuple):
    formula: Callable[..., Any]
    standard: str  # the method that it is made from
    sample: tuple[Any, ...]  # parameters on which it is compared with NumPy's


FAMILIES = {
    "uniform": Family(_uniform, "random", (0.3, 2.9)),
    "normal": Family(_normal, "standard_normal", (0.3, 2.9)),
    "lognormal": Family(_lognormal, "standard_normal", (0.3, 2.9)),
    "exponential": Family(_exponential, "standard_exponential", (2.9,)),
    "gamma": Family(_gamma, "standard_gamma", (2.5, (2.9,))),
}
