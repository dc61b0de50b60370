"""The programs of `omnum bench`: ordinary NumPy code, which takes the array module first."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Run = Callable[..., Any]


@dataclass(frozen=True)
class Program:
    run: Run
    group: str
    dtype: str
    shapes: tuple[tuple[int, ...], ...]  # of its inputs, which are uniform from 0 to 1
    tolerance: float  # on the largest difference from NumPy's result, over that result's largest element


PROGRAMS: dict[str, Program] = {}


def program(group: str, dtype: str, *shapes: tuple[int, ...], tolerance: float = 0) -> Callable[[Run], Run]:
    def register(run: Run) -> Run:
        PROGRAMS[run.__name__] = Program(run, group, dtype, shapes, tolerance)
        return run

    return register


@program("fused", "float64", (6_000_000,), tolerance=1e-14)
def wave_packet(np: Any, x: Any) -> Any:
    return np.exp(-x * x / 2) * np.sin(40 * x)


@program("fused", "float64", (2000, 2000))
def jacobi(np: Any, u: Any) -> Any:
    for _ in range(8):
        u[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
    return u


@program("fused", "float32", (1500, 1500), (1500, 1500))
def gray_scott(np: Any, u: Any, v: Any) -> Any:
    def laplacian(z: Any) -> Any:
        return np.roll(z, 1, 0) + np.roll(z, -1, 0) + np.roll(z, 1, 1) + np.roll(z, -1, 1) - 4 * z

    for _ in range(6):
        reaction = u * v * v
        u, v = (
            u + 0.16 * laplacian(u) - reaction + 0.035 * (1 - u),
            v + 0.08 * laplacian(v) + reaction - 0.095 * v,
        )
    return u, v


@program("fused", "float64", (1000,), (1000,))
def mandelbrot(np: Any, across: Any, down: Any) -> Any:
    cx, cy = 3 * across[None, :] - 2, 2 * down[:, None] - 1
    x, y, steps = np.zeros((1000, 1000)), np.zeros((1000, 1000)), np.zeros((1000, 1000), "int32")
    for _ in range(20):
        inside = x * x + y * y < 4
        x, y = np.where(inside, x * x - y * y + cx, x), np.where(inside, 2 * x * y + cy, y)
        steps += inside
    return steps


@program("fused", "float32", (4_000_000,), (4_000_000,), tolerance=1e-6)
def adam(np: Any, weights: Any, target: Any) -> Any:
    mean, square = np.zeros_like(weights), np.zeros_like(weights)
    for step in range(1, 6):
        gradient = weights - target
        mean = 0.9 * mean + 0.1 * gradient
        square = 0.999 * square + 0.001 * gradient**2
        weights -= 0.01 * (mean / (1 - 0.9**step)) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
    return weights


@program("fused", "float64", (2000,), (6000,), tolerance=1e-13)
def kernel_density(np: Any, grid: Any, samples: Any) -> Any:
    return np.exp(-0.5 * ((grid[:, None] - samples) / 0.05) ** 2).mean(axis=1)


@program("fused", "float32", (12_000, 1000), tolerance=1e-6)
def log_sum_exp(np: Any, scores: Any) -> Any:
    top = scores.max(axis=1, keepdims=True)
    return scores - top - np.log(np.exp(scores - top).sum(axis=1, keepdims=True))


@program("fused", "float64", (100_000, 80), tolerance=1e-12)
def standardise(np: Any, table: Any) -> Any:
    return np.clip((table - table.mean(axis=0)) / table.std(axis=0), -1.5, 1.5)


@program("single", "float64", (8_000_000,), tolerance=1e-15)
def cosine(np: Any, x: Any) -> Any:
    return np.cos(x)


@program("single", "float64", (3000, 3000))
def add_transpose(np: Any, a: Any) -> Any:
    return a + a.T


@program("single", "float32", (4_000_000, 4))
def row_maximum(np: Any, a: Any) -> Any:
    return a.max(axis=1)


@program("single", "float64", (1200, 1200), tolerance=1e-14)
def matrix_product(np: Any, a: Any) -> Any:
    return a @ a


@program("irregular", "float64", (2_000_000,), (2_000_000,), tolerance=1e-12)
def particle_in_cell(np: Any, position: Any, speed: Any) -> Any:
    for _ in range(3):
        cell = (position * 4096).astype(np.int64) % 4096
        field = np.cumsum(np.bincount(cell, minlength=4096) - len(cell) // 4096) * 1e-6
        speed = speed + field[cell]
        position = position + 0.01 * speed
    return position


@program("irregular", "float64", (2_000_000,))
def resample(np: Any, values: Any) -> Any:
    kept = np.sort(values[values > 0.5])
    return np.searchsorted(kept, np.random.default_rng(0).uniform(0.5, 1, len(values)))


@program("irregular", "float64", (2048, 1024), tolerance=1e-13)
def spectrum(np: Any, signals: Any) -> Any:
    return np.sort(np.abs(np.fft.rfft(signals - 0.5)), axis=1)


@program("irregular", "float64", (20_000, 60), (20_000,), tolerance=1e-10)
def least_squares(np: Any, features: Any, targets: Any) -> Any:
    scaled = (features - features.mean(axis=0)) / features.std(axis=0)
    return targets - scaled @ np.linalg.lstsq(scaled, targets, rcond=None)[0]


@program("fallback", "float64", (20_000, 60), tolerance=1e-10)
def principal_values(np: Any, features: Any) -> Any:
    return np.linalg.svdvals((features - features.mean(axis=0)) / features.std(axis=0))


@program("small", "float64", (3,), (3,), tolerance=1e-9)
def orbit(np: Any, position: Any, velocity: Any) -> Any:
    position += 2
    for _ in range(4000):
        velocity -= 0.001 * position / np.sum(position**2) ** 1.5
        position += 0.001 * velocity
    return position


@program("small", "float64", (20_000,), (20_000,))
def tridiagonal_sweep(np: Any, below: Any, values: Any) -> Any:
    for i in range(1, len(values)):
        values[i] -= below[i] * values[i - 1]
    return values
