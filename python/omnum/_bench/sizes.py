"""The part of `omnum bench` that times elementwise work, reductions and products by size."""

from collections.abc import Iterator
from typing import Any

import numpy

import omnum
from omnum import _native
from omnum._bench import kernels
from omnum._bench.libraries import NUMPY, OMNUM
from omnum._bench.timing import Orders, Rows, difference, random_inputs, time_in_place, verdict

SIDES = (32, 128, 512, 2048, 8192)
LARGEST_PRODUCT = 4096
# So many calls to a run: a GPU's launches overlap its work, and its synchronisation does not.
CALLS = 10
# After a call of so many seconds, no larger size is tried.
LONGEST_CALL = 0.02
# On float32 squares: the work, its operands, and the bytes that it must move for each element.
_WORK: dict[str, tuple[Any, int, int]] = {
    "a * b + c": (lambda np, a, b, c: a * b + c, 3, 16),
    "exp(a)": (lambda np, a: np.exp(a), 1, 8),
    "sum": (lambda np, a: a.sum(keepdims=True), 1, 4),
    "column maxima": (lambda np, a: a.max(axis=0), 1, 4),
    "a @ b": (lambda np, a, b: a @ b, 2, 0),
}


def _repeated(work: Any) -> Any:
    def run(np: Any, *arrays: Any) -> Any:
        for _ in range(CALLS):
            result = work(np, *arrays)
            _native.submit()
        return result

    return run


def _copy_bandwidth(device: str, runs: int) -> float:
    if device != "cpu":
        return kernels.copy_bandwidth(device, SIDES[-1], runs)
    source = omnum.array(numpy.ones((SIDES[-1], SIDES[-1]), "float32"))
    copy = _repeated(lambda np, a: a.copy())
    seconds, _ = time_in_place(copy, lambda: [omnum, source], OMNUM.wait, runs)
    return 2 * CALLS * int(source.nbytes) / seconds


def compare(device: str, orders: Orders) -> Rows:
    runs = orders.runs
    with omnum.use(device):
        bandwidth = _copy_bandwidth(device, runs)
        for name, (work, operands, moved) in _WORK.items():
            for side in SIDES if moved else [min(side, LARGEST_PRODUCT) for side in SIDES]:
                hosts = random_inputs([(side, side)] * operands, "float32")
                theirs, references = NUMPY.time(work, hosts, runs)
                ours, results = OMNUM.time(_repeated(work), hosts, runs)
                ours /= CALLS
                row = {
                    "numpy_ms": 1e3 * theirs,
                    "omnum_ms": 1e3 * ours,
                    "speedup": theirs / ours,
                    "share_of_copy": moved * side**2 / ours / bandwidth if moved else None,
                    "gflops": None if moved else 2e-9 * side**3 / ours,
                    "correct": difference([*map(numpy.asarray, results)], references) <= 1e-5,
                }
                yield f"{name}, {side} x {side}", row
                if ours > LONGEST_CALL:
                    break


def table(title: str, rows: Rows) -> Iterator[str]:
    yield f"Sizes on {title}: float32, with data on the device"
    yield f"{'':28}{'NumPy ms':>10}{'omnum ms':>10}{'speed-up':>10}{'rate':>24}  result"
    for name, row in rows:
        rate = f"{row['gflops']:.0f} GFLOP/s" if row["gflops"] else f"{row['share_of_copy']:.0%} of a copy's"
        figures = "{numpy_ms:10.3f}{omnum_ms:10.3f}{speedup:9.2f}x".format(**row)
        yield f"{name:28}{figures}{rate:>24}{verdict(row)}"
