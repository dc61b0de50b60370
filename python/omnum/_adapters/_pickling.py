"""joblib's files: its pickler writes an ndarray's memory so that it can be mapped, and must be given one."""

import sys

import numpy

from omnum._native import Array


def attach() -> None:
    pickler = sys.modules["joblib.numpy_pickle"].NumpyPickler
    save = pickler.save
    pickler.save = lambda self, value: save(self, numpy.asarray(value) if type(value) is Array else value)
