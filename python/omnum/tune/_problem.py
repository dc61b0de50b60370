"""One product on a device, with its right answer."""

import math
import statistics
import time
from typing import Any

import numpy
from numpy.typing import NDArray

from omnum import _native

Shape = tuple[int, int, int]

# A launch takes some microseconds to start, which must be a small part of a sample.
_LEAST_SAMPLE_SECONDS = 0.002


class WrongResultError(RuntimeError):
    pass


def _random(rng: numpy.random.Generator, shape: tuple[int, int], dtype: numpy.dtype[Any], full: bool) -> Any:
    if dtype.kind in "iu":
        limits = numpy.iinfo(dtype)
        least, most = (limits.min, limits.max) if full else (max(limits.min, -9), 9)
        return rng.integers(least, most, shape, dtype, endpoint=True)
    values = rng.uniform(-1, 1, shape)
    return (values + 1j * rng.uniform(-1, 1, shape) if dtype.kind == "c" else values).astype(dtype)


class Problem:
    def __init__(self, shape: Shape, dtype: numpy.dtype[Any], device: str, full_range: bool = False) -> None:
        """With `full_range` integers wrap around, and NumPy's slow integer loop gives the answer."""
        m, n, k = self.shape = shape
        rng = numpy.random.default_rng(0)
        self.a, self.b = _random(rng, (m, k), dtype, full_range), _random(rng, (k, n), dtype, full_range)
        self.trial = _native.product_trial(device, self.a, self.b)
        is_exact = dtype.kind in "iu"
        wide = dtype if is_exact and full_range else numpy.dtype(complex if dtype.kind == "c" else float)
        self.answer: NDArray[Any] = self.a.astype(wide) @ self.b.astype(wide)
        if is_exact and not full_range:
            self.answer = self.answer.astype("int64").astype(dtype)
        # Terms of random sign, added one by one, err by about a twentieth of k times epsilon. This allows for
        # the worst of many millions of sums, and still notices one missing term, or TF32.
        self.tolerance = 0.0 if is_exact else 4 * (k + 2) * float(numpy.finfo(dtype).eps)

    def check(self, method: str) -> None:
        got = self.trial.compute(method)
        with numpy.errstate(all="ignore"):
            right = abs(got - self.answer) <= self.tolerance if self.tolerance else got == self.answer
        if not right.all():
            wrong = right.size - numpy.count_nonzero(right)
            raise WrongResultError(f"{wrong} wrong elements at {'x'.join(map(str, self.shape))}")

    def seconds(self, method: str, samples: int, hopeless: float = math.inf) -> float:
        """The median after a warm-up. One that takes longer than `hopeless` is sampled only once."""
        once = max(self.trial.seconds(method, 1), 1e-9)
        if once > hopeless:
            return once
        in_a_row = min(math.ceil(_LEAST_SAMPLE_SECONDS / once), 100)
        return max(statistics.median(self.trial.seconds(method, in_a_row) for _ in range(samples)), 1e-9)

    def numpy_seconds(self) -> float:
        times: list[float] = []
        while len(times) < 7 and sum(times) < 1:
            start = time.perf_counter()
            self.a @ self.b
            times.append(time.perf_counter() - start)
        return statistics.median(times)
