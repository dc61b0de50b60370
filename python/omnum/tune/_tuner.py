"""One run of the tuner: what is tried, in which order, and for how long."""

import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy

from omnum import _native
from omnum.tune._problem import Problem, Shape
from omnum.tune._search import Search
from omnum.tune._space import Space, fields_of, parse

# CLBlast compiles for about ten seconds at its first call.
_LEAST_BUDGET_FOR_CLBLAST = 30
_PATIENCE = 150  # tries in a row that are no better
_ROOFLINE_SECONDS = 1
_FINALISTS, _FINAL_ROUNDS = 4, 5
# Larger than most blocks and steps, so that there are whole ones and ragged ones.
_MOST_ODD = (263, 271, 601)


@dataclass
class Candidate:
    method: str
    seconds: float = math.inf
    problem: str = ""
    is_confirmed: bool = False  # by the final


def _check_room(shape: Shape, dtype: numpy.dtype[Any], device: str) -> None:
    facts = _native.devices(False)[device]
    if not facts["float64"] and dtype.char in "dD":
        raise ValueError(f"{device} has no {dtype}: those products run on the CPU")
    m, n, k = shape
    needed = (m * k + k * n + m * n) * dtype.itemsize
    # The host has them too, and the answer in float64.
    room = min(facts["memory"], _native.physical_memory() // 4)
    if needed > room:
        raise ValueError(
            f"the matrices take {needed:,} bytes, and on {device} the tuner has room for {room:,}"
        )


class Tuner:
    def __init__(
        self,
        shape: Shape,
        dtype: numpy.dtype[Any],
        device: str,
        block: int | None,
        budget: float,
        progress: Callable[[float, int, float], None] | None,
    ) -> None:
        self._start, self._budget, self._progress = time.monotonic(), budget, progress
        self.shape, self.dtype, self.device, self.block = shape, dtype, device, block
        self.operations = (8 if dtype.kind == "c" else 2) * math.prod(shape)
        _check_room(shape, dtype, device)
        _native.synchronize()
        m, n, k = (min((size + 2) | 1, most) for size, most in zip(shape, _MOST_ODD, strict=True))
        self._odd = Problem((m, n, k), dtype, device, full_range=True)
        limits = self._odd.trial.limits()
        self._space = Space(shape, dtype, limits, block, self._odd.trial.objection_to) if limits else None
        if self._space and Search(self._space).ask() is None:
            raise ValueError(f"no kernel with a block of {block} by {block} fits {device}. Try 32 or 64.")
        self.problem = Problem(shape, dtype, device)
        self.default = self.problem.trial.default_method()
        self.stored = self.problem.trial.stored_method() if self._space else None
        self.candidates: dict[str, Candidate] = {}
        self.roofline = _native.roofline(device, self.problem.trial)

    def elapsed(self) -> float:
        return time.monotonic() - self._start

    def ranking(self) -> list[Candidate]:
        """Those that work, the fastest first. A confirmed time counts before any other."""
        working = (each for each in self.candidates.values() if not each.problem)
        return sorted(working, key=lambda each: (not each.is_confirmed, each.seconds))

    def is_wanted(self, method: str) -> bool:
        return self.block is None or fields_of(method).get("block") in (
            f"{self.block}x{self.block}",
            str(self.block),
        )

    def winner(self) -> Candidate | None:
        """The fastest that has the block which was asked for."""
        return next((each for each in self.ranking() if self.is_wanted(each.method)), None)

    def _try(self, method: str) -> Candidate:
        if method not in self.candidates:
            best = self.winner()
            # The default and the library are what gains are measured against, so they are always timed well.
            is_baseline = method in (self.default, "library")
            try:
                self._odd.check(method)
                self.problem.check(method)
                hopeless = 2 * best.seconds if best and not is_baseline else math.inf
                self.candidates[method] = Candidate(method, self.problem.seconds(method, 5, hopeless))
            except (RuntimeError, MemoryError) as error:
                self.candidates[method] = Candidate(method, problem=str(error) or "out of memory")
            self._report()
        return self.candidates[method]

    def _report(self) -> None:
        if self._progress:
            best = self.winner()
            spent = min(self.elapsed() / self._budget, 1) if self._budget else 1
            self._progress(spent, len(self.candidates), self.operations / best.seconds / 1e9 if best else 0)

    def _try_library(self) -> None:
        if self.device.startswith("opencl") and self._budget < _LEAST_BUDGET_FOR_CLBLAST:
            problem = f"CLBlast is tried with a budget of {_LEAST_BUDGET_FOR_CLBLAST} s or more"
            self.candidates["library"] = Candidate("library", problem=problem)
        elif (library := _native.product_library(self.device)).startswith("omnum's kernel, as "):
            self.candidates["library"] = Candidate(
                "library", problem=library.removeprefix("omnum's kernel, as ")
            )
        else:
            self._try("library")

    def _finalists(self) -> list[Candidate]:
        wanted = [each for each in self.ranking() if self.is_wanted(each.method)][:_FINALISTS]
        baselines = [each for each in self.ranking() if each.method in (self.default, "library", self.stored)]
        return list({each.method: each for each in wanted + baselines}.values())

    def _final_seconds(self) -> float:
        return _ROOFLINE_SECONDS + sum(
            2 * _FINAL_ROUNDS * max(each.seconds, 0.002) for each in self._finalists()
        )

    def _search(self, space: Space) -> None:
        search = Search(space)

        def attempt(method: str) -> None:
            seconds = self._try(method).seconds
            if (tiling := parse(method)) and self.is_wanted(method):
                search.tell(tiling, 1 / seconds)

        attempt(self.default)
        self._try_library()
        if self.stored:
            attempt(self.stored)
        if min(self.shape[:2]) <= 32:
            attempt("reduction")
        usual = parse(self.problem.trial.default_tiling())
        next_up = None if usual is None or self._has_tiling() else space.near(usual)
        slowest, since_better, failures = 0.0, 0, 0
        while since_better < _PATIENCE and (next_up := next_up or search.ask()):
            is_late = self.elapsed() + slowest + self._final_seconds() > self._budget
            if is_late and (self._has_tiling() or failures >= 3):
                break
            began, before = self.elapsed(), self.winner()
            attempt(space.text(next_up))
            next_up, failures = None, failures + (not self._has_tiling())
            slowest = max(slowest * 0.9, self.elapsed() - began)
            since_better = since_better + 1 if self.winner() is before else 0

    def _has_tiling(self) -> bool:
        return any(parse(each.method) and self.is_wanted(each.method) for each in self.ranking())

    def _play_final(self) -> None:
        """The best of many timings has been lucky. So the best few are timed afresh, by turns."""
        finalists = self._finalists()
        if self.elapsed() + self._final_seconds() / 2 > self._budget:
            return
        rounds = [[self.problem.seconds(each.method, 1) for each in finalists] for _ in range(_FINAL_ROUNDS)]
        for each, times in zip(finalists, zip(*rounds, strict=True), strict=True):
            each.seconds, each.is_confirmed = statistics.median(times), True

    def run(self) -> None:
        if self._space:
            self._search(self._space)
        else:
            self._try("library")
            if self.block is not None:
                self._try(f"library block={self.block}")
        if self.winner() is None:
            problems = "; ".join(
                dict.fromkeys(each.problem for each in self.candidates.values() if each.problem)
            )
            raise RuntimeError(f"no candidate worked on {self.device}: {problems[:500]}")
        self._play_final()
        # A busy moment would lower the roof.
        rate, bandwidth = _native.roofline(self.device, self.problem.trial)
        self.roofline = max(self.roofline[0], rate), max(self.roofline[1], bandwidth)
