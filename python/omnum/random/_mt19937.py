"""The legacy functions and `RandomState`. The recurrence is a routine, and all that follows it is fused.

On the CPU, draws that reject numbers or take logarithms are quicker as loops: see legacy_draws.cpp.
"""

import functools
import math
import weakref
from typing import Any

import numpy

from omnum import _native
from omnum._composed.registry import (
    COMPOSED,
    Composed,
    np,
    require,
)
from omnum._legacy_state import MT19937_WORDS, get_state, set_state, spare_address
from omnum.random import _draws
from omnum.random._arguments import checked_shape
from omnum.random._draws import Draw

# The legacy integers are C's `long`, which has 32 bits on Windows.
_LONG = numpy.dtype("long")


class _Stream:
    """The next so many words. The generator moves only by `advance`."""

    def __init__(self, plain: Any, count: int) -> None:
        self._plain, self.state = plain, get_state(plain)
        self._start = self.state["state"]["pos"]
        require(0 <= self._start <= MT19937_WORDS)
        blocks = (self._start + count) // MT19937_WORDS + 1
        self._raw = _native.mt19937(np.array(self.state["state"]["key"]), blocks)
        self._count = count

    def words(self, first: int = 0, step: int = 1) -> Any:
        y = self._raw[self._start + first : self._start + self._count : step]
        y = y ^ (y >> 11)
        y = y ^ ((y << 7) & 0x9D2C5680)
        y = y ^ ((y << 15) & 0xEFC60000)
        return y ^ (y >> 18)

    def units(self, first: int = 0, step: int = 1) -> Any:
        """Each is in [0, 1), and takes two words."""
        high, low = ((self.words(2 * first + i, 2 * step) >> (5 + i)).astype("int32") for i in (0, 1))
        return (high * 2.0**26 + low) * 2.0**-53

    def advance(self, count: int, **changes: Any) -> None:
        end = self._start + count
        block = max(end - 1, 0) // MT19937_WORDS * MT19937_WORDS
        key = numpy.array(self._raw[block : block + MT19937_WORDS])
        set_state(self._plain, self.state | {"state": {"key": key, "pos": end - block}} | changes)


def _native_draw(generator: Any, name: str) -> Any:
    """None if there is none. It gives NotImplemented for a call that it leaves."""
    # The collector can't see what the native draw holds, and an instance of ours holds its methods.
    holder = generator if type(generator) is _numpys_random_state else weakref.proxy(generator)
    return _native.legacy_draw(holder, name, spare_address(generator))


def _on_host(plain: Any, name: str, *arguments: Any) -> Any:
    require((numbers := _native_draw(plain, name)(*arguments)) is not NotImplemented)
    return numbers


def _random(plain: Any, size: Any) -> Any:
    count = math.prod(shape := checked_shape(size))
    stream = _Stream(plain, 2 * count)
    units = stream.units().reshape(shape)
    stream.advance(2 * count)
    return units


def _standard_normal(plain: Any, size: Any) -> Any:
    """By Marsaglia's polar method. A point in the unit circle gives two, of which one may be kept."""
    if not _native.is_bound_for_gpu():
        return _on_host(plain, "standard_normal", size)
    count = math.prod(shape := checked_shape(size))
    before = get_state(plain)
    kept = before["has_gauss"]
    pairs = (count - kept + 1) // 2
    require(pairs > 0)
    stream = _Stream(plain, 4 * _draws.enough_for(pairs, math.pi / 4))
    x, y = (2 * stream.units(first, 2) - 1 for first in (0, 1))
    square = x * x + y * y
    is_inside = (square < 1) & (square != 0)
    x, y = x[is_inside], y[is_inside]
    tries = _draws.tries_until(is_inside, pairs, len(x))
    x, y = x[:pairs], y[:pairs]
    scale = np.sqrt(-2 * np.log(x * x + y * y) / (x * x + y * y))
    normals = np.stack([scale * y, scale * x], 1).reshape(-1)
    has_spare = (count - kept) % 2
    stream.advance(4 * tries, has_gauss=has_spare, gauss=float(normals[-1]) if has_spare else 0.0)
    return (np.concatenate([np.full(1, before["gauss"]), normals]) if kept else normals)[:count].reshape(
        shape
    )


def _standard_exponential(plain: Any, size: Any) -> Any:
    if not _native.is_bound_for_gpu():
        return _on_host(plain, "standard_exponential", size)
    return -np.log(1 - _random(plain, size))


def _below(plain: Any, span: int, size: Any) -> Any:
    """A word's low bits are taken if they are within the range."""
    count, mask = math.prod(shape := checked_shape(size)), 2 ** (span - 1).bit_length() - 1
    stream = _Stream(plain, _draws.enough_for(count, span / (mask + 1)))
    values, tries = stream.words() & mask, count
    if span <= mask:
        is_within = values < span
        values = values[is_within]
        tries = _draws.tries_until(is_within, count, len(values))
    stream.advance(tries)
    # The minimum changes nothing, but shows that they need no check as indices.
    return np.minimum(values[:count], span - 1).reshape(shape)


def _randint(plain: Any, low: Any, high: Any = None, size: Any = None, dtype: Any = int) -> Any:
    low, span, dtype = _draws.integer_range(low, high, _LONG if dtype is int else dtype)
    if _native.is_bound_for_gpu():
        return _below(plain, span, size).astype(dtype) + low
    return _on_host(plain, "randint", low, low + span, size).astype(dtype, copy=False)


def _choice(plain: Any, a: Any, size: Any = None, replace: Any = True, p: Any = None) -> Any:
    return _draws.chosen(plain, a, size, replace, p, _randint, _random, _LONG)


def _binomial(plain: Any, n: Any, p: Any, size: Any = None) -> Any:
    return _draws.bernoulli(plain, n, p, size, _random, _LONG)


_numpys_random_state = numpy.random.RandomState
DRAWS = _draws.with_families(
    {
        "random": Draw(_random, (999,)),
        "random_sample": Draw(_random, (999,)),
        "rand": Draw(lambda plain, *shape: _random(plain, shape), (999,)),
        "standard_normal": Draw(_standard_normal, (998,), 1, _native.is_bound_for_gpu),
        "randn": Draw(lambda plain, *shape: _standard_normal(plain, shape), (998,)),
        "standard_exponential": Draw(_standard_exponential, (999,), 1, _native.is_bound_for_gpu),
        "binomial": Draw(_binomial, (1, 0.7, 999)),
        "randint": Draw(_randint, (-3, 97, 999)),
        "choice": Draw(_choice, (100, 999)),
    },
    _numpys_random_state,
)


@functools.cache
def _agreeing_native_draws() -> set[str]:
    """One differs if this NumPy has changed its stream, or has contracted a product and a sum."""
    ours, numpys = _numpys_random_state(0), _numpys_random_state(0)

    def agrees(name: str, sample: tuple[Any, ...]) -> bool:
        if (draw := _native_draw(ours, name)) is None:
            return False
        for generator in ours, numpys:
            generator.seed(0)
        got, expected = draw(*sample), getattr(numpys, name)(*sample)
        if got is NotImplemented:
            return False
        return bool(got.tobytes() == expected.tobytes() and ours.rand() == numpys.rand())

    return {name for name, draw in DRAWS.items() if agrees(name, draw.sample)}


def method(generator: Any, name: str) -> Composed | None:
    entry = _draws.entry(generator, name, DRAWS.get(name), _numpys_random_state)
    if entry and name in _agreeing_native_draws():
        return entry._replace(compiled=_native_draw(generator, name))
    return entry


def serve_global_functions() -> None:
    for name in numpy.random.mtrand.__all__:
        if entry := method(numpy.random.mtrand._rand, name):
            COMPOSED[f"numpy.random.{name}"] = entry
