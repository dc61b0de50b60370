"""Reading the arguments of tensors' functions."""

import functools
import operator
import types
from collections.abc import Sequence
from typing import Any

import numpy

from omnum import _native
from omnum._array import adopted

Shape = int | Sequence[int]
_INDEX_TYPES = (int, slice, types.NoneType, types.EllipsisType, numpy.integer)


@functools.lru_cache(64)
def _canonical(given: numpy.dtype[Any]) -> numpy.dtype[Any]:
    """In the machine's byte order, and without aliases such as `longlong`. A dtype's `name` takes 2 µs."""
    return numpy.dtype(given.name)


def dtype(name: Any) -> numpy.dtype[Any]:
    """The dtype of that name, as NumPy has it. Raises TypeError if no tensor can have it."""
    found = _canonical(numpy.dtype(name))
    if name is None or found.kind not in "biufc" or found.char in "gG":
        raise TypeError(f"a tensor holds booleans, integers, floats or complex numbers, not {name!r}")
    return found


def extents(shape: Any) -> list[int]:
    found = list(map(operator.index, shape if type(shape) is not int and numpy.iterable(shape) else [shape]))
    if found and max(map(abs, found)) >= 2**63:
        raise ValueError(f"no array can have shape {tuple(found)}")
    return found


def spread(arguments: tuple[Any, ...]) -> list[int]:
    """Of f(2, 3) or f((2, 3))."""
    return extents(arguments[0] if len(arguments) == 1 else arguments)


def entries(index: Any) -> tuple[Any, ...]:
    """Of an index that gives a view or one element."""
    found = index if isinstance(index, tuple) else (index,)
    for each in found:
        if not isinstance(each, _INDEX_TYPES) or type(each) is bool:
            raise TypeError("a tensor takes integers and slices as indices. Its .array takes any.")
    return found


def host_copy(data: Any, wanted: Any) -> _native.Array:
    """An array keeps its dtype, unless one is wanted. Anything else is float32."""
    if wanted is None:
        wanted = data.dtype if isinstance(data, numpy.ndarray) else "float32"
    if numpy.ma.is_masked(data):
        raise ValueError("a tensor has no mask: fill the array first")
    # NumPy would make a NaN of None.
    found = numpy.asarray(data)
    if found.dtype.kind not in "biufc" and not all(isinstance(each, int | float) for each in found.flat):
        raise TypeError("a tensor is made of numbers")
    array: _native.Array = adopted(lambda: numpy.array(data, dtype(wanted), order="C"))
    return array
