"""pandas: it must never store an Array, since its compiled code reads what it stores as an ndarray."""

import functools
import sys
from typing import Any

import numpy
import pandas

from omnum import _native
from omnum._adapters._patching import replace_everywhere
from omnum._native import Array


def _converting(function: Any) -> Any:
    return _native.make_function(function, function.__name__, _native.Role.LENDS)


def _unwrapping(map_array: Any, lib: Any) -> Any:
    """Its compiled `map` takes the element out of a result that has no axes, if that is a real ndarray."""

    def as_ndarray(cell: Any) -> Any:
        return numpy.asarray(cell) if type(cell) is Array else cell

    @functools.wraps(map_array)
    def mapped(*arguments: Any, **options: Any) -> Any:
        cells = map_array(*arguments, **options)
        is_mixed = (
            type(cells) is numpy.ndarray and cells.dtype == object and "mixed" in lib.infer_dtype(cells)
        )
        if is_mixed and any(isinstance(cell, numpy.ndarray) and cell.ndim == 0 for cell in cells):
            return lib.map_infer(cells, as_ndarray)
        return cells

    return mapped


def attach() -> None:
    construction, map_array = sys.modules["pandas.core.construction"], pandas.core.algorithms.map_array
    for function in (construction.sanitize_array, construction.extract_array):
        replace_everywhere("pandas", function, _converting(function))
    replace_everywhere("pandas", map_array, _unwrapping(map_array, pandas._libs.lib))
    pandas.Index.__new__ = staticmethod(_converting(pandas.Index.__new__))
    pandas.DataFrame.__init__ = _converting(pandas.DataFrame.__init__)
