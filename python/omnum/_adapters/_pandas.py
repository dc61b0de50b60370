"""pandas: it must never store an Array, since its compiled code reads what it stores as an ndarray."""

import sys
from typing import Any

import pandas

from omnum._adapters._arguments import converting


def _replace_everywhere(function: Any) -> None:
    """pandas imports its helpers by name, so each of its modules has its own reference."""
    replacement, own_name = converting(function), function.__name__
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == "pandas" and vars(module).get(own_name) is function:
            setattr(module, own_name, replacement)


def attach() -> None:
    construction = sys.modules["pandas.core.construction"]
    _replace_everywhere(construction.sanitize_array)
    _replace_everywhere(construction.extract_array)
    pandas.Index.__new__ = staticmethod(converting(pandas.Index.__new__))
    pandas.DataFrame.__init__ = converting(pandas.DataFrame.__init__)
