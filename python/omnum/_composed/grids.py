"""Arrays of coordinates. Each is a stack of broadcast vectors, which is stored only if it has to be."""

import math
from typing import Any

import numpy

from omnum import _native
from omnum._composed.registry import COMPOSED, attempt, np, ours


def _stacked(vectors: Any) -> Any:
    shape = numpy.broadcast_shapes(*(each.shape for each in vectors))
    return np.stack([np.broadcast_to(ours(each.copy()), shape) for each in vectors])


def _dense(vectors: Any) -> Any:
    """NumPy's open grid has the same numbers as its dense one."""
    if len(vectors) < 2:
        return NotImplemented
    return attempt(_stacked, (vectors,), {})


def _is_large(extents: Any, pays_from: int) -> bool:
    if not all(type(n) in (int, float) and 0 < n < 2**31 for n in extents):
        return False
    return not _native.is_small((), int(min(math.prod(extents), 2**62)), pays_from)


def _indices(dimensions: Any = None, dtype: Any = int, *others: Any, **options: Any) -> Any:
    if others or options or type(dimensions) not in (tuple, list) or not _is_large(dimensions, 16):
        return NotImplemented
    return _dense(numpy.indices(dimensions, dtype, sparse=True))


def _mgrid(key: Any) -> Any:
    if type(key) is not tuple or not all(type(each) is slice for each in key):
        return NotImplemented
    if not all(type(n) in (int, float) for s in key for n in (s.start or 0, s.stop)):
        return NotImplemented
    counts = [
        abs(s.step) if type(s.step) is complex else (s.stop - (s.start or 0)) / (s.step or 1) for s in key
    ]
    return _dense(numpy.ogrid[key]) if _is_large(counts, 2) else NotImplemented


COMPOSED |= {"indices": _indices, "mgrid": _mgrid}
