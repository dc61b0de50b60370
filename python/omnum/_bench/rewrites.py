"""The fused programs as a user would rewrite them for numexpr, and as loops for Numba."""

import math
from collections.abc import Callable
from typing import Any

import numpy

Rewrites = dict[str, Callable[..., Any]]


def for_numexpr(numexpr: Any) -> Rewrites:
    def evaluate(text: str, out: Any = None, **names: Any) -> Any:
        return numexpr.evaluate(text, names, out=out)

    def jacobi(u: Any) -> Any:
        for _ in range(8):
            u[1:-1, 1:-1] = evaluate(
                "0.25 * (s + n + e + w)", s=u[2:, 1:-1], n=u[:-2, 1:-1], e=u[1:-1, 2:], w=u[1:-1, :-2]
            )
        return u

    def kernel_density(grid: Any, samples: Any) -> Any:
        return evaluate("exp(-0.5 * ((g - s) / 0.05) ** 2)", g=grid[:, None], s=samples).mean(axis=1)

    def log_sum_exp(x: Any) -> Any:
        top = x.max(axis=1, keepdims=True)
        total = evaluate("exp(x - top)", x=x, top=top).sum(axis=1, keepdims=True)
        return evaluate("x - shift", x=x, shift=top + numpy.log(total))

    def standardise(x: Any) -> Any:
        z = evaluate("(x - mean) / spread", x=x, mean=x.mean(axis=0), spread=x.std(axis=0))
        return evaluate("where(z > 1.5, 1.5, where(z < -1.5, -1.5, z))", z, z=z)

    def wave_packet(x: Any) -> Any:
        return evaluate("exp(-x * x / 2) * sin(40 * x)", x=x)

    return {each.__name__: each for each in (wave_packet, jacobi, kernel_density, log_sum_exp, standardise)}


def for_numba(numba: Any) -> Rewrites:
    shared = numba.prange

    def wave_packet(x: Any) -> Any:
        out = numpy.empty_like(x)
        for i in shared(len(x)):
            out[i] = math.exp(-x[i] * x[i] / 2) * math.sin(40 * x[i])
        return out

    def jacobi(u: Any) -> Any:
        new = u.copy()
        for _ in range(8):
            for i in shared(1, u.shape[0] - 1):
                for j in range(1, u.shape[1] - 1):
                    new[i, j] = 0.25 * (u[i + 1, j] + u[i - 1, j] + u[i, j + 1] + u[i, j - 1])
            u, new = new, u
        return u

    def mandelbrot(across: Any, down: Any) -> Any:
        steps = numpy.zeros((len(down), len(across)), numpy.int32)
        for i in shared(len(down)):
            for j in range(len(across)):
                x, y, count = 0.0, 0.0, 0
                while count < 20 and x * x + y * y < 4:
                    x, y = x * x - y * y + (3 * across[j] - 2), 2 * x * y + (2 * down[i] - 1)
                    count += 1
                steps[i, j] = count
        return steps

    def kernel_density(grid: Any, samples: Any) -> Any:
        out = numpy.empty_like(grid)
        for i in shared(len(grid)):
            total = 0.0
            for sample in samples:
                total += math.exp(-0.5 * ((grid[i] - sample) / 0.05) ** 2)
            out[i] = total / len(samples)
        return out

    def log_sum_exp(x: Any) -> Any:
        out = numpy.empty_like(x)
        for i in shared(len(x)):
            top, total = x[i].max(), 0.0
            for score in x[i]:
                total += math.exp(score - top)
            shift = top + math.log(total)
            for j in range(x.shape[1]):
                out[i, j] = x[i, j] - shift
        return out

    loops = (wave_packet, jacobi, mandelbrot, kernel_density, log_sum_exp)
    return {each.__name__: numba.njit(each, parallel=True, error_model="numpy") for each in loops}
