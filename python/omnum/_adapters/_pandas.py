"""pandas: it must never store an Array, since its compiled code reads what it stores as an ndarray."""

import sys
from typing import Any

import pandas

from omnum import _native
from omnum._adapters._patching import replace_everywhere


def _converting(function: Any) -> Any:
    return _native.make_function(function, function.__name__, _native.Role.LENDS)


def attach() -> None:
    construction = sys.modules["pandas.core.construction"]
    for function in (construction.sanitize_array, construction.extract_array):
        replace_everywhere("pandas", function, _converting(function))
    pandas.Index.__new__ = staticmethod(_converting(pandas.Index.__new__))
    pandas.DataFrame.__init__ = _converting(pandas.DataFrame.__init__)
