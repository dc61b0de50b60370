"""The densities and distribution functions of scipy.stats.

SciPy picks out the elements whose arguments are valid, computes those, and puts them back. Here each
distribution's own formula runs on all elements, and a `where` chooses, so the whole fuses.
"""

import functools
import math
import sys
import types
from typing import Any

import numpy

from omnum._composed.registry import Declined, np, ours
from omnum._scipy import rows

_MODULE = "scipy.stats"
# Their formulas work element by element, and do no harm outside their support.
_DISTRIBUTIONS = "chi2 expon gamma gumbel_r logistic norm rayleigh uniform weibull_min"
# By method, its values below the support and above it.
_OUTSIDE = {
    "pdf": (0.0, 0.0),
    "logpdf": (-math.inf, -math.inf),
    "cdf": (0.0, 1.0),
    "logcdf": (-math.inf, 0.0),
    "sf": (1.0, 0.0),
    "logsf": (0.0, -math.inf),
}

_binder = rows.rebinder("scipy.stats._continuous_distns")


class _Formulas:
    """A distribution whose methods are rebound. The inherited ones would work on ndarrays."""

    def __init__(self, kind: type) -> None:
        self._kind = kind

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self._kind):
            raise Declined
        return vars(self).setdefault(name, types.MethodType(_binder.rebound(vars(self._kind)[name]), self))


_formulas = functools.cache(_Formulas)


def _read(kind: Any, self: Any, x: Any, arguments: Any, options: Any) -> tuple[Any, ...]:
    """`x`, the shapes, the location and the scale, in float64; and where they are valid."""
    if type(self) is not kind:
        raise Declined
    shapes, location, scale = self._parse_args(*arguments, **options)
    x, location, scale, *shapes = (ours(each, "iuf") for each in (x, location, scale, *shapes))
    # SciPy would compute a part of it in a narrower dtype.
    if any(each.dtype.itemsize < 8 for each in (location, scale, *shapes)):
        raise Declined
    is_valid = functools.reduce(np.logical_and, [each > 0 for each in (scale, *shapes)])
    return x.astype(float, copy=False), shapes, location, scale, is_valid


@numpy.errstate(all="ignore")
def _evaluate(kind: type, method: str, self: Any, x: Any, /, *arguments: Any, **options: Any) -> Any:
    x, shapes, location, scale, is_valid = _read(kind, self, x, arguments, options)
    z = (x - location) / scale
    value = getattr(_formulas(kind), f"_{method}")(z, *shapes)
    is_density = method.endswith("pdf")
    if is_density:
        value = value / scale if method == "pdf" else value - np.log(scale)
    is_closed = is_density and bool(self._support_mask(numpy.float64(self.a), *[1.0] * len(shapes)))
    below, above = _OUTSIDE[method]
    value = np.where(z < self.a if is_closed else z <= self.a, below, value)
    value = np.where(z > self.b if is_closed else z >= self.b, above, value)
    return np.where(is_valid & (z == z), value, self.badvalue)


@numpy.errstate(all="ignore")
def _invert(kind: type, method: str, self: Any, q: Any, /, *arguments: Any, **options: Any) -> Any:
    if ours(q).dtype != float:
        raise Declined
    q, shapes, location, scale, is_valid = _read(kind, self, q, arguments, options)
    first, last = (self.a, self.b) if method == "ppf" else (self.b, self.a)
    z = np.where(q == 0, first, np.where(q == 1, last, getattr(_formulas(kind), f"_{method}")(q, *shapes)))
    return np.where(is_valid & (q >= 0) & (q <= 1), z * scale + location, self.badvalue)


def attach() -> None:
    for name in _DISTRIBUTIONS.split():
        kind = type(getattr(sys.modules[_MODULE], name))
        for method in (*_OUTSIDE, "ppf", "isf"):
            if f"_{method}" in vars(kind):
                function = functools.partial(_evaluate if method in _OUTSIDE else _invert, kind, method)
                rows.add_row(_MODULE, method, function, owner=kind)
