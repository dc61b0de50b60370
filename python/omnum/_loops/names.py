"""Tells the compiler which function a callable is."""

import builtins
import functools
import itertools
import operator
import sys
from types import CodeType
from typing import Any

import numpy

from omnum._loops import sources

_NUMPYS_MODULES = {"": numpy, "linalg.": numpy.linalg}


def _numpys_name(original: Any) -> str | None:
    owner = getattr(original, "__self__", None)
    if isinstance(owner, numpy.ufunc):
        return f"{owner.__name__}.{original.__name__}"
    name = getattr(original, "__name__", "")
    return next(
        (prefix + name for prefix, module in _NUMPYS_MODULES.items() if vars(module).get(name) is original),
        None,
    )


def name_of(function: Any) -> str:
    """Such as `len`, `math.sin`, `np.sum` for one of ours, or `numpy.exp` for one of NumPy's own ufuncs.

    For any other it is a question mark, and then what a user would call it.
    """
    name = str(getattr(function, "__name__", type(function).__name__))
    if type(function) in (type(_wrapper("zeros")), type(_wrapper("sum"))):
        found = _numpys_name(function.__wrapped__)
        return f"np.{found}" if found else f"?{name}"
    if vars(builtins).get(name) is function:
        return f"?{name}" if name in ("print", "open", "str", "repr", "dict", "set") else name
    if vars(numpy).get(name) is function:
        return f"np.{name}" if isinstance(function, type) else f"numpy.{name}"
    if function is operator.index or function is itertools.product:
        return f"{function.__module__.lstrip('_')}.{name}"
    for module in ("math", "cmath"):
        if getattr(sys.modules.get(module), name, None) is function:
            return f"{module}.{name}"
    return f"?{name}"


def name_of_code(code: CodeType) -> str:
    """Of a function of the standard library's that library.py has another form of. Else it is empty."""
    return "random.sample" if code.co_name == "sample" and code.co_filename == sources.RANDOM else ""


@functools.cache
def _wrapper(name: str) -> Any:
    return getattr(sys.modules["omnum"], name)
