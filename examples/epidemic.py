"""An SIR model: each day every agent meets another, and the sociable are met more often."""

from collections.abc import Iterator

import omnum as np
from omnum.gpu import DeviceRNG

SUSCEPTIBLE, INFECTED, RECOVERED = range(3)
INFECTION, RECOVERY = 0.5, 0.1


def simulate(agents: int = 1_000_000, steps: int = 80) -> Iterator[list[int]]:
    """Yields the number of agents in each state after each day."""
    rng = DeviceRNG(seed=2)
    sociability = rng.exponential(size=agents)
    sociability /= sociability.sum()
    state = np.zeros(agents, dtype=np.int8)
    state[rng.choice(agents, agents // 100, replace=False)] = INFECTED
    for _ in range(steps):
        met = rng.choice(agents, agents, p=sociability)
        luck = rng.random(agents)
        catches = (state == SUSCEPTIBLE) & (state[met] == INFECTED) & (luck < INFECTION)
        state[(state == INFECTED) & (luck < RECOVERY)] = RECOVERED
        state[catches] = INFECTED
        yield np.bincount(state, minlength=3).tolist()


if __name__ == "__main__":
    for day, (susceptible, infected, recovered) in enumerate(simulate()):
        print(f"day {day:2}: {susceptible:7} susceptible, {infected:7} infected, {recovered:7} recovered")
