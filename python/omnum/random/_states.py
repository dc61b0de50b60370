"""The states of NumPy's plain generators: copying one, and finding its place in the stream."""

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy

from omnum import _legacy_state, _native
from omnum._composed.registry import np
from omnum._control import use
from omnum._legacy_state import MT19937_WORDS

# It seeds a plain `RandomState` on MT19937, or a plain `Generator` on PCG64.
Make = Callable[[int], Any]

_PCG64_MULTIPLIER = 0x2360ED051FC65DA44385DF649FCCF645

_RandomState = numpy.random.RandomState
# Plain generators that are not in use, by what made them. To seed one takes as long as a large draw.
_spares: dict[Make, list[Any]] = {}


def state_of(generator: Any) -> Any:
    if isinstance(generator, _RandomState):
        return _legacy_state.get_state(generator)
    return generator.bit_generator.state


def set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, _RandomState):
        _legacy_state.set_state(generator, state)
    else:
        generator.bit_generator.state = state


@contextlib.contextmanager
def spare(make: Make, state: Any) -> Iterator[Any]:
    """A plain generator in that state, which nobody else has meanwhile."""
    spares = _spares.setdefault(make, [])
    try:
        generator = spares.pop()
    except IndexError:
        generator = make(0)
    try:
        set_state(generator, state)
        yield generator
    finally:
        spares.append(generator)


class Place(NamedTuple):
    """Two states of one stream give the same draws if their places are equal."""

    words: float  # of 32 bits, since the start
    kept: float | None  # what an earlier draw has left over


class Pcg64Stream:
    def __init__(self, start: Any, _words: int) -> None:
        self._start = start
        # The steps of 1, 2, 4... outputs, each as a multiplier and an increment.
        self._leaps = [(_PCG64_MULTIPLIER, start["state"]["inc"])]
        for _ in range(47):
            times, plus = self._leaps[-1]
            self._leaps.append((times * times % 2**128, (times + 1) * plus % 2**128))

    def state_at(self, words: int) -> Any:
        value = self._start["state"]["state"]
        for bit, (times, plus) in enumerate(self._leaps):
            if words // 2 >> bit & 1:
                value = (value * times + plus) % 2**128
        return self._start | {"state": self._start["state"] | {"state": value}}

    def place_of(self, state: Any) -> Place:
        """A leap of 2**n outputs changes bit n of the state and none below it, which gives the distance."""
        value, goal, outputs = self._start["state"]["state"], state["state"]["state"], 0
        while value != goal:
            bit = ((value ^ goal) & -(value ^ goal)).bit_length() - 1
            times, plus = self._leaps[bit]
            value, outputs = (value * times + plus) % 2**128, outputs + (1 << bit)
        return Place(2 * outputs - state["has_uint32"], state["uinteger"] if state["has_uint32"] else None)


class Mt19937Stream:
    """It holds each key of the next so many words. A later state is infinitely far."""

    def __init__(self, start: Any, words: int) -> None:
        self._start, self._first = start, start["state"]["pos"]
        with use("cpu"):
            keys = _native.mt19937(np.array(start["state"]["key"]), words // MT19937_WORDS + 2)
            self._keys = numpy.asarray(keys).reshape(-1, MT19937_WORDS)
        self._heads = self._keys[:, 1].copy()

    def state_at(self, words: int) -> Any:
        block, position = divmod(self._first + words, MT19937_WORDS)
        return self._start | {"state": {"key": self._keys[block], "pos": position}}

    def place_of(self, state: Any) -> Place:
        key, kept = state["state"]["key"], state["gauss"] if state["has_gauss"] else None
        for block in (self._heads == key[1]).nonzero()[0].tolist():
            if self._keys[block].tobytes() == key.tobytes():
                return Place(block * MT19937_WORDS + state["state"]["pos"] - self._first, kept)
        return Place(math.inf, kept)


Stream = Pcg64Stream | Mt19937Stream


def stream_from(start: Any, words: int) -> Stream:
    """For at least so many words."""
    return (Pcg64Stream if start["bit_generator"] == "PCG64" else Mt19937Stream)(start, words)
