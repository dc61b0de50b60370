"""Chooses the next tiling to try.

Each try costs a compilation, so it pays to think first. A Gaussian process, fitted to the speeds so far,
rates some hundreds of tilings near the best ones and a few from anywhere. The one that may well be the
fastest is next.
"""

import random

import numpy

from omnum.tune._space import Space, Tiling

_PARENTS = 5
_POOL = 200
# The distance in features over which speeds lose most of their likeness.
_REACH = 10.0
# A timing's variance, as a share of that between tilings.
_NOISE = 0.02
# How many standard deviations of doubt count in a tiling's favour.
_OPTIMISM = 1.0
# How much slower a poor tiling is says little about the good ones.
_LEAST_SHARE = 0.05


class Search:
    def __init__(self, space: Space, seed: int = 0) -> None:
        self._space, self._rng = space, random.Random(seed)
        self._speeds: dict[Tiling, float] = {}

    def tell(self, tiling: Tiling, speed: float) -> None:
        """One that failed has a speed of zero."""
        self._speeds[tiling] = speed

    def _pool(self) -> list[Tiling]:
        parents = sorted(self._speeds, key=self._speeds.__getitem__, reverse=True)[:_PARENTS]
        pool: dict[Tiling, None] = {}
        # Where the limits are tight, most draws are refused.
        for draw in range(50 * _POOL):
            if parents and draw % 4:
                tiling = self._space.mutate(self._rng.choice(parents), self._rng)
            else:
                tiling = self._space.sample(self._rng)
            if tiling is not None and tiling not in self._speeds:
                pool[tiling] = None
            if len(pool) == _POOL:
                break
        return list(pool)

    def ask(self) -> Tiling | None:
        """None when no untried one can be found."""
        pool = self._pool()
        if not pool or not self._speeds:
            return pool[0] if pool else None
        speeds = numpy.array(list(self._speeds.values()))
        speeds = numpy.log(numpy.maximum(speeds / (speeds.max() or 1), _LEAST_SHARE))
        speeds = (speeds - speeds.mean()) / (speeds.std() or 1)
        points = numpy.array([self._space.features(each) for each in (*self._speeds, *pool)])
        count = len(speeds)
        likeness = numpy.exp(-abs(points[:count, None] - points).sum(axis=2) / _REACH)
        weights = numpy.linalg.solve(likeness[:, :count] + _NOISE * numpy.eye(count), likeness[:, count:])
        doubt = numpy.sqrt(numpy.maximum(1 - (weights * likeness[:, count:]).sum(axis=0), 0))
        return pool[int(numpy.argmax(speeds @ weights + _OPTIMISM * doubt))]
