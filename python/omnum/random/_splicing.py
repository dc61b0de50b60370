"""NumPy's own sampler on several threads, each at another place in the stream.

A draw takes a varying number of words, so nobody knows where those of a later thread should begin. But a
sampler that begins anywhere soon falls in step with the true sequence. So each thread first discards some
draws, and the one before it draws until it has exactly the state that those have left. If it passes that
state by, the later threads' numbers are dropped, and drawn again.
"""

import contextlib
import functools
import itertools
import math
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy

from omnum import _native
from omnum._composed.registry import np
from omnum._threads import in_threads
from omnum.random._states import Make, Stream, set_state, spare, state_of, stream_from

# Numbers from a plain generator, given their count or shape. Two calls must give what one would for both.
Sampler = Callable[[Any, Any], Any]

# The first so many draws show how many words one takes. A sampler that takes over the most stays on one
# thread.
_PILOT, _MOST_WORDS = 4096, 64
_DISCARDED = 1024
# Threads begin at multiples of so many words, so that a sampler which always takes a divisor of it is in
# step.
_PERIOD = 120
# Of one thread in one round. A round is uploaded while the next is drawn.
_LEAST_PART, _MOST_PART = 1 << 14, 1 << 18
# What repays the start of a thread; and what it takes to get a number into fresh memory and then to its
# place.
_LEAST_PART_SECONDS, _COPY_SECONDS = 8e-4, 3e-9
# Of the numbers that are left, so that the threads hardly ever draw too many.
_AIMED_SHARE = 0.97


def _draw_to(
    sampler: Sampler, generator: Any, stream: Stream, end: Any, rate: float
) -> tuple[list[Any], bool]:
    """The draws up to the state `end`, in ever shorter pieces. False if it has passed that by."""
    goal, state = stream.place_of(end), state_of(generator)
    place = first = stream.place_of(state)
    pieces: list[Any] = []
    drawn, most = 0, math.inf
    while place != goal and place.words <= goal.words:
        left = (goal.words - place.words) / rate
        # Both the rate and the coming draws are uncertain, each by the root of a count.
        count = max(int(min(left * (1 - 4 / math.sqrt(drawn + _PILOT)) - 1.5 * math.sqrt(left), most)), 1)
        piece = sampler(generator, count)
        later = stream.place_of(after := state_of(generator))
        if count > 1 and later != goal and later.words >= goal.words:
            set_state(generator, state)
            most = count // 2
            continue
        pieces.append(piece)
        state, place, drawn = after, later, drawn + count
        rate = (place.words - first.words) / drawn if drawn > _PILOT else rate
    if len(pieces) > 2:
        pieces[1:] = [numpy.concatenate(pieces[1:])]
    return pieces, place == goal


def _round(sampler: Sampler, plain: Any, make: Make, threads: int, left: int, rate: float) -> Iterator[Any]:
    """Gives up to `left` numbers in pieces, and moves `plain` past them."""
    part = min(int(left * _AIMED_SHARE) // threads, _MOST_PART)
    spacing = int(part * rate) // _PERIOD * _PERIOD
    stream = stream_from(state_of(plain), (threads - 1) * spacing + _DISCARDED * _MOST_WORDS)
    with contextlib.ExitStack() as stack:
        generators = [stack.enter_context(spare(make, stream.state_at(i * spacing))) for i in range(threads)]
        for generator in generators[1:]:
            sampler(generator, _DISCARDED)
        tasks: list[Callable[[], tuple[list[Any], bool]]] = [
            functools.partial(_draw_to, sampler, generator, stream, state_of(following), rate)
            for generator, following in itertools.pairwise(generators)
        ]
        parts = in_threads([*tasks, lambda: ([sampler(generators[-1], part - _DISCARDED)], True)])
        for generator, (pieces, is_joined) in zip(generators, parts, strict=True):
            if (left := left - sum(map(len, pieces))) < 0:
                return
            set_state(plain, state_of(generator))
            yield from pieces
            if not is_joined:
                return


def _pieces(sampler: Sampler, plain: Any, make: Make, left: int, seconds: float) -> Iterator[Any]:
    stream = stream_from(start := state_of(plain), _PILOT * _MOST_WORDS)
    yield sampler(plain, _PILOT)
    left -= _PILOT
    rate = (stream.place_of(state_of(plain)).words - stream.place_of(start).words) / _PILOT
    while 0.5 < rate < _MOST_WORDS and (threads := _threads_for(left, seconds)) > 1:
        before = left
        for piece in _round(sampler, plain, make, threads, left, rate):
            left -= len(piece)
            yield piece
        if left == before:
            break
    for done in range(0, left, _MOST_PART):
        yield sampler(plain, min(left - done, _MOST_PART))


def _threads_for(count: int, seconds: float) -> int:
    """`seconds` is what one draw takes."""
    threads = min(_native.thread_count(), count // _LEAST_PART, int(count * seconds / _LEAST_PART_SECONDS))
    return threads if threads > 1 and seconds * (1 - 1 / threads) > _COPY_SECONDS else 1


def spliced(sampler: Sampler, plain: Any, make: Make, shape: tuple[int, ...]) -> Any:
    """What one call of the sampler would give. Nobody else may have `plain`, which `make` has made."""
    count, done, seconds = math.prod(shape), 0, 0.0
    if _threads_for(count, 1) > 1:
        with spare(make, state_of(plain)) as timed:
            start = time.perf_counter()
            sampler(timed, _PILOT)
            seconds = (time.perf_counter() - start) / _PILOT
    if _threads_for(count, seconds) == 1:
        return np.asarray(sampler(plain, shape))
    for piece in _pieces(sampler, plain, make, count, seconds):
        if done == 0:
            drawn = np.empty(shape, piece.dtype)
        drawn.reshape(-1)[done : done + len(piece)] = piece
        done += len(piece)
    return drawn
