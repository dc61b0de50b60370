"""`explain` and `benchmark`."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from omnum import _native


class PlannedKernel(NamedTuple):
    operations: str
    device: str
    why: str
    elements: int
    bytes_moved: int
    source: str
    why_it_ends: str = ""
    tier: str = ""  # on the CPU, "interpreted" or "compiled"


@dataclass(frozen=True, repr=False)
class Explanation:
    kernels: list[PlannedKernel]
    _otherwise: str

    def __repr__(self) -> str:
        parts = [
            f"Kernel {number} of {len(self.kernels)}: {each.operations}\n"
            f"  on {each.device}, as {each.why}; {each.tier and each.tier + '; '}"
            f"{each.elements:,} elements, {each.bytes_moved / 1e6:.1f} MB\n"
            f"  Its result is stored, since {each.why_it_ends}.\n\n"
            f"{each.source}"
            for number, each in enumerate(self.kernels, 1)
        ]
        return "\n".join(parts) or self._otherwise


def explain(x: Any) -> Explanation:
    """The kernels that reading `x` would run, where and why, with their source. It runs none of them."""
    array = getattr(x, "__omnum_array__", x)
    if type(array) is not _native.Array:
        return Explanation([], f"No kernel: a {type(x).__name__} is no omnum array, and has been computed.")
    kernels = [PlannedKernel(*each) for each in _native.explain(array)]
    return Explanation(kernels, "No kernel: it has been computed. Small work is, at once.")


@dataclass(frozen=True, repr=False)
class Timing:
    times: tuple[float, ...]  # in seconds
    first: float  # the call before those, which compiles and uploads
    kernels: float  # for each call

    @property
    def median(self) -> float:
        return statistics.median(self.times)

    @property
    def best(self) -> float:
        return min(self.times)

    def __float__(self) -> float:
        return self.median

    def __repr__(self) -> str:
        return (
            f"{self.median * 1e3:.4g} ms, the median of {len(self.times)} calls "
            f"(best {self.best * 1e3:.4g} ms, first {self.first * 1e3:.4g} ms); {self.kernels:g} kernels each"
        )


def benchmark(function: Callable[..., Any], /, *arguments: Any, repeat: int = 7, **options: Any) -> Timing:
    """Times `function(*arguments, **options)`, with the work that it defers.

    The function must return its results, or write them: work that nobody holds is never run.
    """
    if repeat < 1:
        raise ValueError(f"repeat must be at least 1, not {repeat}")

    def once() -> float:
        _native.synchronize()
        start = time.perf_counter()
        _held = function(*arguments, **options)
        _native.synchronize()
        return time.perf_counter() - start

    def launched() -> int:
        return sum(_native.counters()["kernels"].values())

    first, before = once(), launched()
    times = tuple(once() for _ in range(repeat))
    return Timing(times, first, (launched() - before) / repeat)
