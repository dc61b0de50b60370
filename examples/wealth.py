"""Agents give a coin to someone at random, as long as they have one. Inequality grows from nothing."""

from collections.abc import Iterator

import omnum as np
from omnum.gpu import DeviceRNG


def simulate(agents: int = 1_000_000, steps: int = 50) -> Iterator[float]:
    """Yields the Gini coefficient after each step."""
    rng = DeviceRNG(seed=1)
    wealth = np.ones(agents, dtype=np.int64)
    for _ in range(steps):
        gives = wealth > 0
        wealth -= gives
        np.add.at(wealth, rng.integers(agents, size=agents)[gives], 1)
        held_by_poorest = np.cumsum(np.sort(wealth))
        yield 1 + 1 / agents - 2 * float(held_by_poorest.mean()) / float(held_by_poorest[-1])


if __name__ == "__main__":
    for step, gini in enumerate(simulate()):
        print(f"step {step:2}: Gini {gini:.3f}")
