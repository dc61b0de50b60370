"""The part of `omnum bench` that holds copies, sums and stencils against what the host's memory can do."""

import concurrent.futures
from collections.abc import Callable, Iterator
from typing import Any

import numpy

import omnum
from omnum import _native
from omnum._bench.libraries import NUMPY, OMNUM
from omnum._bench.timing import Orders, Rows, difference, random_inputs, time_in_place, verdict

SHAPE = (8192, 4096)

# The work, and how many arrays' worth it must read and write.
_WORK: dict[str, tuple[Any, int]] = {
    "copy": (lambda np, a: a.copy(), 2),
    "sum": (lambda np, a: a.sum(keepdims=True), 1),
    "stencil": (lambda np, a: a[2:, 1:-1] + a[:-2, 1:-1] + a[1:-1, 2:] + a[1:-1, :-2] - 4 * a[1:-1, 1:-1], 2),
}


def _on_all_cores(work: Callable[..., Any], arrays: list[Any], runs: int) -> float:
    threads = _native.engine()["threads"]
    parts = [numpy.array_split(array, threads) for array in arrays]
    with concurrent.futures.ThreadPoolExecutor(threads) as pool:
        return time_in_place(lambda: list(pool.map(work, *parts)), list, NUMPY.wait, runs)[0]


def compare(device: str, orders: Orders) -> Rows:
    (host,), runs = random_inputs([SHAPE], "float64"), orders.runs
    # The C library's copy into pages that are mapped already, and NumPy's quickest pass that only reads.
    limits = {
        2: _on_all_cores(numpy.copyto, [host.copy(), host], runs),
        1: _on_all_cores(numpy.max, [host.view("uint8")], runs),
    }
    for name, (work, moved) in _WORK.items():
        with omnum.use(device):
            seconds, results = OMNUM.time(work, [host], runs)
        row = {
            "gb_per_s": moved * host.nbytes / seconds / 1e9,
            "machine_gb_per_s": moved * host.nbytes / limits[moved] / 1e9,
            "share": limits[moved] / seconds,
            "correct": difference([*map(numpy.asarray, results)], [work(numpy, host)]) <= 1e-13,
        }
        yield name, row


def table(title: str, rows: Rows) -> Iterator[str]:
    yield f"Bandwidth on {title}"
    yield f"{'':10}{'GB/s':>8}{'host':>8}{'share':>8}  result"
    for name, row in rows:
        yield f"{name:10}" + "{gb_per_s:8.1f}{machine_gb_per_s:8.1f}{share:8.0%}".format(**row) + verdict(row)
