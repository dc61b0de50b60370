"""NumPy's own loops over a user's function, as loops that can be compiled."""

import functools
import math
from collections.abc import Callable
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy

from _omnum_run import loop_hooks, packages, type_tests
from omnum import _native
from omnum._composed.registry import Declined, Devices, checked_axis, composes, np, ours

# `__compiled__` is true only in compiled code. What is left to the interpreter goes NumPy's own way.
_LOOP = """
def run(function, out, count, by_numpy, extra, {columns}):
    i = 0
    while i < count:
        if __compiled__:
            out[i] = function({items}, *extra)
            i += 1
        else:
            i = by_numpy(i)
"""
# With fewer calls of the function, entering the loop would not pay.
_LEAST_CALLS = 64
# NumPy takes so many elements at a time: few while compiled code is taking the others, and else ever more.
_SHORTEST_BLOCK, _LONGEST_BLOCK = 32, 2048

# The dtypes whose every value a compiled loop holds as Python would. Their letters depend on the system.
_LETTERS = {
    numpy.dtype(name).char for name in ("?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "f", "d", "F", "D")
}


def _code_of(function: Any) -> CodeType | None:
    """Of the user's own Python function."""
    plain = function.__func__ if type(function) is MethodType else function
    is_users = type(plain) is FunctionType and packages.namespace_gets_omnum(plain.__globals__)
    return _native.running_code(plain) if loop_hooks.IS_ON and is_users else None


@functools.lru_cache(64)
def _loop_for(code: CodeType, item: str, count: int) -> Callable[..., None]:
    """Each function gets a loop of its own, which is compiled for it."""
    columns = [f"column{k}" for k in range(count)]
    source = _LOOP.format(columns=", ".join(columns), items=", ".join(map(item.format, columns)))
    names: dict[str, Any] = {"__name__": "<calls>", "__compiled__": False}
    exec(type_tests.compile_users(source, f"<calls of {code.co_name}>"), names)
    return names["run"]  # type: ignore[no-any-return]


def _elements_of(argument: Any) -> Any:
    """None unless NumPy would go through it in C order, and make Python's numbers of it."""
    if type(argument) not in (_native.Array, numpy.ndarray, bool, int, float, complex, numpy.float64):
        return None
    array = np.asarray(argument)
    is_plain = type(array) is _native.Array and array.dtype.char in _LETTERS
    strides = [abs(step) for step, extent in zip(array.strides, array.shape, strict=True) if extent > 1]
    return array if is_plain and strides == sorted(strides, reverse=True) else None


def _call_on_each(
    function: Any, ufunc: numpy.ufunc, dtype: Any, arrays: list[Any], shape: tuple[int, ...]
) -> Any:
    count = math.prod(shape)
    columns = [
        np.broadcast_to(each.reshape(1), count)
        if each.size == 1
        else np.broadcast_to(each, shape).reshape(-1)
        for each in arrays
    ]
    result = np.empty(shape, dtype)
    out, end, length = result.reshape(-1), 0, _SHORTEST_BLOCK

    def by_numpy(start: int) -> int:
        nonlocal end, length
        length = min(2 * length, _LONGEST_BLOCK) if start == end else _SHORTEST_BLOCK
        end = start + length
        objects = ufunc(*[numpy.array(each[start:end], object) for each in columns])
        out[start:end] = numpy.asanyarray(objects, dtype)
        return end

    _loop_for(_code_of(function), "{}[i].item()", len(columns))(function, out, count, by_numpy, (), *columns)
    return result


class _AnyVectorize(type):
    """NumPy's own instances count as instances too."""

    def __instancecheck__(cls, instance: Any) -> bool:
        return (
            isinstance(instance, numpy.vectorize) if cls is vectorize else super().__instancecheck__(instance)
        )


class vectorize(numpy.vectorize, metaclass=_AnyVectorize):
    __doc__ = numpy.vectorize.__doc__

    def _vectorize_call(self, func: Any, args: Any) -> Any:
        is_plain = self.signature is None and not self.cache and _code_of(func) and _native.warns_once()
        arrays = [_elements_of(each) for each in args] if is_plain else []
        if not arrays or any(each is None for each in arrays) or _count_of(arrays) < _LEAST_CALLS:
            return super()._vectorize_call(func, args)  # type: ignore[misc]
        # Without `otypes`, NumPy calls the function on the first elements. Only those are fetched.
        firsts = [each[(slice(1),) * each.ndim] if each.ndim else each for each in arrays]
        ufunc, otypes = self._get_ufunc_and_otypes(func=func, args=firsts)  # type: ignore[attr-defined]
        if len(otypes) != 1 or (letter := numpy.dtype(otypes[0]).char) not in _LETTERS:
            outputs = ufunc(*[numpy.array(each, object) for each in arrays])
            results = tuple(map(numpy.asanyarray, outputs if len(otypes) > 1 else [outputs], otypes))
            return results if len(otypes) > 1 else results[0]
        from omnum._loops import array_form

        shape = numpy.broadcast_shapes(*[each.shape for each in arrays])
        fused = array_form.evaluate(func, arrays, shape, letter)
        return _call_on_each(func, ufunc, letter, arrays, shape) if fused is None else fused


def _count_of(arrays: list[Any]) -> int:
    """0 if their shapes do not agree, which NumPy will say."""
    try:
        return math.prod(numpy.broadcast_shapes(*[each.shape for each in arrays]))
    except ValueError:
        return 0


@composes("apply_along_axis", pays_from=0, force_deferred=False, devices=Devices.HOST)
def apply_along_axis(func1d: Any, axis: Any, arr: Any, *args: Any) -> Any:
    if (code := _code_of(func1d)) is None or type(arr) is not _native.Array:
        raise Declined
    axis = checked_axis(axis, ours(arr).ndim)
    moved = np.moveaxis(arr, axis, -1)
    count = math.prod(moved.shape[:-1])
    # The function may write its row, which must therefore be a view.
    if count < _LEAST_CALLS or (arr.ndim > 2 and not moved.flags.c_contiguous) or not arr.size:
        raise Declined
    rows = moved.reshape(count, -1)
    first = func1d(rows[0], *args)
    model = np.asanyarray(first)
    if type(model) is not _native.Array:
        pending = [first]
        return numpy.apply_along_axis(lambda row: pending.pop() if pending else func1d(row, *args), axis, arr)
    out = np.zeros((count, *model.shape), model.dtype)

    def by_numpy(i: int) -> int:
        out[i + 1, ...] = np.asanyarray(func1d(rows[i + 1], *args))
        return i + 1

    out[0, ...] = model
    _loop_for(code, "{}[i]", 1)(func1d, out[1:], count - 1, by_numpy, args, rows[1:])
    results = range(arr.ndim - 1, arr.ndim - 1 + model.ndim)
    return out.reshape(*moved.shape[:-1], *model.shape).transpose(
        *range(axis), *results, *range(axis, arr.ndim - 1)
    )


@composes("fromfunction", size=lambda function, shape, **_: math.prod(shape), force_deferred=False)
def fromfunction(function: Any, shape: Any, *, dtype: Any = float, **options: Any) -> Any:
    if "like" in options or not (_code_of(function) or type(function) is vectorize):
        raise Declined
    return function(*np.indices(shape, dtype), **options)
