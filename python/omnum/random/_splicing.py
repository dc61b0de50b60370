"""Any of NumPy's continuous distributions on several threads, for a bit generator that can jump.

A draw takes one word or, now and then, more. So nobody knows where the draws of a later thread should begin.
But a thread that begins anywhere soon falls in step with the true sequence. Each draws on into the next one's
part, and the parts are joined where they have the same numbers.
"""

import functools
from typing import Any

import numpy

from omnum import _native
from omnum._composed.registry import np, require
from omnum._threads import in_threads

# A part's first draws may be out of step. So many equal ones after those can't be chance.
_SKIPPED, _COMPARED = 32, 8
# The share of a part, at its end, in which those are looked for. A ziggurat wastes under 4% of its words.
_OVERLAP = 0.06
_LEAST_PART = 1 << 16


def _end_of(part: Any, following: Any) -> int:
    """Where `following[_SKIPPED]` is in `part`."""
    start = int(len(part) * (1 - _OVERLAP)) - _SKIPPED
    places = start + numpy.flatnonzero(part[start:] == following[_SKIPPED])
    require(len(places) == 1)
    end = int(places[0])
    require(numpy.array_equal(part[end : end + _COMPARED], following[_SKIPPED : _SKIPPED + _COMPARED]))
    return end


def spliced(bits: numpy.random.PCG64, name: str, count: int) -> Any:
    """So many float64 of a `Generator`'s method that takes `out`."""
    threads = min(_native.thread_count(), count // _LEAST_PART)
    if threads < 2:
        return np.asarray(getattr(numpy.random.Generator(bits), name)(count))
    before: Any = bits.state
    length = count // threads
    copies = [numpy.random.PCG64(0) for _ in range(threads)]
    for number, each in enumerate(copies):
        each.state = before
        each.advance(number * length)
    draws = [getattr(numpy.random.Generator(each), name) for each in copies]
    drawn = np.empty((threads, length))
    parts = numpy.asarray(drawn)
    in_threads([functools.partial(draw, out=part) for draw, part in zip(draws, parts, strict=True)])
    ends = [*map(_end_of, parts, parts[1:]), length]
    del parts
    pieces = [drawn[i, _SKIPPED * (i > 0) : end] for i, end in enumerate(ends)]
    rest = np.asarray(draws[-1](count - sum(map(len, pieces))))
    bits.state = before | {"state": copies[-1].state["state"]}
    return np.concatenate([*pieces, rest])
