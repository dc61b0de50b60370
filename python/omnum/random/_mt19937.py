"""The legacy functions and `RandomState`. The recurrence is vectorised, and all that follows it is fused."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy

from omnum import _native
from omnum._composed.registry import COMPOSED, np, require
from omnum.random import _draws
from omnum.random._arguments import checked_shape
from omnum.random._draws import Draw, number

_STATE_WORDS = 624


class _Stream:
    """The next so many words. The generator moves only by `advance`."""

    def __init__(self, plain: Any, count: int) -> None:
        self._plain, self.state = plain, plain.get_state(legacy=False)
        self._start = self.state["state"]["pos"]
        require(0 <= self._start <= _STATE_WORDS)
        self._raw = np.empty(((self._start + count) // _STATE_WORDS + 1) * _STATE_WORDS, "uint32")
        self._raw[:_STATE_WORDS] = self.state["state"]["key"]
        _native.continue_mt19937(self._raw)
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
        block = max(end - 1, 0) // _STATE_WORDS * _STATE_WORDS
        key = numpy.array(self._raw[block : block + _STATE_WORDS].copy())
        self._plain.set_state(self.state | {"state": {"key": key, "pos": end - block}} | changes)


def _locked(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def run(plain: Any, *arguments: Any, **options: Any) -> Any:
        # The global generator's bits can be replaced.
        require(type(plain._bit_generator) is numpy.random.MT19937)
        with plain._bit_generator.lock:
            return function(plain, *arguments, **options)

    return run


@_locked
def _random(plain: Any, size: Any) -> Any:
    count = math.prod(shape := checked_shape(size))
    stream = _Stream(plain, 2 * count)
    units = stream.units().reshape(shape)
    stream.advance(2 * count)
    return units


def _uniform(plain: Any, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
    span = number(number(high) - number(low))
    return low + span * _random(plain, size)


@_locked
def _standard_normal(plain: Any, size: Any) -> Any:
    """By Marsaglia's polar method. A point in the unit circle gives two, of which one may be kept."""
    count = math.prod(shape := checked_shape(size))
    before = plain.get_state(legacy=False)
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
    logs = x * x + y * y
    _native.take_libm_logs(logs)
    scale = np.sqrt(-2 * logs / (x * x + y * y))
    normals = np.stack([scale * y, scale * x], 1).reshape(-1)
    has_spare = (count - kept) % 2
    stream.advance(4 * tries, has_gauss=has_spare, gauss=float(normals[-1]) if has_spare else 0.0)
    return (np.concatenate([np.full(1, before["gauss"]), normals]) if kept else normals)[:count].reshape(
        shape
    )


def _normal(plain: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    require(math.copysign(1, number(scale)) > 0 and max(abs(number(loc)), scale) < 1e300)
    return loc + scale * _standard_normal(plain, size)


def _randint(plain: Any, low: Any, high: Any = None, size: Any = None, dtype: Any = int) -> Any:
    low, span, dtype = _draws.integer_range(low, high, dtype)
    draw = _native.legacy_draw(plain, "randint")
    require(draw and (values := draw(low, low + span, size)) is not NotImplemented)
    return values.astype(dtype, copy=False)


def _choice(plain: Any, a: Any, size: Any = None) -> Any:
    return _draws.chosen(a, lambda length: _randint(plain, length, None, size))


DRAWS = {
    "random": Draw(_random, 0, (999,)),
    "random_sample": Draw(_random, 0, (999,)),
    "rand": Draw(lambda plain, *shape: _random(plain, shape), None, (999,)),
    "uniform": Draw(_uniform, 2, (0.3, 2.9, 999)),
    "standard_normal": Draw(_standard_normal, 0, (998,)),
    "randn": Draw(lambda plain, *shape: _standard_normal(plain, shape), None, (998,)),
    "normal": Draw(_normal, 2, (0.3, 2.9, 998)),
    "randint": Draw(_randint, 2, (-3, 97, 999)),
    "choice": Draw(_choice, 1, (100, 999)),
}
_numpys_random_state = numpy.random.RandomState


@functools.cache
def _native_draw_agrees(name: str) -> bool:
    """False if this NumPy has changed its stream, or its compiler has contracted a product and a sum."""
    ours, numpys, sample = _numpys_random_state(0), _numpys_random_state(0), DRAWS[name].sample
    draw = _native.legacy_draw(ours, name)
    got = draw(*sample) if draw else NotImplemented
    expected = getattr(numpys, name)(*sample)
    return got is not NotImplemented and got.tobytes() == expected.tobytes() and ours.rand() == numpys.rand()


def method(plain: Any, name: str) -> Callable[..., Any] | None:
    if name not in DRAWS or not isinstance(plain, _numpys_random_state):
        return None
    entry = _draws.entry(plain, name, DRAWS[name], _numpys_random_state)
    if (draw := _native.legacy_draw(plain, name)) and _native_draw_agrees(name):
        vars(entry)["quick"] = draw
    return entry


def serve_global_functions() -> None:
    for name in DRAWS:
        if entry := method(numpy.random.mtrand._rand, name):
            COMPOSED[f"random.{name}"] = entry
