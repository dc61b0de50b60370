"""Our wrappers for NumPy's callables: native code where there is some, else NumPy's on host views."""

import types
from typing import Any

import numpy

from omnum import _effects, _native, _table
from omnum._disabled import DISABLED

_FUNCTION_TYPES = (
    types.FunctionType,
    types.BuiltinFunctionType,
    types.MethodType,
    numpy.ufunc,
    type(numpy.sum),
)


class _Grid:
    """`mgrid` and its kind, which are called by indexing."""

    def __init__(self, name: str, original: Any) -> None:
        self._original = original
        self._index = _table.row(f"numpy.{name}", original).wrapper(original.__getitem__)
        self.__doc__ = original.__doc__

    def __getitem__(self, key: Any) -> Any:
        return self._index(key)


def _wrap_method(wrapper: Any, name: str, method: Any) -> Any:
    """At its first use, since the ufuncs have some 500, which would take a tenth of omnum's import."""
    ufunc = method.__self__
    if name not in _effects.UFUNC_METHODS or _native.wrappers.get(ufunc) is not wrapper:
        return method
    setattr(wrapper, name, made := _table.row(f"numpy.{ufunc.__name__}.{name}", method).wrapper(method))
    return made


_native.wrap_methods_by(_wrap_method)


def wrapper_for(module: str, name: str, value: Any) -> Any:
    """What omnum has for an attribute of one of NumPy's modules. Classes and constants are NumPy's own."""
    if DISABLED:
        return value
    if module == "numpy" and name in ("mgrid", "ogrid", "r_", "c_"):
        return _Grid(name, value)
    is_function = isinstance(value, _FUNCTION_TYPES) or type(value).__name__ == "cython_function_or_method"
    if not is_function or name in _effects.UNCHANGED:
        return value
    if value not in _native.wrappers:
        _native.wrappers[value] = _table.row(f"{module}.{name}", value).wrapper(value)
    return _native.wrappers[value]
