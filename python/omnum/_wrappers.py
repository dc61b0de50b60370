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


def _make(module: str, name: str, function: Any) -> Any:
    row = _table.row(f"{module}.{name}", function)
    wrapper = row.wrapper(function)
    for method in _effects.UFUNC_METHODS if isinstance(function, numpy.ufunc) else ():
        bound = getattr(function, method)
        setattr(wrapper, method, _table.row(f"{row.name}.{method}", bound).wrapper(bound))
    return wrapper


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
        _native.wrappers[value] = _make(module, name, value)
    return _native.wrappers[value]
