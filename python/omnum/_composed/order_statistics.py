"""Partitions, and the quantiles that skip NaNs. NumPy's own code has the others: see rebound.py."""

import enum
import sys
from contextvars import ContextVar
from typing import Any

import numpy

from omnum import _native
from omnum._composed.missing_values import ALL_MISSING
from omnum._composed.registry import (
    Declined,
    checked_axis,
    composes,
    integer,
    np,
    ours,
    require,
    require_only,
    warn,
)


class Wanted(enum.Enum):
    """What the caller of a partition looks at."""

    NUMPYS_ORDER = enum.auto()
    ANY_ORDER = enum.auto()
    PLACES = enum.auto()  # only those that it names


wanted = ContextVar("omnum.wanted", default=Wanted.NUMPYS_ORDER)


def _wanted() -> Wanted:
    """It holds for NumPy's rebound code alone, and not for a debugger or a signal's handler meanwhile."""
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("omnum."):
        frame = frame.f_back
    return Wanted.NUMPYS_ORDER if type(frame.f_globals) is dict else wanted.get()


def _places(a: Any, kth: Any, axis: int) -> list[int]:
    places, length = numpy.asarray(kth), a.shape[axis]
    require(
        places.ndim < 2 and places.dtype.kind == "i" and ((-length <= places) & (places < length)).all(), kth
    )
    return sorted(set((places.reshape(-1) % length).tolist()))


def _is_ours(a: Any) -> bool:
    """A program may rely on the order that NumPy's partition leaves, so on the CPU it gets that."""
    is_free = _wanted() != Wanted.NUMPYS_ORDER
    return (is_free and a.itemsize >= 4 and a.dtype.kind != "c") or not _native.is_on_cpu((a,))


def _lines(a: Any, axis: Any) -> tuple[Any, int]:
    return (ours(a).reshape(-1), 0) if axis is None else (ours(a), checked_axis(axis, ours(a).ndim))


@composes("partition", bits_differ_from_numpy=True)
def _partition(a: Any, kth: Any, axis: Any = -1) -> Any:
    a, axis = _lines(a, axis)
    if not _is_ours(a):
        raise Declined
    return _native.select(a, axis, _places(a, kth, axis), _wanted() == Wanted.PLACES)


@composes("ndarray.partition", bits_differ_from_numpy=True)
def _partition_in_place(a: Any, kth: Any, axis: Any = -1) -> None:
    a[...] = _partition(a, kth, integer(axis))


@composes("argpartition", "ndarray.argpartition", bits_differ_from_numpy=True)
def _argpartition(a: Any, kth: Any, axis: Any = -1) -> Any:
    """A sorted line is partitioned at every place."""
    a, axis = _lines(a, axis)
    _places(a, kth, axis)
    if not _is_ours(a):
        raise Declined
    return np.argsort(a, axis)


def _ragged_quantiles(a: Any, q: Any, axis: int) -> Any:
    """Of each line's numbers, which a sort puts before its NaNs. Without `q`, the median."""
    lines = np.sort(np.moveaxis(a, axis, -1))
    last = np.sum(lines == lines, -1, keepdims=True) - 1
    if (last < 0).any():
        warn(ALL_MISSING)
        last = np.maximum(last, 0)
    places = last * (0.5 if q is None else q.reshape(-1))
    below = places.astype("int64")
    low, high = (np.take_along_axis(lines, i, -1) for i in (below, np.minimum(below + 1, last)))
    part = places - below
    if q is None:
        high = np.where(part == 0, 0, high)
        return np.where(part == 0, low, (low + high) / 2)[..., 0].copy()
    values = np.where(part < 0.5, low + (high - low) * part, high - (high - low) * (1 - part))
    return np.moveaxis(values, -1, 0).reshape(q.shape + lines.shape[:-1]).copy("K")


def _in_numpys_order(quantiles: Any, given: dict[str, Any]) -> Any:
    """Its functions that skip NaNs work line by line, so the axes of `q` are the last in memory."""
    count = numpy.ndim(given.get("q", 0))
    if count == 0 or quantiles.ndim == count:
        return quantiles
    require(count == 1 and type(given["axis"]) is int, given["axis"])
    return np.moveaxis(np.moveaxis(quantiles, 0, -1).copy(), -1, 0)


def _register_skipping(name: str, whole: int | None) -> None:
    @composes("nan" + name, bits_differ_from_numpy=True, force_deferred=False)
    def skip(a: Any, *arguments: Any, **options: Any) -> Any:
        """`whole` is the `q` that stands for all of the data, if the function has one."""
        require_only(options, "q", "axis", "method")
        a, positional = ours(a, "f"), ("q", "axis") if whole else ("axis",)
        require(len(arguments) <= len(positional) and a.size > 0)
        given = dict(zip(positional, arguments, strict=False)) | options
        is_number = a == a
        if is_number.all():
            return _in_numpys_order(getattr(np, name)(a, *arguments, **options), given)
        if given.get("axis") is None or a.ndim == 1:
            require((a := a[is_number]).size > 0)
            return getattr(np, name)(a, *arguments, **options)
        require_only(given, *positional)
        require(a.dtype == "float64" or (a.dtype == "float32" and not whole), a)
        q = numpy.asarray(given.get("q")) / whole if whole else None
        require(q is None or (q.dtype == "float64" and q.ndim < 2 and ((q >= 0) & (q <= 1)).all()))
        return _ragged_quantiles(a, q, checked_axis(given["axis"], a.ndim))


for _name, _whole in {"median": None, "percentile": 100, "quantile": 1}.items():
    _register_skipping(_name, _whole)
