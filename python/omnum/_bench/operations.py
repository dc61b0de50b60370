"""The part of `omnum bench` that times single operations on a device, beside CuPy if that is installed."""

import functools
import importlib.util
import math
from collections.abc import Iterator
from typing import Any

import numpy

from omnum import _native
from omnum._bench import libraries, peers
from omnum._bench.libraries import Library, Sample
from omnum._bench.timing import Orders, Row, Rows, verdict
from omnum._bench.worker import Failure, Worker

# Elements of each operand. On a GPU that is 256 MiB of float32, several times the largest cache.
SIZE, SIZE_ELSEWHERE = 1 << 26, 1 << 20
# So many calls to a run: a GPU's launches overlap its work, and its synchronisation does not.
CALLS = 5

# An expression, and the fewest bytes that it must move for each element. `x` and `y` are float32, `d`
# float64, `a` is `x` as a square and `c` as a cube, `u` a square of bytes, `m` a random mask, `i` random
# positions, and `k` random numbers below 4096.
_WORK: dict[str, float] = {
    "x.copy()": 8,
    "x * y + x": 12,
    "np.exp(d)": 16,
    "x[1:] - x[:-1]": 8,
    "a[2:, 1:-1] + a[:-2, 1:-1] + a[1:-1, 2:] + a[1:-1, :-2]": 8,
    "u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]": 2,
    "sum(np.roll(c, s, axis) for axis in range(3) for s in (1, -1))": 8,
    "a.T.copy()": 8,
    "x.sum(keepdims=True)": 4,
    "a.sum(axis=0)": 4,
    "a.max(axis=1)": 4,
    "x.reshape(-1, 4).sum(axis=1)": 5,
    "x.argmax(keepdims=True)": 4,
    "np.exp(a) / np.exp(a).sum(axis=1, keepdims=True)": 8,
    "(1 + a / 1e4).prod(axis=1)": 4,
    "d.cumsum()": 16,
    "a.cumsum(axis=0)": 8,
    "a.cumsum(axis=1)": 8,
    "x[m]": 7,
    "x[i]": 16,
    "np.bincount(k)": 8,
    "np.bincount(k % 8, d)": 16,
    "np.bincount(i, d)": 24,
    "np.sort(x)": 8,
    "np.sort(d)": 16,
    "x.argsort(kind='stable')": 12,
    "np.sort(x.reshape(-1, 64))": 8,
    "np.sort(a)": 8,
    "a @ a[0]": 4,
    "np.fft.rfft(d.reshape(-1, 1024))": 16,
    "np.fft.ifft2(a)": 12,
    "np.fft.ifft(d.reshape(4, 256, -1), axis=1)": 24,
    "np.linalg.det(d.reshape(-1, 4, 4))": 8.5,
    "np.linalg.inv(d.reshape(-1, 4, 4) + 4 * np.eye(4))": 16,
    "np.linalg.inv(d[: 1 << 20].reshape(1024, -1) + 99 * np.eye(1024))": 0,
}

# These run if SciPy is installed, beside `cupyx.scipy`.
_SCIPY_WORK: dict[str, float] = {
    "special.ndtr(d)": 16,
    "special.erfinv(x)": 8,
    "special.logsumexp(a, axis=1)": 4,
    "ndimage.gaussian_filter(a, 2)": 8,
    "ndimage.convolve(a, a[:3, :3], mode='wrap')": 8,
    "ndimage.median_filter(u, 5)": 2,
    "ndimage.maximum_filter(u, 15)": 2,
    "ndimage.binary_opening(u > 99, iterations=2)": 2,
    "ndimage.zoom(a[::2, ::2], 2, order=1)": 5,
    "signal.fftconvolve(a[:-30, :-30], a[:31, :31])": 8,
    "signal.lfilter(d[:3], 1 / (1 + np.arange(3.0)), d.reshape(1024, -1), 0)": 16,
    "fft.dctn(a)": 8,
}
_SCIPY_MODULES = ("fft", "ndimage", "signal", "special")


def _operands(size: int) -> dict[str, Any]:
    rng, side, edge = numpy.random.default_rng(0), math.isqrt(size), int(size ** (1 / 3))
    d, i = rng.random(size), rng.integers(0, size, size)
    x = d.astype("float32")
    return {
        "x": x,
        "y": x[::-1].copy(),
        "d": d,
        "a": x.reshape(side, side),
        "c": x[: edge**3].reshape(edge, edge, edge),
        "u": i.astype("uint8").reshape(side, side),
        "m": x < 0.5,
        "i": i,
        "k": i & 4095,
    }


@functools.cache
def _scope(library: Library, size: int) -> dict[str, Any]:
    return {"np": library.np} | {name: library.np.array(host) for name, host in _operands(size).items()}


def _modules_for(expression: str, library_name: str) -> dict[str, Any]:
    package = "cupyx.scipy" if library_name == "cupy" else "scipy"
    named = (name for name in _SCIPY_MODULES if expression.startswith(f"{name}."))
    return {name: importlib.import_module(f"{package}.{name}") for name in named}


def _time(
    library_name: str, device: str, on_gpu: bool, size: int, expression: str, runs: int
) -> tuple[float, Sample]:
    with libraries.using(library_name, device, on_gpu) as library:
        code = compile(expression, "<bench>", "eval")
        scope = _scope(library, size) | _modules_for(expression, library_name)
        if library is libraries.NUMPY:  # It only gives the reference.
            return math.nan, library.sample(eval(code, scope))

        def calls(_: Any) -> Any:
            for _ in range(CALLS):
                result = eval(code, scope)
                _native.submit()
            return result

        seconds, (result,) = library.time(calls, [], runs)
        return seconds / CALLS, library.sample(result)


def compare(device: str, orders: Orders) -> Rows:
    on_gpu = _native.devices(True)[device]["is_gpu"]
    size = SIZE if on_gpu and not orders.is_small else SIZE_ELSEWHERE
    work = _WORK | (_SCIPY_WORK if importlib.util.find_spec("scipy") else {})

    def row_for(expression: str) -> Row:
        task = (device, on_gpu, size, expression, orders.runs)
        seconds, result = own.call(_time, "omnum", *task)
        try:
            theirs, reference = installed["cupy"].call(_time, "cupy", *task)
        except (KeyError, Failure):
            theirs, reference = None, _time("numpy", *task)[1]
        # Long float32 sums and products differ by their order.
        tolerance = 1e-4 if result.values.dtype.kind in "fc" else 0
        return {
            "omnum_ms": 1e3 * seconds,
            "gb_per_second": 1e-9 * work[expression] * size / seconds,
            "speed": theirs and theirs / seconds,
            "correct": libraries.difference_of([result], [reference]) <= tolerance,
        }

    with Worker(orders.limit) as own, peers.workers_for(["cupy"], on_gpu, orders.limit) as installed:
        for expression in work:
            try:
                yield expression, row_for(expression)
            except Failure as failure:
                yield expression, {"failure": str(failure), "correct": False}


def table(title: str, rows: Rows) -> Iterator[str]:
    yield f"Operations on {title}, with data on the device. A rate counts only the bytes that must move."
    yield f"{'':74}{'omnum ms':>9}{'GB/s':>7}{'x CuPy':>9}  result"
    for name, row in rows:
        speed = f"{row['speed']:8.2f}x" if row.get("speed") else f"{'-':>9}"
        figures = "" if "failure" in row else f"{row['omnum_ms']:9.3f}{row['gb_per_second']:7.0f}{speed}"
        yield f"{name:74}{figures}{verdict(row)}"
