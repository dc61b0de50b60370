"""Picklers that find a reducer by an object's exact type, as joblib's do to share and to map arrays."""

import copyreg
import functools
import pickle
import sys
from typing import Any

import numpy

from omnum import _native
from omnum._native import Array


def attach() -> None:
    dump, reduce = pickle.Pickler.dump, Array.__reduce_ex__

    @functools.wraps(dump)
    def dump_by_table(self: Any, value: Any, /) -> None:
        table = getattr(self, "dispatch_table", None)
        if isinstance(table, dict) and numpy.ndarray in table:
            # It is given our array itself, since joblib maps each array once, by its identity.
            table.setdefault(Array, lambda array: table.get(numpy.ndarray, Array.__reduce__)(array))
        dump(self, value)

    def __reduce_ex__(self: Array, protocol: Any, /) -> Any:
        reducer = copyreg.dispatch_table.get(numpy.ndarray)
        return reducer(numpy.asarray(self)) if reducer else reduce(self, protocol)

    _native.set_method(pickle.Pickler, "dump", dump_by_table)
    _native.set_method(Array, "__reduce_ex__", __reduce_ex__)


def attach_joblib() -> None:
    pickler = sys.modules["joblib.numpy_pickle"].NumpyPickler
    save = pickler.save
    pickler.save = lambda self, value: save(self, numpy.asarray(value) if type(value) is Array else value)
