"""The reductions and scans that skip NaNs."""

import math
from typing import Any

import numpy

from omnum._composed.registry import (
    Declined,
    composes,
    forward,
    is_ready_on_host,
    np,
    ours,
    require,
    require_only,
    warn,
)

ALL_MISSING = "All-NaN slice encountered"


def _replaced(a: Any, value: float) -> Any:
    return np.where(np.isnan(a), value, a) if a.dtype.kind in "fc" else a


def _with_identity(name: str, identity: int) -> None:
    @composes("nan" + name, bits_differ_from_numpy=name == "sum")
    def skip(a: Any, axis: Any = None, dtype: Any = None, **options: Any) -> Any:
        require_only(options, "keepdims")
        return getattr(np, name)(_replaced(ours(a), identity), axis, dtype, **options)


def _extreme(name: str, worst: float) -> None:
    is_search = name.startswith("arg")

    # NumPy finds an extreme in one quick pass, so only fusion gains. The sign of a zero may differ.
    @composes("nan" + name, pays_from=1 if is_search else 4, bits_differ_from_numpy=not is_search)
    def skip(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
        if not is_search and is_ready_on_host(a):
            raise Declined
        a = ours(a, "biuf")
        result = getattr(np, name)(_replaced(a, worst), axis, keepdims=keepdims)
        # Only a line that gives this can be all NaN.
        suspect = 0 if is_search else worst
        if a.dtype.kind != "f" or not (result == suspect).any():
            return result
        is_empty = np.isnan(a).all(axis, keepdims=keepdims)
        if not is_empty.any():
            return result
        require(not is_search and result.ndim > 0)
        warn(ALL_MISSING)
        return np.where(is_empty, math.nan, result)


for _name, _identity in {"sum": 0, "cumsum": 0, "prod": 1, "cumprod": 1}.items():
    _with_identity(_name, _identity)
for _name, _worst in {"min": math.inf, "argmin": math.inf, "max": -math.inf, "argmax": -math.inf}.items():
    _extreme(_name, _worst)


def _average(terms: Any, a: Any, axis: Any, dtype: Any, keepdims: Any, ddof: Any = 0) -> Any:
    """Of the terms at which `a` is a number; and whether each line has too few of them."""
    require(dtype is None or numpy.dtype(dtype).kind in "fc")
    is_missing = np.isnan(a)
    count = np.sum(~is_missing, axis, keepdims=keepdims) - ddof
    total = np.sum(np.where(is_missing, 0, terms), axis, dtype, keepdims=keepdims)
    with numpy.errstate(invalid="ignore", divide="ignore"):
        return (total / count).astype(total.dtype), count <= 0


@composes("nanmean", pays_from=2, bits_differ_from_numpy=True)
def _nanmean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False) -> Any:
    a = ours(a)
    if a.dtype.kind not in "fc":
        return np.mean(a, axis, dtype, keepdims=keepdims)
    mean, is_empty = _average(a, a, axis, dtype, keepdims)
    if is_empty.any():
        warn("Mean of empty slice")
    return mean


@composes("nanvar", pays_from=2, bits_differ_from_numpy=True)
def _nanvar(a: Any, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    a = ours(a, "biuf")
    if a.dtype.kind != "f":
        return np.var(a, axis, dtype, ddof=ddof, keepdims=keepdims)
    deviations = (a - _average(a, a, axis, dtype, True)[0]).astype(a.dtype, copy=False)
    variance, has_too_few = _average(deviations * deviations, a, axis, dtype, keepdims, ddof)
    if not has_too_few.any():
        return variance
    require(variance.ndim > 0)
    warn("Degrees of freedom <= 0 for slice.")
    return np.where(has_too_few, math.nan, variance)


@composes("nanstd", pays_from=2, bits_differ_from_numpy=True)
def _nanstd(*arguments: Any, **options: Any) -> Any:
    variance = forward(_nanvar, arguments, options)
    # NumPy casts the root back to an integer `dtype`, or refuses to.
    require(variance.dtype.kind in "fc")
    return np.sqrt(variance)
