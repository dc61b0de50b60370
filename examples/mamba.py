"""Mamba's selective scan (Gu and Dao, 2023) learns a running mean. The gradients are written by hand."""

from collections.abc import Iterator
from typing import Any

import omnum as np
from omnum.gpu import DeviceRNG

LENGTH, WIDTH, STATES = 16, 32, 8
Weights = dict[str, Any]


def initial_weights(rng: DeviceRNG, dtype: str = "float32") -> Weights:
    shapes = {"step": (WIDTH, WIDTH), "b": (WIDTH, STATES), "c": (WIDTH, STATES), "rate": (WIDTH, STATES)}
    return {name: rng.standard_normal(shape, dtype) * 0.1 for name, shape in shapes.items()}


def make_batch(rng: DeviceRNG, batch: int) -> tuple[Any, Any]:
    """The axes are time, batch and channel."""
    x = rng.random((LENGTH, batch, WIDTH), np.float32)
    return x, np.cumsum(x, axis=0) / np.arange(1, LENGTH + 1, dtype=np.float32)[:, None, None]


def scan(decays: Any, pushes: Any) -> Any:
    """h[t] = decays[t] * h[t - 1] + pushes[t]"""
    h = pushes.copy()
    for t in range(1, LENGTH):
        h[t] += decays[t] * h[t - 1]
    return h


def loss_and_gradients(w: Weights, x: Any, targets: Any) -> tuple[float, Weights]:
    # The step, and the ways into and out of the state, depend on the input: that is the selection.
    step = np.logaddexp(0, x @ w["step"])
    b, c, rate = x @ w["b"], x @ w["c"], -np.exp(w["rate"])
    decays = np.exp(step[..., None] * rate)
    h = scan(decays, (step * x)[..., None] * b[:, :, None])
    error = np.einsum("tbds,tbs->tbd", h, c) - targets

    # The gradient of a scan is a scan backwards in time.
    d_y = 2 * error / error.size
    d_h = scan(np.roll(decays, -1, axis=0)[::-1], (d_y[..., None] * c[:, :, None])[::-1])[::-1]
    d_exponent = d_h * decays * np.pad(h[:-1], [(1, 0), (0, 0), (0, 0), (0, 0)])
    d_step = (d_exponent * rate).sum(-1) + np.einsum("tbds,tbs->tbd", d_h, b) * x
    d_projected = {
        "step": d_step * -np.expm1(-step),
        "b": np.einsum("tbds,tbd->tbs", d_h, step * x),
        "c": np.einsum("tbds,tbd->tbs", h, d_y),
    }
    g = {name: np.tensordot(x, d, ([0, 1], [0, 1])) for name, d in d_projected.items()}
    g["rate"] = np.einsum("tbds,tbd->ds", d_exponent, step) * rate
    return float((error * error).mean()), g


def simulate(batch: int = 256, steps: int = 100) -> Iterator[float]:
    """Yields the loss of each training step."""
    rng = DeviceRNG(seed=4)
    weights = initial_weights(rng)
    for _ in range(steps):
        loss, gradients = loss_and_gradients(weights, *make_batch(rng, batch))
        for name, gradient in gradients.items():
            weights[name] -= 0.05 * gradient
        yield loss


if __name__ == "__main__":
    for step, loss in enumerate(simulate()):
        if step % 10 == 0:
            print(f"step {step:3}: loss {loss:.5f}")
