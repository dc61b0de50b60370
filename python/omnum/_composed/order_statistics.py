"""Partitions, and the quantiles that skip NaNs. NumPy's own code has the others: see rebound.py."""

from contextvars import ContextVar
from typing import Any

import numpy

from omnum import _native
from omnum._composed.registry import NUMPY_IS_QUICKER, checked_axis, composes, np, ours, require

# Set by a caller that looks only at the places that it names. Others get the order that NumPy leaves.
any_order = ContextVar("omnum.any_order", default=False)


def _sorts(a: Any, kth: Any, axis: Any) -> bool:
    """A sorted line is partitioned at every place. For several places, sorting is also quicker than NumPy."""
    places, length = numpy.asarray(kth), a.shape[checked_axis(axis, a.ndim)]
    require(places.ndim < 2 and places.dtype.kind == "i" and ((-length <= places) & (places < length)).all())
    return (
        any_order.get() and places.size > 1 and a.itemsize >= 4 and a.dtype.kind != "c"
    ) or not _native.is_on_cpu((a,))


def _register_partition(name: str, sort: str) -> None:
    @composes(name, differs=True)
    def partition(a: Any, kth: Any, axis: Any = -1) -> Any:
        a, axis = (ours(a).reshape(-1), 0) if axis is None else (ours(a), axis)
        return getattr(np, sort)(a, axis) if _sorts(a, kth, axis) else NUMPY_IS_QUICKER


_register_partition("partition", "sort")
_register_partition("argpartition", "argsort")


@composes("ndarray.partition", differs=True)
def _partition_in_place(a: Any, kth: Any, axis: Any = -1) -> Any:
    return a.sort(axis) if _sorts(a, kth, axis) else NUMPY_IS_QUICKER


def _register_skipping(name: str, count: int) -> None:
    @composes("nan" + name, differs=True, records=False)
    def skip(a: Any, *arguments: Any, **options: Any) -> Any:
        """`count` arguments come before the axis."""
        a = ours(a, "f")
        require(len(arguments) <= count + 1 and options.keys() <= {"q", "axis", "method"} and a.size > 0)
        is_number = a == a
        if not is_number.all():
            require(all(axis is None for axis in (*arguments[count:], options.get("axis"))))
            a = a[is_number]
            require(a.size > 0)
        return getattr(np, name)(a, *arguments, **options)


for _name, _count in {"median": 0, "percentile": 1, "quantile": 1}.items():
    _register_skipping(_name, _count)
