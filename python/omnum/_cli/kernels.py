"""The part of `omnum bench` that compares kernels on an OpenCL device: ours, and some written by hand."""

import os
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy

import omnum
from omnum import _native

SIDE = 4096
STEPS = 20

_HEAD = """#pragma OPENCL FP_CONTRACT OFF
__kernel void omnum_kernel(__global {0}* out, __global const {0}* in, int n)"""
_COPY = " { out[get_global_id(0)] = in[get_global_id(0)]; }"
_DIFFUSION = """ {
  const int x = get_global_id(0), y = get_global_id(1), i = y * n + x;
  if (x == 0 || y == 0 || x == n - 1 || y == n - 1) return;
  out[i] = in[i] + 0.1f * (in[i + n] + in[i - n] + in[i + 1] + in[i - 1] - 4 * in[i]);
}"""

# Gives the seconds that STEPS steps take, and their result.
Timed = Callable[[], tuple[float, Any]]


def devices(named: bool) -> list[str]:
    """The OpenCL devices that programs would run on; or all of them, if this part is asked for by name."""
    chosen = os.environ.get("OMNUM_DEVICE", "")
    found = {
        name: facts
        for name, facts in _native.devices(True).items()
        if name.startswith("opencl") and not facts["problem"]
    }
    if named and not found:
        _native.device_handle("opencl")  # Raises, saying what to install.
    return [name for name, facts in found.items() if named or facts["is_gpu"] or name == chosen]


def _by_hand(device: str, start: Any, element: str, body: str, items: list[int]) -> Timed:
    def run() -> tuple[float, Any]:
        data = bytearray(start)
        seconds = _native.time_kernel(device, _HEAD.format(element) + body, items, SIDE, STEPS, data)
        return seconds, numpy.frombuffer(data, start.dtype).reshape(start.shape)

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


def compare(device: str, runs: int) -> dict[str, dict[str, Any]]:
    start = numpy.random.default_rng(0).random((SIDE, SIDE), "float32")
    scalar = _by_hand(device, start, "float", _COPY, [SIDE * SIDE])
    vector = _by_hand(device, start, "float4", _COPY, [SIDE * SIDE // 4])
    stencil = _by_hand(device, start, "float", _DIFFUSION, [SIDE, SIDE])
    return {
        "copy: omnum / float4 by hand": _race(_as_arrays(device, start, lambda u: u.copy()), vector, runs),
        "diffusion: omnum / by hand": _race(_as_arrays(device, start, _diffuse), stencil, runs),
        "copy by hand: float4 / scalar": _race(vector, scalar, runs),
        "log, exp, sin: native / exact": _race(
            _as_arrays(device, start, _functions, True), _as_arrays(device, start, _functions), runs, 1e-3
        ),
    }


def table(title: str, rows: dict[str, dict[str, Any]]) -> str:
    lines = [
        f"Kernels on {title}: one step on {SIDE} x {SIDE} float32",
        f"{'':32}{'first ms':>9}{'second ms':>10}{'speed':>9}  result",
    ]
    for name, row in rows.items():
        lines.append(
            f"{name:32}"
            + "{first_ms:9.2f}{second_ms:10.2f}{speed:8.2f}x".format(**row)
            + ("  ok" if row["correct"] else "  WRONG")
        )
    return "\n".join(lines)
