"""Times the calls of calls.txt on NumPy's arrays and on omnum's, and prints tables of speed-ups.

Each time is the median of a loop that has settled, with the result computed. Exits 1 if a result differs.
"""

import argparse
import re
import statistics
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

# Before NumPy, so that OpenBLAS's idle threads do not spin through omnum's turn.
import omnum  # isort: skip
import numpy

from omnum._bench.timing import difference, parts_of

# Seconds. A loop of omnum's first runs for long enough to have its kernels compiled.
_TIMED, _SETTLING = 0.012, 0.25
_LEAST_CALLS = 3
# The two take turns so many times, and each turn gives a ratio, since a shared machine has slow spells.
_ROUNDS = 7
# Of the largest element. It allows for sums of float32.
_TOLERANCE = 1e-4


class Group(NamedTuple):
    sizes: list[int]
    setup: str
    calls: list[str]


def read_groups(text: str) -> dict[str, Group]:
    """`[name sizes]` opens a group. Its lines that start with `>` run first, given `np` and a size `n`."""
    groups = {}
    for head, body in re.findall(r"^\[(.*)\]\n((?:[^[\n].*\n|\n)*)", text, re.MULTILINE):
        name, *sizes = head.split()
        lines = list(filter(None, body.splitlines()))
        setup = "\n".join(line[2:] for line in lines if line.startswith(">"))
        groups[name] = Group(list(map(int, sizes)), setup, [line for line in lines if line[0] != ">"])
    return groups


def _loop(code: Any, names: dict[str, Any], seconds: float) -> float:
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < _LEAST_CALLS or time.perf_counter() < end:
        start = time.perf_counter()
        result = eval(code, names)
        omnum.synchronize()
        times.append(time.perf_counter() - start)
        del result
    return statistics.median(times)


def _measure(setup: str, call: str, size: int) -> tuple[float, float]:
    """The speed-up of a call, and the difference between the results of its first."""
    code, results = compile(call, call, "eval"), []
    sides = [{"np": np, "n": size} for np in (numpy, omnum)]
    for names in sides:
        exec(setup, names)
        parts = map(numpy.array, parts_of(eval(code, names)))
        results.append([each.astype(int) if each.dtype == bool else each for each in parts])
    _loop(code, sides[1], _SETTLING)
    rounds = [[_loop(code, names, _TIMED) for names in sides] for _ in range(_ROUNDS)]
    return statistics.median(theirs / ours for theirs, ours in rounds), difference(results[1], results[0])


def print_table(group: Group) -> bool:
    """False if a result differs."""
    print("| Call |", *(f"n = {size:,} |" for size in group.sizes))
    print("|---|" + "--:|" * len(group.sizes))
    all_agree = True
    for call in group.calls:
        cells = []
        for size in group.sizes:
            ratio, error = _measure(group.setup, call, size)
            all_agree &= (agrees := error <= _TOLERANCE)
            cells.append(
                f"{ratio:.{0 if ratio >= 9.95 else 1 if ratio >= 0.995 else 2}f}x" + " DIFFERS" * (not agrees)
            )
        print(f"| `{call}` |", *(f"{cell} |" for cell in cells), flush=True)
    print()
    return all_agree


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.calls", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help="by default, all")
    parser.add_argument("--table", type=Path, default=Path(__file__).with_suffix(".txt"), help="other calls")
    arguments = parser.parse_args()
    groups = read_groups(arguments.table.read_text())
    for name in set(arguments.groups) - groups.keys():
        parser.error(f"there is no group {name!r}, only {', '.join(groups)}")
    verdicts = [print_table(groups[name]) for name in arguments.groups or groups]
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
