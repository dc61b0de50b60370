"""Two shear layers roll up into vortices, by a spectral method. Draws them in vortices.ppm."""

from collections.abc import Iterator
from pathlib import Path

import omnum as np


def simulate(side: int = 384, steps: int = 1800, picture: str = "vortices.ppm") -> Iterator[float]:
    """Yields the mean square of the vorticity after every tenth step. Viscosity can only lower it."""
    dt, viscosity = 1.5 / side, 0.1 / side
    x = np.arange(side) * (2 * np.pi / side)
    y = x[:, None]
    layers = np.exp(-40 * (y - np.pi / 2) ** 2) - np.exp(-40 * (y - 3 * np.pi / 2) ** 2)
    spectrum = np.fft.rfft2(6 * layers * (1 + 0.1 * np.cos(2 * x) + 0.05 * np.sin(x)))

    kx, ky = np.fft.rfftfreq(side, 1 / side), np.fft.fftfreq(side, 1 / side)[:, None]
    squares = kx**2 + ky**2
    inverse = 1 / np.maximum(squares, 1)
    # A product of two waves below a third of the grid's limit can't be mistaken for another such wave.
    is_resolved = squares < (side / 3) ** 2
    damping = np.exp(-viscosity * dt * squares)

    # They give the velocity and the gradient from the vorticity.
    operators = [1j * k for k in (ky * inverse, -kx * inverse, kx, ky)]

    def advected(w: np.ndarray) -> np.ndarray:
        u, v, w_x, w_y = (np.fft.irfft2(each * w) for each in operators)
        result: np.ndarray = np.fft.rfft2(u * w_x + v * w_y) * (-dt * is_resolved)
        return result

    for step in range(1, steps + 1):
        spectrum = damping * (spectrum + advected(spectrum + advected(spectrum) / 2))
        if step % 10 == 0:
            yield float((np.fft.irfft2(spectrum) ** 2).mean())

    # Red turns one way, and blue the other.
    vorticity = np.fft.irfft2(spectrum)
    turning = (vorticity / abs(vorticity).max())[..., None]
    colours = 1 - np.maximum(turning * np.array([-1, 1, 1]), turning * np.array([0, -1, 0])).clip(0, 1)
    Path(picture).write_bytes(f"P6 {side} {side} 255\n".encode() + (255 * colours).astype(np.uint8).tobytes())


if __name__ == "__main__":
    print(f"The mean square of the vorticity fell to {min(simulate()):.3f}. The picture is vortices.ppm.")
