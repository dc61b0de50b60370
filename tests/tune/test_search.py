"""The search, on a made-up device whose speeds are known."""

import math
import random
import statistics

import numpy

from omnum.tune._search import Search
from omnum.tune._space import Space, parse


def objection_to(method):
    t = parse(method)
    items = t.block_m * t.block_n / t.rows / t.columns
    return "no" if items > 256 or t.rows * t.columns > 128 or t.columns % t.vector else ""


def gpu_space(block=None):
    limits = {"is_serial": False, "vector_bytes": 16, "units": 40}
    return Space((4096, 4096, 4096), numpy.dtype("float32"), limits, block, objection_to)


def speed(t):
    """Traffic, reuse of registers and occupancy pull in different directions, as on a card."""
    traffic = 20 / (t.block_m if t.stages_b else t.rows) + 20 / (t.block_n if t.stages_a else t.columns)
    registers = t.rows * t.columns + 20 * t.prefetch + t.unroll
    overhead = (4 / t.rows + 4 / t.columns) / t.vector + 2 / t.depth + 0.3 / t.unroll
    time = (1 + traffic / math.sqrt(t.load) + overhead) * max(registers / 100, 1) * max(t.depth / 16, 1)
    return (1 + 0.15 * t.prefetch + 0.1 * t.padded) / time


def test_it_beats_drawing_at_random():
    def searched(seed):
        search, best = Search(gpu_space(), seed), 0
        for _ in range(30):
            tiling = search.ask()
            search.tell(tiling, speed(tiling))
            best = max(best, speed(tiling))
        return best

    def drawn(seed):
        rng, space = random.Random(seed), gpu_space()
        return max(map(speed, list(filter(None, (space.sample(rng) for _ in range(500))))[:30]))

    assert statistics.mean(map(searched, range(5))) > 1.3 * statistics.mean(map(drawn, range(5)))


def test_it_keeps_to_the_limits_and_the_block_and_never_repeats():
    space = gpu_space(block=24)
    search, seen = Search(space), set()
    for _ in range(20):
        tiling = search.ask()
        assert (tiling.block_m, tiling.block_n) == (24, 24)
        assert not objection_to(space.text(tiling))
        assert parse(space.text(tiling)) == tiling
        seen.add(tiling)
        search.tell(tiling, 0)
    assert len(seen) == 20
