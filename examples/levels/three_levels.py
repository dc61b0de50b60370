"""A copy and a diffusion step at each level of control, timed on one device: three_levels.py [DEVICE]"""

import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy

import omnum as np
from omnum.tensor import Tensor

# A step reads one square, and gives the next. It may write that into the spare one.
Step = Callable[[Tensor, Tensor], Tensor]

HEADS = {
    "portable": "kernel void step(global T* restrict out, global const T* restrict in, int n)",
    "opencl": "__kernel void step(__global float* restrict out, __global const float* restrict in, int n)",
    "cuda": "__global__ void step(float* __restrict__ out, const float* __restrict__ in, int n)",
}
IDS = {
    "portable": "const int x = get_global_id(0), y = get_global_id(1);",
    "opencl": "const int x = get_global_id(0), y = get_global_id(1);",
    "cuda": "const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;",
}
BODIES = {
    "copy": "out[i] = in[i];",
    "diffusion": """if (x == 0 || y == 0 || x == n - 1 || y == n - 1) return;
        out[i] = in[i] + 0.125f * (in[i + n] + in[i - n] + in[i + 1] + in[i - 1] - 4 * in[i]);""",
}


def diffuse(u: Any) -> Any:
    """The same line serves arrays, where it is one kernel, and tensors, where each operator is one."""
    u[1:-1, 1:-1] += 0.125 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1])
    return u


def as_arrays(step: Callable[[Any], Any]) -> Step:
    def run(u: Tensor, _: Tensor) -> Tensor:
        result = Tensor(step(u.array))
        np.synchronize()  # Else the steps would fuse, and twenty copies be one.
        return result

    return run


def as_tensors(step: Callable[[Tensor], Tensor]) -> Step:
    return lambda u, _: step(u)


def as_kernel(task: str, language: str) -> Step:
    spelling = "cuda" if language == "hip" else language
    source = f"{HEADS[spelling]} {{ {IDS[spelling]} const int i = y * n + x; {BODIES[task]} }}"
    kernel = np.Kernel(source, language=language)

    def run(u: Tensor, spare: Tensor) -> Tensor:
        kernel(spare, u, len(u), grid=u.shape, group=(min(len(u), 256), 1))
        return spare

    return run


def compare(
    device: str = "gpu", side: int = 4096, steps: int = 20, rounds: int = 9
) -> dict[str, dict[str, float]]:
    """The median seconds of a step, by task and level. `side` is a power of two."""
    start = numpy.random.default_rng(0).random((side, side), "float32")
    on_device = Tensor(start, device=device)
    native = on_device.device.partition(":")[0]
    results = {}
    tasks: dict[str, Callable[[Any], Any]] = {"copy": lambda u: u.copy(), "diffusion": diffuse}
    for task, step in tasks.items():
        levels: dict[str, Step] = {
            "arrays": as_arrays(step),
            "tensors": as_tensors(step),
            "portable kernel": as_kernel(task, "portable"),
            "native kernel": as_kernel(task, native),
        }
        answer = start.copy()
        for _ in range(steps):
            answer = step(answer)
        times: dict[str, list[float]] = {level: [] for level in levels}
        # By turns, so that a slow moment hits all alike. The first round compiles.
        for level in list(levels) * (rounds + 1):
            u, spare = on_device.copy(), on_device.copy().synchronize()
            begin = time.perf_counter()
            for _ in range(steps):
                following = levels[level](u, spare)
                u, spare = following, u if following is spare else spare
            np.synchronize()
            times[level].append((time.perf_counter() - begin) / steps)
            numpy.testing.assert_allclose(u.numpy(), answer, atol=1e-5, err_msg=level)
        results[task] = {level: statistics.median(seconds[1:]) for level, seconds in times.items()}
    return results


if __name__ == "__main__":
    for name, seconds in compare(sys.argv[1] if len(sys.argv) > 1 else "gpu").items():
        for how, each in seconds.items():
            print(f"{name:10} {how:16} {each * 1e3:7.2f} ms {each / seconds['native kernel']:5.2f} of native")
