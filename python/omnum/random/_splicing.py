"""NumPy's own sampler on several threads, each at another place in the stream.

A draw takes a varying number of words, so nobody knows where those of a later thread should begin. But a
sampler that begins anywhere soon falls in step with the true sequence. So each thread first discards some
draws, and the one before it draws until it has exactly the state that those have left. If it passes that
state by, the later threads' numbers are dropped, and drawn again.

With an array for a parameter, a thread must also know which element it begins at. That can be known only of
a sampler which takes the same count of words for each.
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
from omnum._composed.registry import Declined, np
from omnum._threads import in_threads
from omnum.random._states import Make, Stream, set_state, spare, state_of, stream_from

# Numbers from a plain generator, given their count or shape. Two calls must give what one would for both.
Sampler = Callable[[Any, Any], Any]

# The first so many draws show how many words one takes. A sampler that takes over the most stays on one
# thread.
_PILOT, _MOST_WORDS = 4096, 64
_DISCARDED = 1024
# The same for draws with arrays for parameters. It is wasted if their counts of words differ.
_SHORT_PILOT = 512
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
            drawn = np.empty(shape + piece.shape[1:], piece.dtype)
        drawn.reshape(-1, *piece.shape[1:])[done : done + len(piece)] = piece
        done += len(piece)
    return drawn


def _round_by_element(
    fill: Callable[[Any, slice], None], plain: Any, make: Make, parts: list[slice], rate: int
) -> tuple[int, bool]:
    """The element that `plain` has come to, and whether all threads were in step."""
    starts = [(part.start - parts[0].start) * rate for part in parts]
    stream = stream_from(state_of(plain), starts[-1])
    with contextlib.ExitStack() as stack:
        generators = [stack.enter_context(spare(make, stream.state_at(start))) for start in starts]
        in_threads([functools.partial(fill, *each) for each in zip(generators, parts, strict=True)])
        for generator, part, start in zip(generators, parts, starts, strict=True):
            if stream.place_of(state_of(plain)) != stream.place_of(stream.state_at(start)):
                return part.start, False
            set_state(plain, state_of(generator))
    return parts[-1].stop, True


def spliced_by_element(
    sampler: Callable[[Any, slice], Any], plain: Any, make: Make, shape: tuple[int, ...]
) -> Any:
    """As `spliced`, for a sampler that is told which elements to draw."""
    count, done = math.prod(shape), _SHORT_PILOT
    if _threads_for(count, 1) == 1:
        raise Declined
    stream, start = stream_from(before := state_of(plain), done * _MOST_WORDS), time.perf_counter()
    pilot = sampler(plain, slice(done))
    seconds = (time.perf_counter() - start) / done
    rate = (stream.place_of(state_of(plain)).words - stream.place_of(before).words) / done
    if not rate.is_integer() or _threads_for(count, seconds) == 1:
        raise Declined
    drawn = np.empty(shape, pilot.dtype)
    on_host = numpy.asarray(drawn).reshape(-1)
    on_host[:done] = pilot

    def fill(generator: Any, part: slice) -> None:
        on_host[part] = sampler(generator, part)

    is_in_step = True
    while is_in_step and (threads := _threads_for(count - done, seconds)) > 1:
        length = min((count - done) // threads // _PERIOD * _PERIOD, _MOST_PART)
        parts = [slice(done + i * length, done + (i + 1) * length) for i in range(threads)]
        done, is_in_step = _round_by_element(fill, plain, make, parts, int(rate))
    for first in range(done, count, _MOST_PART):
        fill(plain, slice(first, first + _MOST_PART))
    return drawn
