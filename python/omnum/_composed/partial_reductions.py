"""Reductions with `where=` or `initial=`, and `reduceat`. The core has the plain ones."""

from typing import Any

import numpy

from omnum import _native
from omnum._composed.registry import (
    Declined,
    along,
    checked_axis,
    composes,
    forward,
    np,
    ours,
    require,
    require_only,
)

# For each ufunc, its identity if it has one, and the functions that reduce by it.
_REDUCTIONS: dict[str, tuple[Any, tuple[str, ...]]] = {
    "add": (0, ("sum",)),
    "multiply": (1, ("prod",)),
    "minimum": (None, ("min", "amin")),
    "maximum": (None, ("max", "amax")),
    "logical_and": (True, ("all",)),
    "logical_or": (False, ("any",)),
}
# Without a mask, NumPy has its quick loops.
_INITIAL_PAYS_FROM = 16


def _mask_for(a: Any, where: Any) -> Any:
    return np.broadcast_to(ours(where, "b"), a.shape)


def _register(name: str, identity: Any, functions: tuple[str, ...]) -> None:
    def reduce(a: Any, axis: Any, dtype: Any = None, keepdims: Any = False, **partial: Any) -> Any:
        require_only(partial, "initial", "where")
        require(partial)
        ufunc, a = getattr(np, name), ours(a, "biuf" if identity is None else "biufc")
        require(a.size > 0 and a.dtype != "float16")
        if "where" not in partial and _native.is_small((a,), -1, _INITIAL_PAYS_FROM, True):
            raise Declined
        # NumPy checks the arguments and converts the initial value, on no elements.
        initial = {"initial": partial["initial"]} if "initial" in partial else {}
        start = getattr(numpy, name).reduce(numpy.empty(0, a.dtype), 0, dtype, **initial)
        if partial.get("where", True) is not True:
            a = np.where(
                _mask_for(a, partial["where"]), a, a.dtype.type(start if identity is None else identity)
            )
            require(identity is not None or start.dtype == a.dtype)
        total = ufunc.reduce(a, axis, dtype, keepdims=keepdims)
        return ufunc(start, total) if initial else total

    @composes(f"{name}.reduce", bits_differ_from_numpy=True)
    def method(array: Any, axis: Any = 0, *others: Any, **options: Any) -> Any:
        require(len(others) <= 1)
        return reduce(array, axis, *others, **options)

    @composes(*functions, f"ndarray.{functions[0]}", bits_differ_from_numpy=True)
    def function(a: Any, axis: Any = None, **options: Any) -> Any:
        require("dtype" not in options or name in ("add", "multiply"))
        require("initial" not in options or not name.startswith("logical"))
        return reduce(a, axis, **options)


def _masked_mean(terms: Any, mask: Any, axis: Any, keepdims: Any, ddof: Any = 0) -> Any:
    count = np.sum(mask, axis, keepdims=keepdims) - ddof
    require((count > 0).all())
    total = np.sum(np.where(mask, terms, 0), axis, keepdims=keepdims)
    return (total / count).astype(total.dtype)


def _as_floats(a: Any, kinds: str) -> Any:
    a = ours(a, kinds)
    require(a.size > 0 and a.dtype != "float16")
    return a if a.dtype.kind in "fc" else a.astype(float)


@composes("mean", "ndarray.mean", bits_differ_from_numpy=True)
def _mean(a: Any, axis: Any = None, *, keepdims: Any = False, where: Any) -> Any:
    a = _as_floats(a, "biufc")
    return _masked_mean(a, _mask_for(a, where), axis, keepdims)


@composes("var", "ndarray.var", bits_differ_from_numpy=True)
def _var(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False, where: Any) -> Any:
    a = _as_floats(a, "biuf")
    mask = _mask_for(a, where)
    deviations = a - _masked_mean(a, mask, axis, True)
    return _masked_mean(deviations * deviations, mask, axis, keepdims, ddof)


@composes("std", "ndarray.std", bits_differ_from_numpy=True)
def _std(*arguments: Any, **options: Any) -> Any:
    return np.sqrt(forward(_var, arguments, options))


def _reduce_stretches(ufunc: Any, a: Any, starts: Any, axis: int) -> Any:
    """Each element is scattered to the stretch that it lies in."""
    first, length = int(starts[0]), a.shape[axis]
    require(first >= 0 and starts[-1] < length and (starts[1:] > starts[:-1]).all(), starts)
    require(ufunc in (np.add, np.minimum, np.maximum))
    rows = np.moveaxis(a, axis, 0)[first:].astype(ufunc.reduce(numpy.zeros(1, a.dtype)).dtype, copy=False)
    begins = np.zeros(length - first, "int64")
    begins[starts[1:] - first] = 1
    totals = np.zeros((len(starts), *rows.shape[1:]), rows.dtype) if ufunc == np.add else rows[starts - first]
    ufunc.at(totals, np.cumsum(begins), rows)
    return np.ascontiguousarray(np.moveaxis(totals, 0, axis))


def _register_reduceat(name: str) -> None:
    @composes(f"{name}.reduceat", pays_from=4, bits_differ_from_numpy=True)
    def reduceat(array: Any, indices: Any, axis: Any = 0) -> Any:
        """Stretches of one length are the rows of a reshaped array."""
        ufunc, a, starts = getattr(np, name), ours(array, "biuf"), ours(indices, "i")
        axis = checked_axis(axis, a.ndim)
        require(
            starts.ndim == 1
            and starts.size > 1
            and a.size > 0
            and a.dtype != "float16"
            and a.flags.c_contiguous
        )
        first, last, count = int(starts[0]), int(starts[-1]), starts.size - 1
        step = (last - first) // count
        if not (0 <= first < last < a.shape[axis] and (starts[1:] - starts[:-1] == step).all()):
            if _native.is_on_cpu((a,)):
                raise Declined
            return _reduce_stretches(ufunc, a, starts, axis)
        rows = a[along(axis, slice(first, last))].reshape(*a.shape[:axis], count, step, *a.shape[axis + 1 :])
        rest = ufunc.reduce(a[along(axis, slice(last, None))], axis, keepdims=True)
        return np.concatenate([ufunc.reduce(rows, axis + 1), rest], axis)


for _name, (_identity, _functions) in _REDUCTIONS.items():
    _register(_name, _identity, _functions)
    _register_reduceat(_name)
