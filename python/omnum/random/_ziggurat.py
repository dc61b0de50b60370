"""A `Generator`'s normals and exponentials: the tables for the CPU's sampler, and array work for a GPU.

NumPy draws them by Marsaglia and Tsang's ziggurat. Some 98% of its attempts take one word of the stream. The
others take more, so whether a word begins an attempt depends on all before it. For a GPU every word is tried
as a beginning. The few long attempts are then gathered, and settle among themselves which of them are real.
"""

import functools
import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy

from omnum import _native
from omnum._composed.registry import np
from omnum.random import _draws

_LAYERS = 256
# Our tables and a GPU's functions round differently from NumPy's. A test whose sides are this close, relative
# to their size, could go the other way there, so the host then makes the whole draw.
_DOUBT = 1e-12
# The most turns that a normal's tail is given, each of two words. All of them fail once in 10**13 draws.
_TAIL_TURNS = 8
# Each round settles one more of a run of long attempts that overlap. A longer run comes once in 10**10 draws.
_ROUNDS = 6


class _Shape(NamedTuple):
    """Where a word has its fields, and the curve that the ziggurat covers."""

    layer_at: int
    size_at: int
    size_bits: int
    is_normal: bool
    share: float  # At least so many of the words give a number.

    def density(self, x: Any) -> Any:
        return np.exp(-0.5 * x * x if self.is_normal else -x)


_SHAPES = {
    "standard_normal": _Shape(0, 9, 52, True, 0.975),
    "standard_exponential": _Shape(3, 11, 53, False, 0.96),
}


@functools.cache
def _widths(name: str) -> Any:
    """For each layer, the number that a size of 1 gives. NumPy's table is private, so we ask for each."""
    shape, bits = _SHAPES[name], numpy.random.SFC64(0)
    draw, state, widths = getattr(numpy.random.Generator(bits), name), bits.state, []
    for layer in range(_LAYERS):
        # With the rest of its state zero, SFC64 gives this word, and then one that passes a wedge's test.
        word = layer << shape.layer_at | 1 << shape.size_at
        bits.state = state | {"state": {"state": numpy.array([word, 0, 0, 0], "uint64")}}
        widths.append(draw())
    return numpy.array(widths)


def _inner(edges: Any) -> Any:
    """A number within the next layer's edge is under the curve. The top layer is number 1, and the base 0."""
    return numpy.concatenate([edges[-1:], [0], edges[1:-1]])


@functools.cache
def host_sampler(name: str) -> Any:
    """See src/binding/functions/ziggurat.cpp."""
    shape, widths = _SHAPES[name], _widths(name)
    sure_sizes = _inner(widths) / widths * 2.0**shape.size_bits * (1 - _DOUBT)
    library = os.fsencode(numpy.random._generator.__file__)
    return _native.ziggurat(library, shape.is_normal, widths.tolist(), sure_sizes.astype("uint64").tolist())


def _units(words: Any) -> Any:
    return (words >> 11).astype("int64") * 2.0**-53


def _is_close(a: Any, b: Any) -> Any:
    return abs(a - b) <= _DOUBT * abs(b)


class _Attempts(NamedTuple):
    """The long ones."""

    values: Any  # NaN if it fails
    lengths: Any  # in words
    is_doubtful: Any


def _tail(shape: _Shape, start: float, following: Callable[[Any], Any]) -> _Attempts:
    if not shape.is_normal:
        return _Attempts(start - np.log1p(-_units(following(1)[:, 0])), 2, False)
    turns = np.arange(_TAIL_TURNS)
    x, y = (-np.log1p(-_units(following(2 * turns + i))) for i in (1, 2))
    x = x * (1 / start)
    turn = np.where(y + y > x * x, turns, _TAIL_TURNS).min(1)
    is_doubtful = _is_close(y + y, x * x).any(1) | (turn == _TAIL_TURNS)
    return _Attempts(start + np.where(turns == turn[:, None], x, 0).max(1), 2 * turn + 3, is_doubtful)


def _real_ones(places: Any, ends: Any) -> tuple[Any, Any]:
    """Those that no real one before them covers, and where that has not settled."""
    is_real = np.ones(len(places), bool)
    for _ in range(_ROUNDS):
        covered = np.maximum.accumulate(np.where(is_real, ends, 0))
        is_real, before = np.concatenate([is_real[:1], covered[:-1] <= places[1:]]), is_real
    return is_real, is_real != before


def drawn(name: str, stream: Callable[[int], Any], count: int) -> tuple[Any, int] | None:
    """So many numbers and the words that they took, or None at any doubt. `stream` gives its first words."""
    shape, widths = _SHAPES[name], _widths(name)
    edges = widths * 2.0**shape.size_bits
    inner = _inner(edges)
    tried, longest = _draws.enough_for(count, shape.share), 2 * _TAIL_TURNS + 3
    words = stream(tried + longest)

    def fields(word: Any) -> tuple[Any, Any, Any, Any]:
        layer = ((word >> shape.layer_at) & (_LAYERS - 1)).astype("int64")
        size = ((word >> shape.size_at) & (2**shape.size_bits - 1)).astype("int64")
        return layer, size, size * np.array(widths)[layer], np.array(inner)[layer]

    def signed(x: Any, sign: Any) -> Any:
        return np.where(sign & 1, -x, x) if shape.is_normal else x

    _, _, x, bound = fields(words[:tried])
    values = signed(x, words[:tried] >> 8)
    places = np.flatnonzero(x >= bound * (1 - _DOUBT))
    del x, bound
    if len(places) < 2:
        return None

    def following(distance: Any) -> Any:
        return words.take(places[:, None] + distance, mode="clip")

    first = following(0)[:, 0]
    layer, size, x, bound = fields(first)
    top, bottom, curve = shape.density(bound), shape.density(np.array(edges)[layer]), shape.density(x)
    height = (top - bottom) * _units(following(1)[:, 0]) + bottom
    wedge = np.where(height < curve, signed(x, first >> 8), numpy.nan)
    tail, is_tail = _tail(shape, float(edges[-1]), following), layer == 0
    long = _Attempts(
        np.where(is_tail, signed(tail.values, size >> 8), wedge),
        np.where(is_tail, tail.lengths, 2),
        _is_close(x, bound) | np.where(is_tail, tail.is_doubtful, _is_close(height, curve)),
    )
    ends = places + long.lengths
    is_real, is_unsettled = _real_ones(places, ends)

    taken = np.minimum(places[:, None] + np.arange(longest), np.where(is_real, ends - 1, places)[:, None])
    values[np.clip(taken, 0, tried - 1)] = numpy.nan
    values[places] = np.where(is_real, long.values, numpy.nan)
    is_kept = values == values
    kept = values[is_kept]
    if len(kept) < count:
        return None
    after = _draws.tries_until(is_kept, count, len(kept))
    # One number says both: how far the last attempt went, or that there is a doubt.
    end = np.where(long.is_doubtful | is_unsettled, 2**62, np.where(places == after - 1, ends, after)).max()
    return (kept[:count], int(end)) if end < 2**62 else None
