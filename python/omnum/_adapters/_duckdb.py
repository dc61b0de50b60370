"""DuckDB: a query may name a variable of its caller, which it reads from the frame, past any conversion."""

import re
import sys
from types import FrameType
from typing import Any

import numpy

from omnum import _native
from omnum._composed.registry import Composed, has_array
from omnum._native import Array

_QUERIES = ("sql", "query", "from_query", "execute", "executemany", "table")


def _converted(value: Any) -> Any:
    """None unless it is what DuckDB would read as a table of our arrays."""
    if type(value) is Array:
        return numpy.asarray(value)
    columns = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    if not has_array(columns):
        return None
    converted = [numpy.asarray(each) if type(each) is Array else each for each in columns]
    return dict(zip(value, converted, strict=True)) if isinstance(value, dict) else converted


def _adapted(query: Any) -> Any:
    def among_ndarrays(*arguments: Any, **options: Any) -> Any:
        """Makes the call from a frame that has ndarrays under those names."""
        caller: FrameType = sys._getframe(1)
        while caller.f_back and caller.f_globals.get("__name__", "").partition(".")[0] == "duckdb":
            caller = caller.f_back
        texts = [each for each in (*arguments, *options.values()) if isinstance(each, str)]
        variables = dict(caller.f_locals)
        values = {
            name: variables.get(name, caller.f_globals.get(name))
            for name in re.findall(r"\w+", " ".join(texts))
        }
        tables = {name: table for name, value in values.items() if (table := _converted(value)) is not None}
        if not tables:
            raise _native.Refused
        variables |= tables | {"_call": (query, arguments, options)}
        return eval("_call[0](*_call[1], **_call[2])", caller.f_globals, variables)

    # It has no frame of its own, so DuckDB still finds the caller's other variables.
    return _native.make_function(query, query.__name__, _native.Role.LENDS, composed=Composed(among_ndarrays))


def attach() -> None:
    duckdb = sys.modules["duckdb"]
    for name in _QUERIES:
        setattr(duckdb, name, _adapted(getattr(duckdb, name)))
        for owner in (duckdb.DuckDBPyConnection, duckdb.DuckDBPyRelation):
            if method := vars(owner).get(name):
                _native.set_method(owner, name, _adapted(method))
