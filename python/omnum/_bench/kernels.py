"""The part of `omnum bench` that compares kernels on a GPU: ours, and some written by hand."""

import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy

import omnum
from omnum import _native
from omnum._bench.timing import Orders, Rows, verdict
from omnum.tensor import Tensor

# On a GPU that is 256 MiB of float32, several times the largest cache.
SIDE, SIDE_ELSEWHERE = 8192, 2048
STEPS = 20

_HEAD = "kernel void step(global {0}* restrict out, global const {0}* restrict in, int n)"
_COPY = " { out[get_global_id(0)] = in[get_global_id(0)]; }"
_DIFFUSION = """ {
  const int x = get_global_id(0), y = get_global_id(1), i = y * n + x;
  if (x == 0 || y == 0 || x == n - 1 || y == n - 1) return;
  out[i] = in[i] + 0.1f * (in[i + n] + in[i - n] + in[i + 1] + in[i - 1] - 4 * in[i]);
}"""

# Gives the seconds that STEPS steps take, and their result.
Timed = Callable[[], tuple[float, Any]]


def _by_hand(device: str, start: Any, element: str, body: str, items: tuple[int, int]) -> Timed:
    kernel = omnum.Kernel(_HEAD.format(element) + body)

    def run() -> tuple[float, Any]:
        u, spare = (Tensor(start, device=device) for _ in range(2))
        omnum.synchronize()
        begin = time.perf_counter()
        for _ in range(STEPS):
            kernel(spare, u, len(start), grid=items)
            u, spare = spare, u
        omnum.synchronize()
        return time.perf_counter() - begin, u.numpy()

    return run


def _as_arrays(device: str, start: Any, step: Callable[[Any], Any], fast: bool = False) -> Timed:
    def run() -> tuple[float, Any]:
        with omnum.use(device), omnum.fast_math(fast):
            u = omnum.array(start)
            omnum.synchronize()
            begin = time.perf_counter()
            for _ in range(STEPS):
                u = step(u)
                # Else the steps would fuse, and twenty copies be one.
                _native.submit()
            omnum.synchronize()
            return time.perf_counter() - begin, numpy.asarray(u)

    return run


def _diffuse(u: Any) -> Any:
    u[1:-1, 1:-1] += 0.1 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1])
    return u


def _functions(x: Any) -> Any:
    return omnum.log(1 + omnum.exp(-omnum.sin(x)))


def _race(first: Timed, second: Timed, runs: int, tolerance: float = 0) -> dict[str, Any]:
    correct = bool(abs(first()[1] - second()[1]).max() <= tolerance)
    times = [(first()[0], second()[0]) for _ in range(runs)]
    ours, theirs = (statistics.median(each) / STEPS for each in zip(*times, strict=True))
    return {"first_ms": 1e3 * ours, "second_ms": 1e3 * theirs, "speed": theirs / ours, "correct": correct}


def copy_bandwidth(device: str, side: int, runs: int) -> float:
    """The bytes that a copy by hand reads and writes in a second."""
    start = numpy.ones((side, side), "float32")
    copy = _by_hand(device, start, "float4", _COPY, (start.size // 4, 1))
    return 2 * STEPS * start.nbytes / statistics.median([copy()[0] for _ in range(runs + 1)][1:])


def compare(device: str, orders: Orders) -> Rows:
    side = SIDE if _native.devices(True)[device]["is_gpu"] else SIDE_ELSEWHERE
    start, runs = numpy.random.default_rng(0).random((side, side), "float32"), orders.runs
    scalar = _by_hand(device, start, "float", _COPY, (side * side, 1))
    vector = _by_hand(device, start, "float4", _COPY, (side * side // 4, 1))
    stencil = _by_hand(device, start, "float", _DIFFUSION, (side, side))
    native, exact = (_as_arrays(device, start, _functions, fast) for fast in (True, False))
    yield "copy: omnum / float4 by hand", _race(_as_arrays(device, start, lambda u: u.copy()), vector, runs)
    yield "diffusion: omnum / by hand", _race(_as_arrays(device, start, _diffuse), stencil, runs)
    yield "copy by hand: float4 / scalar", _race(vector, scalar, runs)
    yield "log, exp, sin: native / exact", _race(native, exact, runs, 1e-3)


def table(title: str, rows: Rows) -> Iterator[str]:
    yield f"Kernels on {title}: one step on a float32 square"
    yield f"{'':32}{'first ms':>9}{'second ms':>10}{'speed':>9}  result"
    for name, row in rows:
        yield f"{name:32}" + "{first_ms:9.3f}{second_ms:10.3f}{speed:8.2f}x".format(**row) + verdict(row)
