"""Heat spreads from a ring in a plate with insulated edges. Draws the end state in diffusion.ppm."""

from collections.abc import Iterator
from pathlib import Path

import omnum as np


def simulate(side: int = 1000, steps: int = 2000, picture: str = "diffusion.ppm") -> Iterator[float]:
    """Yields the highest temperature after every tenth step."""
    x, y = np.meshgrid(np.linspace(-1, 1, side), np.linspace(-1, 1, side))
    u = (abs(np.hypot(x - 0.2, y) - 0.5) < 0.05).astype(np.float32)
    for step in range(1, steps + 1):
        p = np.pad(u, 1, mode="edge")
        u = u + 0.2 * (p[2:, 1:-1] + p[:-2, 1:-1] + p[1:-1, 2:] + p[1:-1, :-2] - 4 * u)
        if step % 10 == 0:
            yield float(u.max())

    # From black through red and yellow to white.
    colours = np.clip(3 * (u / u.max())[..., None] - np.arange(3), 0, 1)
    Path(picture).write_bytes(f"P6 {side} {side} 255\n".encode() + (255 * colours).astype(np.uint8).tobytes())


if __name__ == "__main__":
    print(f"The peak fell to {min(simulate()):.3f}. The picture is diffusion.ppm.")
