"""The `size` and `dtype` of a draw."""

import operator
from typing import Any

import numpy


def checked_shape(size: Any) -> tuple[int, ...]:
    shape = tuple(map(operator.index, size)) if numpy.iterable(size) else (operator.index(size),)
    if min(shape, default=0) < 0:
        raise ValueError(f"negative dimensions are not allowed, but the size is {size!r}")
    return shape


def float_dtype(dtype: Any) -> numpy.dtype[Any]:
    found: numpy.dtype[Any] = numpy.dtype(dtype)
    if found not in (numpy.float32, numpy.float64):
        raise TypeError(f"random floats are float32 or float64, not {found}")
    return found
