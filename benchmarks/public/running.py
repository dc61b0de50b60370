"""Runs one script on one library, in a process and a folder of its own."""

import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy

# The libraries besides omnum. Any other name is a value of OMNUM_DEVICE.
NUMPY, CUPY = "numpy", "cupy"
# `auto` opens a card, measures it and loads its kernels while the CPU works, which takes about so many
# seconds.
_SETTLING = 2.5
# The steps in each window of a program whose steps grow.
_GROWING_STEPS = 12


class Failure(Exception):
    pass


@dataclass(frozen=True)
class Script:
    name: str
    text: str
    repos: Path
    tolerance: float = 1e-9
    grows: bool = False


@dataclass(frozen=True)
class Run:
    span: Counter[str]  # what the probe counted while its clock ran, with "seconds" and "steps"
    whole: float  # seconds of the process
    peak_mb: float
    results: list[Any]

    def per_step(self, name: str) -> float:
        return self.span[name] / max(self.span["steps"], 1)


def run(script: Script, library: str, limit: float, window: float = 0, **variables: str) -> Run:
    """With a `window`, the main loop repeats and there are no results: see probe.py."""
    orders = {
        "repos": str(script.repos),
        "cupy": library == CUPY,
        "window": window,
        "first_window": max(window, _SETTLING) if library == "auto" else window / 2,
        "window_steps": _GROWING_STEPS if script.grows else 0,
    }
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (packages := folder / "site-packages").mkdir()
        shutil.copy(Path(__file__).with_name("probe.py"), packages / "_probe.py")
        (folder / "timed_program.py").write_text(script.text)
        variables["PROBE_ORDERS"] = json.dumps(orders)
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, [str(packages), os.environ.get("PYTHONPATH")]))
        launcher = []
        if library not in (NUMPY, CUPY):
            launcher, variables["OMNUM_DEVICE"] = ["-m", "omnum", "run"], library
        start = time.perf_counter()
        try:
            done = subprocess.run(
                [sys.executable, *launcher, "timed_program.py"],
                cwd=folder,
                env=os.environ | variables,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                text=True,
                timeout=limit,
            )
        except subprocess.TimeoutExpired:
            raise Failure(f"it did not end within {limit:g} s") from None
        whole = time.perf_counter() - start
        if done.returncode or not (folder / "facts.json").exists():
            raise Failure([f"it exited with status {done.returncode}", *done.stderr.strip().splitlines()][-1])
        facts, results = json.loads((folder / "facts.json").read_text()), []
        if (folder / "results.npz").exists():
            whole -= json.loads((folder / "saving.json").read_text())
            with numpy.load(folder / "results.npz") as saved:
                results = [*saved.values()]
        return Run(Counter(facts["span"]), whole, facts["peak_mb"], results)


def difference(expected: Run, got: Run) -> float:
    """The largest, relative to the largest value. Infinite for another shape, dtype or set of NaNs."""
    worst = 0.0
    for a, b in zip(expected.results, got.results, strict=True):
        finite = numpy.isfinite(a)
        if a.shape != b.shape or a.dtype != b.dtype or not numpy.array_equal(finite, numpy.isfinite(b)):
            return math.inf
        if not numpy.array_equal(a[finite], b[finite]):
            worst = max(worst, float(abs(a[finite] * 1.0 - b[finite]).max() / abs(a[finite]).max()))
    return worst
