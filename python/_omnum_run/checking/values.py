"""A program's values as flat parts that can be compared: arrays of plain dtypes, and texts."""

import collections
import numbers
import sys
import types
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy
from numpy.lib.stride_tricks import as_strided

from _omnum_run import folders

_DEEPEST = 30
# Code has no value to compare.
_CODE = (types.ModuleType, types.FunctionType, types.BuiltinFunctionType, types.MethodType, numpy.ufunc)


class LeftOut(NamedTuple):
    """A value of a kind that can't be compared."""

    kind: str


class Windows(NamedTuple):
    """A view that overlaps itself, kept in no more memory than it spans."""

    span: Any
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    reversed_axes: tuple[int, ...]

    def array(self) -> Any:
        return numpy.flip(as_strided(self.span, self.shape, self.strides), self.reversed_axes)


def _compact(array: Any) -> Any:
    reversed_axes = tuple(axis for axis, stride in enumerate(array.strides) if stride < 0)
    if array.size <= 1 or any(stride % array.itemsize for stride in array.strides):
        return array
    ascending = numpy.flip(array, reversed_axes)
    count = (
        1
        + sum((n - 1) * stride for n, stride in zip(array.shape, ascending.strides, strict=True))
        // array.itemsize
    )
    if count >= array.size:
        return array
    return Windows(
        as_strided(ascending, [count], [array.itemsize]), array.shape, ascending.strides, reversed_axes
    )


def _is_a(value: Any, module: str, *names: str) -> bool:
    """It imports nothing."""
    library = sys.modules.get(module)
    return library is not None and isinstance(value, tuple(getattr(library, name) for name in names))


def _members(value: Any) -> Any:
    """Each with its name after the value's own. None if the value is of no such kind."""
    if _is_a(value, "numpy.ma", "MaskedArray"):
        return {".mask": numpy.ma.getmaskarray(value), "": value.filled(numpy.zeros((), value.dtype))}.items()
    if isinstance(value, numpy.ndarray):
        if value.dtype.names:
            return ((f"[{name!r}]", value[name]) for name in value.dtype.names)
        return {".shape": str(value.shape), "": value.ravel().tolist()}.items()
    if _is_a(value, "pandas", "DataFrame"):
        columns = [
            (f".iloc[:, {i}]" if value.columns.has_duplicates else f"[{name!r}]", value.iloc[:, i].to_numpy())
            for i, name in enumerate(value.columns)
        ]
        return [(".columns", value.columns), (".index", value.index), *columns]
    if _is_a(value, "pandas", "Series"):
        return {".index": value.index, "": value.to_numpy()}.items()
    if _is_a(value, "scipy.sparse", "spmatrix", "sparray"):
        entries = value.tocoo(copy=True)
        entries.sum_duplicates()
        return {
            ".shape": str(value.shape),
            ".row": entries.row,
            ".col": entries.col,
            ".data": entries.data,
        }.items()
    if isinstance(value, Mapping):
        # The text of other keys may hold an address.
        is_plain = all(isinstance(key, str | numbers.Integral | tuple | None) for key in value)
        return (
            ((f"[{key!r}]", item) for key, item in value.items())
            if is_plain
            else {".keys()": list(value), ".values()": list(value.values())}.items()
        )
    if isinstance(value, list | tuple | collections.deque):
        return ((f"[{i}]", item) for i, item in enumerate(value))
    if isinstance(value, types.SimpleNamespace) or folders.is_users_class(type(value)):
        slots = [
            name
            for base in type(value).__mro__
            for name, member in vars(base).items()
            if type(member) is types.MemberDescriptorType
        ]
        names = [
            *getattr(value, "__dict__", ()),
            *(name for name in slots if not name.startswith("__") and hasattr(value, name)),
        ]
        return ((f".{name}", getattr(value, name)) for name in names)
    return None


def _whole(value: Any) -> Any:
    """As one part. None if it is none."""
    if value is None or isinstance(value, str | bytes | range | slice | numpy.dtype):
        return value if type(value) is str else repr(value)
    if isinstance(value, set | frozenset) and all(
        isinstance(each, str | int | float | numpy.generic) for each in value
    ):
        return repr(sorted(value, key=lambda each: (isinstance(each, str), each)))
    if isinstance(value, list | tuple | collections.deque):
        kinds = set(map(type, value))
        if all(issubclass(kind, str) for kind in kinds):
            return repr(list(value))
        if not all(issubclass(kind, numbers.Number | numpy.bool) for kind in kinds):
            return None
    elif not isinstance(value, numbers.Number | numpy.ndarray | numpy.generic) or _is_a(
        value, "numpy.ma", "MaskedArray"
    ):
        return None
    array = numpy.asarray(value)
    if array.dtype.hasobject or array.dtype.names:
        return None if isinstance(value, numpy.ndarray | numpy.void) else str(value)
    return _compact(array)


def parts_of(name: str, value: Any, holders: tuple[int, ...] = ()) -> Iterator[tuple[str, Any]]:
    """Each is a text, an array, `Windows` or `LeftOut`."""
    if isinstance(value, _CODE) or id(value) in holders:
        return
    if isinstance(value, type):
        for key, member in vars(value).items() if folders.is_users_class(value) and not holders else ():
            if not key.startswith("_") and not hasattr(member, "__get__"):
                yield from parts_of(f"{name}.{key}", member, (id(value),))
    elif (whole := _whole(value)) is not None:
        yield name, whole
    elif (
        len(holders) < _DEEPEST
        and (members := _members(numpy.asarray(value) if type(value) is numpy.void else value)) is not None
    ):
        for suffix, member in members:
            yield from parts_of(name + suffix, member, (*holders, id(value)))
    elif (
        len(holders) < _DEEPEST and hasattr(type(value), "__array__") and not hasattr(value, "__dask_graph__")
    ):
        yield from parts_of(
            name,
            numpy.asarray(value.detach() if _is_a(value, "torch", "Tensor") else value),
            (*holders, id(value)),
        )
    elif not (callable(value) and hasattr(value, "__name__")):
        yield name, LeftOut(type(value).__name__)
