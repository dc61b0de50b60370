"""Picklers whose code for an ndarray needs a real one."""

import copyreg
import sys
from typing import Any

import numpy

from omnum._native import Array


def attach() -> None:
    """A reducer that is registered for ndarray is found for our type too."""
    register = copyreg.pickle

    def pickle(ob_type: type, pickle_function: Any, constructor_ob: Any = None) -> None:
        def reduce_ndarray(array: Any) -> Any:
            return pickle_function(numpy.asarray(array))

        register(ob_type, reduce_ndarray if ob_type is numpy.ndarray else pickle_function, constructor_ob)

    copyreg.pickle = pickle
    if reducer := copyreg.dispatch_table.get(numpy.ndarray):
        pickle(numpy.ndarray, reducer)


def attach_joblib() -> None:
    """It writes an array's memory so that it can be mapped."""
    pickler = sys.modules["joblib.numpy_pickle"].NumpyPickler
    save = pickler.save
    pickler.save = lambda self, value: save(self, numpy.asarray(value) if type(value) is Array else value)
