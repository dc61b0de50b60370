"""The table of functions: for each qualified name, what it does to its arrays and who may run it.

A call tries its row's native code, then its composed function, and then the original on host views: see
`call_function` in src/binding/functions/function.cpp.
"""

from typing import Any, NamedTuple

import numpy

from omnum import _effects, _native
from omnum._composed import COMPOSED
from omnum._composed.registry import Composed

# The native code of the function with the same name serves these methods, since it has their parameters.
_LIKE_FUNCTIONS = (
    "all any argmax argmin argsort cumprod cumsum dot max mean min nonzero prod ravel std sum take var"
)


class Row(NamedTuple):
    name: str  # such as "numpy.linalg.inv", "numpy.ndarray.sum" or "numpy.add.reduce"
    role: _native.Role
    inputs: int  # The role holds for so many positional arguments.
    native: str  # the name of its code in the core, if it has any
    composed: Composed | None

    def wrapper(self, original: Any) -> Any:
        label = self.name.removeprefix("numpy.")
        return _native.make_function(original, label, self.role, self.inputs, self.native, self.composed)


def row(name: str, original: Any) -> Row:
    role, inputs = _effects.role_of(name, original)
    module, _, last = name.rpartition(".")
    # An alias, such as `abs`, goes by the name of what it stands for.
    if module == "numpy" or isinstance(original, numpy.ufunc):
        name = f"numpy.{getattr(original, '__name__', last)}"
    is_like_function = module == "numpy.ndarray" and last in _LIKE_FUNCTIONS.split()
    native = last if is_like_function else name.removeprefix("numpy.")
    return Row(name, role, inputs, native if _native.has_native(native) else "", COMPOSED.get(name))
