"""pandas: it must never store an Array, since its compiled code reads what it stores as an ndarray."""

import functools
import os
import sys
from typing import Any

import pandas

from omnum import _native
from omnum._adapters._patching import replace_everywhere


def _converting(function: Any) -> Any:
    return _native.make_function(function, function.__name__, _native.Role.LENDS)


def _converting_cells(method: Any) -> Any:
    """For a method whose compiled code takes the columns out of the frame by itself."""

    def wrapper(frame: Any, /, *args: Any, **kwargs: Any) -> Any:
        columns = [block.values for block in frame._mgr.blocks]
        cells = [getattr(each, "sp_values", each) for each in columns if each.dtype.kind == "O"]
        return _native.call_lending(cells, functools.partial(method, frame, *args, **kwargs))

    # A warning of pandas names the first frame whose file is outside its folder, which must be the caller's.
    within = os.path.join(os.path.dirname(pandas.__file__), "<omnum's adapter>")
    wrapper.__code__ = wrapper.__code__.replace(co_filename=within)
    return functools.wraps(method)(wrapper)


def attach() -> None:
    construction = sys.modules["pandas.core.construction"]
    for function in (construction.sanitize_array, construction.extract_array):
        replace_everywhere("pandas", function, _converting(function))
    pandas.Index.__new__ = staticmethod(_converting(pandas.Index.__new__))
    pandas.DataFrame.__init__ = _converting(pandas.DataFrame.__init__)
    frame = pandas.core.generic.NDFrame
    frame.to_json = _converting_cells(frame.to_json)
