"""Times the start of a process with omnum, and a first run, whose kernels are not compiled yet."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

_RUN = ["-m", "omnum", "run"]
_DIFFUSION = """
import numpy as np
u = np.random.default_rng(0).random((512, 512))
for _ in range({}):
    u[1:-1, 1:-1] += 0.2 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1])
u.sum()
"""


def _seconds(*words: str, **variables: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *words], env=os.environ | variables, check=True)
    return time.perf_counter() - start


def _compare_starts(plain: str, *words: str, runs: int) -> None:
    """By the median ratio of alternating runs."""
    ratio = statistics.median(_seconds(*words) / _seconds("-c", plain) for _ in range(runs))
    print(f"python {' '.join(words)}: {ratio:.2f} times as long as Python on {plain!r}", flush=True)


def _three_runs(program: str) -> list[float]:
    with tempfile.TemporaryDirectory() as cache:
        ours = [_seconds(*_RUN, "-c", program, OMNUM_CACHE_DIR=cache) for _ in range(3)]
    return [_seconds("-c", program), *ours]


def main() -> None:
    _compare_starts("import numpy", "-c", "import omnum", runs=25)
    for program, runs in ("import numpy", 25), ("import numpy, scipy.stats", 7):
        _compare_starts(program, *_RUN, "-c", program, runs=runs)
    print("\n| Steps | NumPy | First run | Second | Third |\n|--:|--:|--:|--:|--:|")
    for steps in 200, 800, 3000:
        columns = zip(*(_three_runs(_DIFFUSION.format(steps)) for _ in range(3)), strict=True)
        print(f"| {steps} |", *(f"{statistics.median(each):.2f} |" for each in columns), flush=True)


if __name__ == "__main__":
    main()
