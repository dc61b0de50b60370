"""Within a checked program: what makes its runs alike, and what a probe changes on purpose."""

from __future__ import annotations

import collections
import functools
import os
import sys
import time

from _omnum_run import folders, packages, system
from _omnum_run.import_hooks import when_imported

TYPE_CHECKING = False  # To import typing takes as long as Python takes to start.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_CLOCKS = ("time", "perf_counter", "monotonic", "process_time", "thread_time")
# Of one clock. A program that spins on it would else fill the memory.
_MOST_READINGS = 1 << 20
# For each probe, the byte with which it fills `empty`.
POISONS = (0x5A, 0x4B)

# Those that the program has taken, by clock.
readings: dict[str, list[float]] = collections.defaultdict(list)


class _Clock:
    """Records what the program reads, or gives it the readings of an earlier run.

    So the times that it prints are equal, and a loop that ends by the clock takes as many rounds. A library
    gets the real time, since it may be waiting for something.
    """

    def __init__(self, name: str, earlier: list[float]) -> None:
        self._read, self._taken, self._earlier = getattr(time, name), readings[name], iter(earlier)
        self._offset = 0
        functools.update_wrapper(self, self._read)

    def __call__(self) -> Any:
        caller = sys._getframe().f_back
        namespace = caller.f_globals if caller else {}
        if not folders.is_users_namespace(namespace) and namespace.get("__name__") not in (
            "timeit",
            "logging",
        ):
            return self._read()
        if (native := sys.modules.get("omnum._native")) and packages.is_timing(namespace):
            native.synchronize()
        now = self._read()
        reading = next(self._earlier, now + self._offset)
        self._offset = reading - now
        if len(self._taken) < _MOST_READINGS:
            self._taken.append(reading)
        return reading

    def __reduce__(self) -> str:
        return str(self._read.__name__)


def replay_clocks(earlier: dict[str, list[float]]) -> None:
    for name in (*_CLOCKS, *(each + "_ns" for each in _CLOCKS)):
        setattr(time, name, _Clock(name, earlier.get(name, [])))


def seed_generators(seed: int) -> None:
    """Each that the program leaves unseeded gets a seed of its own, which is the same in every run."""
    import random

    seeds, process = random.Random(seed), os.getpid()

    def next_seed(bits: int) -> int:
        # omnum makes generators for itself, and a worker must not repeat its siblings' numbers.
        caller = str(sys._getframe(1).f_globals.get("__name__"))
        is_ours = caller.startswith("omnum.") and caller != "omnum.random._generators"
        return (random.SystemRandom() if is_ours or os.getpid() != process else seeds).getrandbits(bits)

    def seed_numpy() -> None:
        vars(sys.modules["numpy.random.bit_generator"])["randbits"] = next_seed
        sys.modules["numpy.random"].seed(seed % 2**32)

    def seed_pythons(self: random.Random, a: Any = None, version: int = 2) -> None:
        caller = sys._getframe(1)
        # A new generator is seeded by its `__init__`.
        caller = (caller.f_back or caller) if caller.f_globals is vars(random) else caller
        is_programs = a is None and folders.is_users_namespace(caller.f_globals)
        plain(self, next_seed(128) if is_programs else a, version)

    plain = random.Random.seed
    random.Random.seed = seed_pythons  # type: ignore[method-assign]
    random.seed(seed)
    when_imported("numpy.random", seed_numpy)
    when_imported(
        "matplotlib", lambda: sys.modules["matplotlib"].rcParams.update({"svg.hashsalt": str(seed)})
    )
    when_imported("torch", lambda: sys.modules["torch"].manual_seed(seed))


def _poisoning(make: Callable[..., Any], byte: int) -> Callable[..., Any]:
    @functools.wraps(make)
    def poisoned(*arguments: Any, **options: Any) -> Any:
        array = make(*arguments, **options)
        if type(array) is sys.modules["numpy"].ndarray and not array.dtype.hasobject and array.nbytes > 0:
            array.ravel("K").view("uint8")[:] = byte
        return array

    return poisoned


def probe(number: int) -> None:
    """Shows how far rounding alone moves NumPy's results, and which elements the program never writes."""

    def begin() -> None:
        numpy = vars(sys.modules["numpy"])
        numpy.update({name: _poisoning(numpy[name], POISONS[number]) for name in ("empty", "empty_like")})
        system.round_toward(number)

    # The numbers in a module that is compiled meanwhile are rounded that way too.
    sys.dont_write_bytecode = True
    when_imported("numpy", begin)
