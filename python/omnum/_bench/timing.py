"""What the parts of `omnum bench` share."""

import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy

# The figures of one comparison. It has "correct", and in place of its figures it may have a "failure".
Row = dict[str, Any]
# With their names. A part's `compare` yields each when it is measured, and its `table` the line for it at
# once.
Rows = Iterator[tuple[str, Row]]


class Orders(NamedTuple):
    runs: int
    limit: float  # seconds, for each measurement that has a process of its own
    is_small: bool = False  # A GPU then gets the operands of a CPU.


def parts_of(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


def difference(results: Sequence[Any], references: Sequence[Any]) -> float:
    """The largest, relative to the reference's largest element. Infinite unless both are floats."""
    worst = 0.0
    for got, want in zip(results, references, strict=True):
        if (got.shape, got.dtype) != (want.shape, want.dtype):
            return float("inf")
        if (got == want).all():
            continue
        error = float(abs(got - want).max() / abs(want).max()) if want.dtype.kind in "fc" else float("inf")
        worst = max(worst, error if error == error else float("inf"))
    return worst


def time_in_place(
    run: Callable[..., Any], inputs: Callable[[], list[Any]], wait: Callable[[Any], Any], runs: int
) -> tuple[float, tuple[Any, ...]]:
    """The median seconds after a first run, and the last results. Data starts and ends on its device."""
    seconds = []
    for _ in range(runs + 1):
        arrays = inputs()
        wait(arrays)
        start = time.perf_counter()
        results = parts_of(run(*arrays))
        wait(results)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:]), results


def random_inputs(shapes: Sequence[tuple[int, ...]], dtype: str, seed: int = 0) -> list[Any]:
    rng = numpy.random.default_rng(seed)
    return [rng.random(shape, numpy.dtype(dtype)) for shape in shapes]


def verdict(row: Row) -> str:
    if "failure" in row:
        return f"  FAILED: {row['failure']}"
    return "  ok" if row["correct"] else "  WRONG"
