"""`cdist` and `pdist`, as elementwise work. So a sum over the distances never stores their matrix."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy

from omnum import _native
from omnum._composed.registry import Declined, np, ours, require
from omnum._scipy import rows

_MODULE = "scipy.spatial.distance"
# With more coordinates than this, they are an axis to reduce along, and not each a term of a formula.
_MOST_TERMS = 32
# `pdist` computes so many rows at a time, each from the first one's diagonal on.
_ROWS = 256

Term = Callable[[Any, Any], Any]


def _over_coordinates(term: Term, a: Any, b: Any, ufunc: Any = None) -> Any:
    ufunc = ufunc or np.add
    if a.shape[1] > _MOST_TERMS:
        return ufunc.reduce(term(a[:, None], b), -1)
    # The copy has each coordinate of all points in a row.
    return functools.reduce(ufunc, map(term, a.T[:, :, None], np.array(b.T, order="C")))


def _cosine(a: Any, b: Any) -> Any:
    lengths = [np.sqrt((each * each).sum(1)) for each in (a, b)]
    return 1 - np.clip(a @ b.T / (lengths[0][:, None] * lengths[1]), -1, 1)


def _chebyshev(a: Any, b: Any) -> Any:
    # SciPy passes over some NaNs.
    if not (np.isfinite(a).all() and np.isfinite(b).all()):
        raise Declined
    return _over_coordinates(lambda u, v: abs(u - v), a, b, np.maximum)


def _minkowski(a: Any, b: Any, p: Any = 2) -> Any:
    require(type(p) in (int, float) and p > 0, p)
    return (
        _chebyshev(a, b)
        if p == math.inf
        else _over_coordinates(lambda u, v: abs(u - v) ** p, a, b) ** (1 / p)
    )


def _canberra(u: Any, v: Any) -> Any:
    size = abs(u) + abs(v)
    return abs(u - v) / (size + (size == 0))


_METRICS: dict[str, Callable[..., Any]] = {
    "braycurtis": lambda a, b: _METRICS["cityblock"](a, b) / _over_coordinates(lambda u, v: abs(u + v), a, b),
    "canberra": functools.partial(_over_coordinates, _canberra),
    "chebyshev": _chebyshev,
    "cityblock": functools.partial(_over_coordinates, lambda u, v: abs(u - v)),
    "correlation": lambda a, b: _cosine(*(each - each.mean(1, keepdims=True) for each in (a, b))),
    "cosine": _cosine,
    "euclidean": lambda a, b: np.sqrt(_METRICS["sqeuclidean"](a, b)),
    "hamming": lambda a, b: _over_coordinates(lambda u, v: (u != v).astype(float), a, b) / a.shape[1],
    "minkowski": _minkowski,
    "sqeuclidean": functools.partial(_over_coordinates, lambda u, v: (u - v) ** 2),
}


def _points(x: Any) -> Any:
    require((x := ours(x, "iuf")).ndim == 2 and x.size > 0, x)
    return np.array(x, float, order="C")


@numpy.errstate(all="ignore")
def _cdist(XA: Any, XB: Any, metric: Any = "euclidean", *, out: None = None, **options: Any) -> Any:
    a, b = _points(XA), _points(XB)
    require(
        metric in _METRICS and (not options or (metric == "minkowski" and options.keys() == {"p"})), metric
    )
    require(out is None and a.shape[1] == b.shape[1])
    return np.ascontiguousarray(_METRICS[metric](a, b, **options))


def _pdist(X: Any, metric: Any = "euclidean", **options: Any) -> Any:
    x = _points(X)
    n = len(x)
    result, done = np.empty(n * (n - 1) // 2), 0
    for first in range(0, n - 1, _ROWS):
        block = _cdist(x[first : first + _ROWS], x[first:], metric, **options)
        picked = block[np.arange(len(block))[:, None] < np.arange(n - first)]
        result[done : done + len(picked)] = picked
        done += len(picked)
    return result


def _pairs(a: Any, b: Any, *_: Any, **__: Any) -> float:
    return float(len(a) * len(b) * min(a.shape[1], 4))


def _terms(x: Any, *_: Any, **__: Any) -> float:
    """To pick the upper triangle costs what a few coordinates do."""
    return float(len(x) ** 2 * (x.shape[1] > 8 or not _native.is_on_cpu((x,))))


def attach() -> None:
    rows.add_row(_MODULE, "cdist", _cdist, _pairs, pays_from=3)
    rows.add_row(_MODULE, "pdist", _pdist, _terms, pays_from=8, growth=_native.Growth.SQUARE)
