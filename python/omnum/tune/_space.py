"""The tilings that are worth trying on a device. src/backends/emit/tiling.h says what their fields mean."""

import math
import platform
import random
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy

from omnum.tune._problem import Shape

_STAGINGS = ("none", "a", "b", "ab")


class Tiling(NamedTuple):
    block_m: int
    block_n: int
    rows: int
    columns: int
    depth: int
    vector: int
    load: int
    stages_a: int
    stages_b: int
    padded: int
    prefetch: int
    unroll: int
    split: int


def fields_of(method: str) -> dict[str, str]:
    return dict(word.split("=") for word in method.split() if "=" in word)


def parse(method: str) -> Tiling | None:
    """None if the method is not a tiling."""
    fields = fields_of(method)
    if "staging" not in fields:
        return None
    sizes = f"{fields['block']}x{fields['registers']}".split("x")
    staging = _STAGINGS.index(fields["staging"])
    flags = staging % 2, staging // 2, int(fields["padding"] != "0")
    before, after = (
        [*sizes, fields["depth"], fields["vector"], fields["load"]],
        ("prefetch", "unroll", "split"),
    )
    return Tiling._make([*map(int, before), *flags, *(int(fields[name]) for name in after)])


def _powers(least: int, most: int) -> list[int]:
    return [2**i for i in range(13) if least <= 2**i <= most] or [least]


class Space:
    def __init__(
        self,
        shape: Shape,
        dtype: numpy.dtype[Any],
        limits: dict[str, int],
        block: int | None,
        objection_to: Callable[[str], str],
    ) -> None:
        m, n, k = self._shape = shape
        self._is_serial, self._is_fixed, self._objection_to = (
            limits["is_serial"],
            block is not None,
            objection_to,
        )
        self._has_32_registers = limits["vector_bytes"] >= 64 or platform.machine() != "x86_64"
        widest = 1 if dtype.kind == "c" else min(limits["vector_bytes"] // dtype.itemsize, 16)
        self._choices: dict[str, Sequence[int]]
        if self._is_serial:
            sides = [16, 32, 48, 64, 96, 128, 192, 256, 384, 512, 1024]
            self._choices = {
                "rows": [1, 2, 3, 4, 5, 6, 8, 12, 14],
                "columns": sorted({lanes * count for lanes in _powers(1, widest) for count in (1, 2, 3, 4)}),
                "depth": [32, 64, 96, 128, 192, 256, 384, 512],
                "vector": _powers(max(widest // 2, 1), widest),
                "prefetch": [0],
            }
        else:
            sides = _powers(4, 256)
            self._choices = {
                "rows": _powers(1, 16),
                "columns": _powers(1, 16),
                "depth": _powers(4, 64),
                "vector": _powers(1, min(widest, 4)),
                "prefetch": [0, 1],
            }
        self._choices |= {
            "block_m": [side for side in sides if side < 2 * m] or sides[:1],
            "block_n": [side for side in sides if side < 2 * n] or sides[:1],
            "depth": [depth for depth in self._choices["depth"] if depth < 2 * k] or [4],
            "load": _powers(1, widest),
            "stages_a": [0, 1],
            "stages_b": [0, 1],
            "padded": [0, 1],
            "unroll": _powers(1, 8 if self._is_serial else 32),
            # Only if the smallest useful blocks would not fill the device.
            "split": _powers(1, min(k // 64, 256) if m * n < 4 * 128**2 * limits["units"] else 1),
        }
        if block is not None:
            divisors = [each for each in range(1, 65) if block % each == 0]
            vectors = [each for each in self._choices["vector"] if block % each == 0] or [1]
            self._choices |= {
                "block_m": [block],
                "block_n": [block],
                "rows": [each for each in divisors if each <= 16],
                "columns": divisors,
                "vector": vectors,
            }

    def text(self, tiling: Tiling) -> str:
        t = tiling
        group = "1x1" if self._is_serial else f"{t.block_m // t.rows}x{t.block_n // t.columns}"
        return (
            f"block={t.block_m}x{t.block_n} group={group} registers={t.rows}x{t.columns} depth={t.depth} "
            f"vector={t.vector} load={t.load} staging={_STAGINGS[t.stages_a + 2 * t.stages_b]} "
            f"padding={t.padded * t.vector} prefetch={t.prefetch} unroll={t.unroll} split={t.split}"
        )

    def _side(self, wanted: int, step: int, extent: int) -> int:
        if self._is_fixed:
            return wanted
        # A CPU has few cores, so the blocks are made equal: a thin last one would leave a core idle.
        even = extent / max(round(extent / wanted), 1) if self._is_serial else wanted
        return math.ceil(even / step) * step

    def fit(self, tiling: Tiling) -> Tiling | None:
        """The nearest that makes sense, in one spelling for each kernel. None if it passes a limit."""
        is_staged = tiling.stages_a or tiling.stages_b
        tiling = tiling._replace(
            block_m=self._side(tiling.block_m, tiling.rows, self._shape[0]),
            block_n=self._side(tiling.block_n, tiling.columns, self._shape[1]),
            load=tiling.load if is_staged else 1,
            padded=tiling.padded if is_staged else 0,
            prefetch=tiling.prefetch if is_staged else 0,
            unroll=min(tiling.unroll, tiling.depth),
        )
        # A CPU's core needs several sums in flight, and they must leave it some registers.
        sums = tiling.rows * tiling.columns / tiling.vector
        if self._is_serial and not self._is_fixed and not 6 <= sums <= (28 if self._has_32_registers else 14):
            return None
        return None if self._objection_to(self.text(tiling)) else tiling

    def near(self, tiling: Tiling) -> Tiling | None:
        """With a fixed block, the one that has it and is most like `tiling`."""

        def nearest(name: str, value: int) -> int:
            return min(self._choices[name], key=lambda each: abs(math.log((each + 0.5) / (value + 0.5))))

        return self.fit(Tiling(*(nearest(name, value) for name, value in tiling._asdict().items())))

    def sample(self, rng: random.Random) -> Tiling | None:
        return self.fit(Tiling(*(rng.choice(self._choices[name]) for name in Tiling._fields)))

    def mutate(self, tiling: Tiling, rng: random.Random) -> Tiling | None:
        names = [name for name in Tiling._fields if len(self._choices[name]) > 1]
        changed = rng.sample(names, min(rng.choice((1, 1, 2, 2, 3)), len(names)))
        mutant = tiling._replace(**{name: rng.choice(self._choices[name]) for name in changed})
        # On a GPU, a block and its registers must often grow together, or the group would pass its limit.
        if not (self._is_serial or self._is_fixed) and rng.random() < 0.5:
            mutant = mutant._replace(
                block_m=tiling.block_m // tiling.rows * mutant.rows,
                block_n=tiling.block_n // tiling.columns * mutant.columns,
            )
        return self.fit(mutant)

    @staticmethod
    def features(tiling: Tiling) -> list[float]:
        """Coordinates in which near tilings run at near speeds. A step of 1 makes a real difference."""
        t, log = tiling, math.log2
        return [
            *(log(size) / 2 for size in (t.block_m, t.block_n, t.depth, t.split)),
            *(log(size) / 1.5 for size in (t.rows, t.columns)),
            *(log(size) for size in (t.vector, t.rows * t.columns / t.vector)),
            *(log(size) / 4 for size in (t.load, t.unroll, t.block_m * t.block_n / t.rows / t.columns)),
            *(t.stages_a, t.stages_b, t.padded / 3, t.prefetch / 2),
        ]
