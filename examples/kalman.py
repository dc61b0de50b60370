"""A Kalman filter follows many drifting targets at once, from noisy positions of which some go missing."""

from collections.abc import Iterator

import omnum as np


def simulate(tracks: int = 200_000, steps: int = 50) -> Iterator[float]:
    """Yields the typical error of a position after each step. That of a measurement is 1."""
    rng = np.random.default_rng(0)

    def noise(rows: int, deviation: float) -> np.ndarray:
        return (rng.random((tracks, rows, 1)) - 0.5) * (deviation * 12**0.5)

    # A state is x, y and their velocities, as a column.
    motion, jitter = np.eye(4) + np.eye(4, k=2), 0.02
    disturbance, blur = jitter**2 * np.eye(4), np.eye(2)
    truth, estimate = noise(4, 1), np.zeros((tracks, 4, 1))
    covariance = np.broadcast_to(np.eye(4), (tracks, 4, 4))
    for _ in range(steps):
        truth = motion @ truth + noise(4, jitter)
        estimate = motion @ estimate
        covariance = motion @ covariance @ motion.T + disturbance

        is_seen = rng.random((tracks, 1, 1)) < 0.8
        gain = np.linalg.solve(covariance[:, :2, :2] + blur, covariance[:, :2]).mT * is_seen
        estimate = estimate + gain @ (truth[:, :2] + noise(2, 1) - estimate[:, :2])
        covariance = covariance - gain @ covariance[:, :2]
        yield float(np.sqrt(((estimate - truth)[:, :2] ** 2).mean()))


if __name__ == "__main__":
    print(f"The error fell to {[*simulate()][-1]:.2f} of a measurement's.")
