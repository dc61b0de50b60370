"""pandas: it must never store an Array, since its compiled code reads what it stores as an ndarray."""

import sys
from typing import Any

import pandas

from omnum import _native


def _converting(function: Any) -> Any:
    return _native.make_function(function, "pandas", _native.Role.LENDS)


def _replace_everywhere(function: Any) -> None:
    """pandas imports its helpers by name, so each of its modules has its own reference."""
    replacement, own_name = _converting(function), function.__name__
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == "pandas" and vars(module).get(own_name) is function:
            setattr(module, own_name, replacement)


def attach() -> None:
    construction = sys.modules["pandas.core.construction"]
    _replace_everywhere(construction.sanitize_array)
    _replace_everywhere(construction.extract_array)
    pandas.Index.__new__ = staticmethod(_converting(pandas.Index.__new__))
    pandas.DataFrame.__init__ = _converting(pandas.DataFrame.__init__)
