"""One Transformer block learns to name the token before each token. The gradients are written by hand."""

from collections.abc import Iterator
from typing import Any

import omnum as np
from omnum.gpu import DeviceRNG

TOKENS, LENGTH, HEADS, WIDTH = 32, 16, 4, 64
IS_FUTURE = np.arange(LENGTH)[:, None] < np.arange(LENGTH)
VOCABULARY = np.arange(TOKENS)
Weights = dict[str, Any]


def initial_weights(rng: DeviceRNG, dtype: str = "float32") -> Weights:
    shapes = {
        "token": (TOKENS, WIDTH),
        "place": (LENGTH, WIDTH),
        "qkv": (WIDTH, 3 * WIDTH),
        "up": (WIDTH, 2 * WIDTH),
        "down": (2 * WIDTH, WIDTH),
        "out": (WIDTH, TOKENS),
    }
    return {name: rng.standard_normal(shape, dtype) * shape[0] ** -0.5 for name, shape in shapes.items()}


def make_batch(rng: DeviceRNG, batch: int) -> tuple[Any, Any]:
    tokens = rng.integers(TOKENS, size=(batch, LENGTH))
    return tokens, np.pad(tokens[:, :-1], ((0, 0), (1, 0)))


def softmax(x: Any) -> Any:
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def normalise(x: Any) -> tuple[Any, Any]:
    scale = 1 / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6)
    return x * scale, scale


def normalise_back(d: Any, y: Any, scale: Any) -> Any:
    return scale * (d - y * (d * y).mean(-1, keepdims=True))


def loss_and_gradients(w: Weights, tokens: Any, targets: Any) -> tuple[float, Weights]:
    x = w["token"][tokens] + w["place"]
    n1, scale1 = normalise(x)
    q, k, v = (n1 @ w["qkv"]).reshape(-1, LENGTH, 3, HEADS, WIDTH // HEADS).transpose(2, 0, 3, 1, 4)
    sharpness = (WIDTH // HEADS) ** -0.5
    attention = softmax(np.where(IS_FUTURE, -np.inf, q @ k.mT * sharpness))
    x = x + (attention @ v).swapaxes(1, 2).reshape(x.shape)
    n2, scale2 = normalise(x)
    hidden = np.maximum(n2 @ w["up"], 0)
    x = x + hidden @ w["down"]
    p = softmax(x @ w["out"])
    loss = -np.log(np.take_along_axis(p, targets[..., None], -1)).mean()

    def summed(a: Any, b: Any) -> Any:
        return np.einsum("bti,btj->ij", a, b)

    d_logits = (p - (targets[..., None] == VOCABULARY)) / tokens.size
    d_x = d_logits @ w["out"].T
    d_hidden = d_x @ w["down"].T * (hidden > 0)
    g = {"out": summed(x, d_logits), "down": summed(hidden, d_x), "up": summed(n2, d_hidden)}
    d_x = d_x + normalise_back(d_hidden @ w["up"].T, n2, scale2)
    d_mixed = d_x.reshape(-1, LENGTH, HEADS, WIDTH // HEADS).swapaxes(1, 2)
    d_attention = d_mixed @ v.mT
    d_scores = attention * (d_attention - (d_attention * attention).sum(-1, keepdims=True)) * sharpness
    d_qkv = np.stack([d_scores @ k, d_scores.mT @ q, attention.mT @ d_mixed])
    d_qkv = d_qkv.transpose(1, 3, 0, 2, 4).reshape(-1, LENGTH, 3 * WIDTH)
    d_x = d_x + normalise_back(d_qkv @ w["qkv"].T, n1, scale1)
    g |= {"qkv": summed(n1, d_qkv), "place": d_x.sum(0), "token": np.zeros_like(w["token"])}
    np.add.at(g["token"], tokens, d_x)
    return float(loss), g


def simulate(batch: int = 256, steps: int = 300) -> Iterator[float]:
    """Yields the loss of each training step."""
    rng = DeviceRNG(seed=3)
    weights = initial_weights(rng)
    for _ in range(steps):
        loss, gradients = loss_and_gradients(weights, *make_batch(rng, batch))
        for name, gradient in gradients.items():
            weights[name] -= 0.3 * gradient
        yield loss


if __name__ == "__main__":
    for step, loss in enumerate(simulate()):
        if step % 20 == 0:
            print(f"step {step:3}: loss {loss:.4f}")
