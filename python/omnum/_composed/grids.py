"""Arrays of coordinates. Each is a stack of broadcast vectors, which is stored only if it has to be."""

import math
from typing import Any

import numpy

from omnum._composed.registry import (
    composes,
    np,
    ours,
    require,
)
from omnum._native import Growth


def _dense(vectors: Any) -> Any:
    """NumPy's open grid has the same numbers as its dense one."""
    shape = numpy.broadcast_shapes(*(each.shape for each in vectors))
    return np.stack([np.broadcast_to(ours(each.copy()), shape) for each in vectors])


def _points(extents: Any) -> float:
    require(type(extents) in (tuple, list) and len(extents) > 1)
    require(all(type(n) in (int, float) and 0 < n < 2**31 for n in extents))
    return float(math.prod(extents))


@composes(
    "indices",
    size=lambda dimensions, *_, **__: _points(dimensions),
    growth=Growth.DRAW,
    pays_from=16,
    gains_by_threads=True,
)
def _indices(dimensions: Any, dtype: Any = int) -> Any:
    _points(dimensions)
    return _dense(numpy.indices(dimensions, dtype, sparse=True))


def _points_of_grid(key: Any) -> float:
    require(type(key) is tuple and all(type(each) is slice for each in key))
    require(all(type(n) in (int, float) for s in key for n in (s.start or 0, s.stop)))
    return _points(
        [abs(s.step) if type(s.step) is complex else (s.stop - (s.start or 0)) / (s.step or 1) for s in key]
    )


@composes("mgrid", size=_points_of_grid, growth=Growth.DRAW, pays_from=2)
def _mgrid(key: Any) -> Any:
    _points_of_grid(key)
    return _dense(numpy.ogrid[key])
