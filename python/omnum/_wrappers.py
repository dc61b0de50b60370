"""Our wrappers for NumPy's callables: native code where there is some, else NumPy's on host views."""

import types
from typing import Any

import numpy

from omnum import _effects, _native
from omnum._composed import COMPOSED
from omnum._disabled import DISABLED
from omnum._native import Role

_FUNCTION_TYPES = (
    types.FunctionType,
    types.BuiltinFunctionType,
    types.MethodType,
    numpy.ufunc,
    type(numpy.sum),
)

# With the number of positional arguments for which the role holds.
_UFUNC_METHODS = {
    "reduce": (Role.PURE, 3),
    "accumulate": (Role.PURE, 3),
    "reduceat": (Role.PURE, 4),
    "outer": (Role.PURE, 2),
    "at": (Role.WRITES, 1),
}


class _Grid:
    """`mgrid` and its kind, which are called by indexing."""

    def __init__(self, name: str, original: Any) -> None:
        self._original = original
        self._index = _native.make_function(
            original.__getitem__, name, Role.CONVERTS, composed=COMPOSED.get(name)
        )
        self.__doc__ = original.__doc__

    def __getitem__(self, key: Any) -> Any:
        return self._index(key)


def _make(module: str, name: str, function: Any) -> Any:
    role, inputs = _effects.role_of(module, name, function)
    is_ufunc = isinstance(function, numpy.ufunc)
    # An alias, such as `abs`, goes by the name of what it stands for.
    native = function.__name__ if module == "numpy" or is_ufunc else ""
    label = name if module == "numpy" else f"{module.removeprefix('numpy.')}.{name}"
    key = native or label
    result = _native.make_function(function, key, role, inputs, key, COMPOSED.get(key))
    for method, (role, inputs) in _UFUNC_METHODS.items() if is_ufunc else ():
        key = f"{native}.{method}"
        composed = COMPOSED.get(key)
        setattr(
            result, method, _native.make_function(getattr(function, method), key, role, inputs, key, composed)
        )
    return result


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
