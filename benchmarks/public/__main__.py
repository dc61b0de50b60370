"""Times public NumPy programs on NumPy and on omnum or CuPy, and compares their results.

REPOS holds each repository in a folder of its name, at the commit that --list gives. The programs are edited
in a temporary copy: sizes and numbers of steps, a counter in the main loop, and an exit that saves the
results. Some need SciPy, scikit-learn and joblib. Each run has its own process and time limit, and each row
is printed when it is known.

A step is timed from the start of the second until the results are ndarrays. With --loop, the main loop
repeats instead, as in a long run. Exits 1 if omnum fails or disagrees with NumPy.
"""

import argparse
import concurrent.futures
import contextlib
import json
import os
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.public.editing import script_for
from benchmarks.public.programs import PROGRAMS
from benchmarks.public.running import CUPY, NUMPY, Failure, Run, Script, difference, run

SIZES = ("own", "large")
Row = dict[str, Any]


def _scripts(names: list[str], repos: Path, problems: set[str]) -> Iterator[Script]:
    """A checkout that is absent, or at another commit, joins the problems and costs only its own rows."""
    for name in names or [""]:
        if name.endswith(".py"):
            yield Script(Path(name).name, Path(name).read_text(), repos)
            continue
        stem, _, size = name.partition(":")
        programs = [each for each in PROGRAMS if stem in ("", each.name, each.kind)]
        if not programs or size not in ("", *SIZES):
            raise ValueError(f"there is no program {name!r}: see --list")
        for program in programs:
            for each in [size] if size else SIZES:
                try:
                    text = script_for(program, each, repos)
                except ValueError as error:
                    problems.add(f"{program.name} is not run: {error}")
                    continue
                yield Script(f"{program.name}:{each}", text, repos, program.tolerance, program.grows)


class Report:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self._arguments = arguments
        self._rows: dict[tuple[str, str], Row] = {}
        self._failed: set[tuple[str, str]] = set()

    def has_failed(self) -> bool:
        return any(library != CUPY for _, library in self._failed)

    def _write(self, script: Script, library: str, text: str, row: Row) -> None:
        print(f"{script.name:24}{library:9}{text}", flush=True)
        if self._arguments.json:
            with open(self._arguments.json, "a") as file:
                print(json.dumps({"program": script.name, "on": library} | row), file=file)

    def _fail(self, script: Script, library: str, failure: Failure) -> None:
        self._failed.add((script.name, library))
        verdict = "can't run it unchanged" if library == CUPY else "FAILED"
        self._write(script, library, f"{verdict}: {str(failure)[:150]}", {"failure": str(failure)})

    def _agreement(self, script: Script, library: str, expected: Run | None, got: Run) -> str:
        if library == NUMPY or expected is None:
            return ""
        error = difference(expected, got)
        if error <= script.tolerance:
            return f"{error:.0e}" if error else "same bits"
        if library == CUPY:  # It has random streams and roundings of its own.
            return f"{error:.0e}, other numbers"
        self._failed.add((script.name, library))
        return f"{error:.0e} DIFFERS"

    def _check(self, script: Script, libraries: list[str]) -> None:
        def once(library: str, window: float = 0) -> Run:
            return run(script, library, self._arguments.limit, window, OMP_NUM_THREADS="2")

        expected = None
        for library in libraries:
            try:
                got = once(library)
                if library == NUMPY:
                    expected = got
                    continue
                agreement = self._agreement(script, library, expected, got)
                self._write(script, library, agreement, {"agreement": agreement})
                if library != CUPY:  # A long loop may need kernels that a short one does not.
                    once(library, self._arguments.loop)
            except Failure as failure:
                self._fail(script, library, failure)

    def check(self, scripts: list[Script]) -> None:
        """Nothing is timed here, so the programs run side by side. That also fills the caches of kernels."""
        print(f"{'':24}{'on':9}difference from NumPy")
        # `auto` would measure a card that others are using, and keep those figures.
        libraries = [each for each in (NUMPY, *self._arguments.on) if each != "auto"]
        pool = concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0)))
        try:
            list(pool.map(lambda script: self._check(script, libraries), scripts))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        print()

    def time(self, scripts: list[Script]) -> None:
        window, limit = self._arguments.loop, self._arguments.limit
        print(f"{'':33}{'a step':>12}{'x NumPy':>9}{'whole, s':>10}{'peak MB':>9}", end="")
        print(f"{'kernels: CPU':>14}{'GPU':>7}{'MB up':>9}{'down':>9}")
        for script in scripts:
            expected = None
            for library in (NUMPY, *self._arguments.on):
                if (script.name, library) in self._failed:
                    continue
                try:
                    runs = [run(script, library, limit, window) for _ in range(self._arguments.runs)]
                except Failure as failure:
                    self._fail(script, library, failure)
                    continue
                expected = runs[0] if library == NUMPY else expected
                agreement = "" if window else self._agreement(script, library, expected, runs[0])
                self._add(script, library, runs, agreement)

    def _add(self, script: Script, library: str, runs: list[Run], agreement: str) -> None:
        best = min(runs, key=lambda each: each.per_step("seconds"))
        row: Row = {name: best.per_step(name) for name in best.span if name != "steps"}
        row |= {"peak_mb": best.peak_mb, "agreement": agreement}
        if not self._arguments.loop:
            row["whole"] = min(each.whole for each in runs)
        self._rows[script.name, library] = row
        reference = self._rows.get((script.name, NUMPY))
        text = f"{1e3 * row['seconds']:9.3f} ms"
        text += f"{reference['seconds'] / row['seconds']:8.2f}x" if reference else f"{'-':>9}"
        text += (f"{row['whole']:10.2f}" if "whole" in row else f"{'-':>10}") + f"{best.peak_mb:9.0f}"
        if library not in (NUMPY, CUPY):
            text += f"{best.per_step('cpu_kernels'):14.1f}{best.per_step('gpu_kernels'):7.1f}"
            text += "".join(
                f"{best.per_step(way) / 1e6:9.2f}" for way in ("bytes_to_device", "bytes_to_host")
            )
        self._write(script, library, f"{text}  {agreement}".rstrip(), row)

    def summarise(self) -> None:
        for library in self._arguments.on:
            for peer in dict.fromkeys([NUMPY, CUPY if library != CUPY else NUMPY]):
                pairs = [
                    (self._rows[name, peer], row)
                    for (name, on), row in self._rows.items()
                    if on == library and (name, peer) in self._rows
                ]
                for key, label in ("seconds", "a step"), ("whole", "whole"):
                    if ratios := [theirs[key] / ours[key] for theirs, ours in pairs if key in ours]:
                        mean, span = statistics.geometric_mean(ratios), (min(ratios), max(ratios))
                        print(f"{library} over {peer}, {label}: a geometric mean of {mean:.2f}x", end="")
                        print(" on {}, from {:.2f}x to {:.2f}x".format(len(ratios), *span))


def main() -> int:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.public",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("repos", nargs="?", default=".", type=lambda text: Path(text).absolute(), metavar="REPOS")
    add("names", nargs="*", metavar="NAME[:SIZE]", help="a program, a kind, or a script that imports _probe")
    add("--list", action="store_true", help="print the programs, their kinds and their repositories")
    add(
        "--on",
        default="auto",
        type=lambda text: text.split(","),
        help="omnum's devices and cupy, with commas",
    )
    add(
        "--loop",
        type=float,
        default=0,
        metavar="SECONDS",
        help="repeat the main loop, and time so long a part",
    )
    add("--runs", type=int, default=1, help="take the best of so many")
    add("--limit", type=float, default=60, metavar="SECONDS", help="for each process (default: 60)")
    add("--json", metavar="FILE", help="append the rows there too")
    arguments = parser.parse_intermixed_args()
    if arguments.list:
        for program in PROGRAMS:
            print(f"{program.name:19}{program.kind:11}{program.repo}")
        return 0
    if arguments.runs < 1 or arguments.loop < 0:
        parser.error("--runs must be at least 1, and --loop can't be negative")
    problems: set[str] = set()
    try:
        found = _scripts(arguments.names, arguments.repos, problems)
        scripts = list({each.name: each for each in found}.values())
    except (ValueError, OSError) as error:
        parser.error(str(error))
    for problem in sorted(problems):
        print(problem, flush=True)
    report, status = Report(arguments), 130
    with contextlib.suppress(KeyboardInterrupt):
        if arguments.loop:
            report.check(scripts)
        report.time(scripts)
        status = int(report.has_failed() or bool(problems))
    report.summarise()
    return status


sys.exit(main())
