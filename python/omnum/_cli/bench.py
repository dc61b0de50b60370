"""Runs NumPy programs on NumPy and on omnum, checks the results and prints the speed-ups."""

import argparse
import itertools
import json
import os
import statistics
import time
from collections.abc import Iterator
from typing import Any

import numpy

import omnum
from omnum import _native
from omnum._bench import automatic, bandwidth, costs, kernels, operations, peers, sizes, sweep
from omnum._bench import science as science  # It adds programs.
from omnum._bench.programs import PROGRAMS, Program
from omnum._bench.timing import Orders, Row, Rows, difference, parts_of, random_inputs, verdict
from omnum._cli import info, roofline

# The parts that run on one device at a time.
_PARTS: dict[str, Any] = {
    "costs": costs,
    "kernels": kernels,
    "operations": operations,
    "sizes": sizes,
    "auto": automatic,
    "peers": peers,
    "sweep": sweep,
    "bandwidth": bandwidth,
}
_QUIET_SECONDS, _MOST_WARM_SECONDS = 0.4, 3


def _timed(program: Program, np: Any, hosts: list[Any]) -> tuple[float, list[Any]]:
    """The clock stops when the results are NumPy's, so deferred work is counted."""
    inputs = [np.array(host) for host in hosts]
    omnum.synchronize()
    # Both libraries run one function, whose hooks must not speed NumPy up.
    _native.pause_loops(np is numpy)
    try:
        start = time.perf_counter()
        result = program.run(np, *inputs)
        results = [numpy.asarray(part) for part in parts_of(result)]
        return time.perf_counter() - start, results
    finally:
        _native.pause_loops(False)


def _warm_up(program: Program, hosts: list[Any]) -> None:
    """Code is made in the background, so the program runs until there has been no new code for a while."""

    def made() -> tuple[int, ...]:
        stats = omnum.stats()
        return stats["loops"]["compiled"], *stats["jit"].values()

    start = changed = time.perf_counter()
    while (now := time.perf_counter()) < min(changed + _QUIET_SECONDS, start + _MOST_WARM_SECONDS):
        before = made()
        _timed(program, omnum, hosts)
        time.sleep(min(time.perf_counter() - now, 0.01))
        changed = changed if made() == before else time.perf_counter()


def measure(program: Program, runs: int) -> dict[str, Any]:
    theirs, ours, correct, before = [], [], True, omnum.stats()["kernels"]
    for seed in range(runs + 1):
        hosts = random_inputs(program.shapes, program.dtype, seed)
        reference_time, references = _timed(program, numpy, hosts)
        our_time, results = _timed(program, omnum, hosts)
        correct &= difference(results, references) <= program.tolerance
        theirs.append(reference_time)
        ours.append(our_time)
        del references, results
        if seed == 0:
            _warm_up(program, hosts)
    numpy_seconds, omnum_seconds = statistics.median(theirs[1:]), statistics.median(ours[1:])
    kernels_run = omnum.stats()["kernels"] - before
    return {
        "group": program.group,
        "numpy_ms": 1e3 * numpy_seconds,
        "omnum_ms": 1e3 * omnum_seconds,
        "speedup": numpy_seconds / omnum_seconds,
        "first_speedup": numpy_seconds / ours[0],
        "gpu_share": 1 - kernels_run["cpu"] / kernels_run.total() if kernels_run else 0,
        "correct": correct,
    }


def _means(rows: dict[str, Row]) -> dict[str, float]:
    return {
        group: statistics.geometric_mean(row["speedup"] for row in rows.values() if row["group"] == group)
        for group in dict.fromkeys(row["group"] for row in rows.values())
    }


def _table(rows: Rows) -> Iterator[str]:
    yield f"{'program':20}{'group':10}{'NumPy ms':>9}{'omnum ms':>10}{'speed-up':>10}  first run  result"
    seen = {}
    for name, row in rows:
        seen[name] = row
        figures = "{numpy_ms:9.1f}{omnum_ms:10.1f}{speedup:9.2f}x{first_speedup:10.2f}x".format(**row)
        yield f"{name:20}{row['group']:10}{figures}{verdict(row)}"
    yield "Geometric means: " + ", ".join(f"{group} {mean:.2f}x" for group, mean in _means(seen).items())


def _devices(part: str, by_name: bool) -> list[str]:
    """The device that OMNUM_DEVICE names, or else each GPU. With none, a part that is asked for makes do."""
    chosen = os.environ.get("OMNUM_DEVICE") or "auto"
    if chosen == "auto":
        facts = _native.devices(True)
        found = [name for name in omnum.devices() if facts[name]["is_gpu"]]
        if found or not by_name:
            return found
        chosen = "gpu" if part in ("costs", "kernels", "auto") else "cpu"
    with omnum.use(chosen):
        name = omnum.ones(1).device
    return [] if part in ("costs", "kernels") and name == "cpu" else [name]


class _Report:
    """Prints each line as its row is measured, so that a crash loses none. JSON waits for the end."""

    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json
        self.is_interrupted = False
        self.is_correct = True

    def kept(self, rows: Rows, into: dict[str, Row]) -> Rows:
        """Ctrl-C ends the rows early, and their table still gets its summary."""
        try:
            for name, row in rows:
                into[name] = row
                self.is_correct &= row["correct"]
                yield name, row
        except KeyboardInterrupt:
            self.is_interrupted = True

    def show(self, lines: Iterator[str]) -> None:
        for line in itertools.chain(lines, [""]):
            if not self._as_json:
                print(line, flush=True)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "only",
        nargs="*",
        metavar="NAME",
        help=f"programs, groups, or the parts {', '.join(_PARTS)}; by default, the programs and kernels",
    )
    parser.add_argument(
        "--runs", type=int, default=3, help="timed runs of each, after a first one and a warm-up (default: 3)"
    )
    parser.add_argument(
        "--limit",
        type=float,
        default=120,
        metavar="SECONDS",
        help="for each library's turn in the parts peers and operations (default: 120)",
    )
    parser.add_argument(
        "--small", action="store_true", help="give the part operations 2**20 elements on a GPU too, not 2**26"
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    parser.add_argument("--plot", metavar="FILE", help="draw the sweep there")


def run(arguments: argparse.Namespace) -> int:
    known = [*dict.fromkeys(program.group for program in PROGRAMS.values()), *PROGRAMS, *_PARTS]
    if unknown := [name for name in arguments.only if name not in known]:
        raise ValueError(f"there is no program or group named {unknown[0]!r}; there are {', '.join(known)}")
    if arguments.runs < 1:
        raise ValueError("--runs must be at least 1")
    if not 0 < arguments.limit < 1e6:
        raise ValueError("--limit must be a positive number of seconds")
    if arguments.plot:
        if "sweep" not in arguments.only:
            raise ValueError("--plot draws the part 'sweep': name that too")
        roofline.check_can_draw(arguments.plot)
    chosen = [
        name
        for name, program in PROGRAMS.items()
        if not arguments.only or {name, program.group} & {*arguments.only}
    ]

    report, orders, machine = (
        _Report(arguments.json),
        Orders(arguments.runs, arguments.limit, arguments.small),
        info.describe(),
    )
    heading = "{processor}, {threads} threads, {instruction_set}; NumPy {numpy}; device {device}"
    report.show(iter([heading.format(**machine)]))
    rows: dict[str, Row] = {}
    if chosen:
        report.show(
            _table(report.kept(((name, measure(PROGRAMS[name], orders.runs)) for name in chosen), rows))
        )
    parts: dict[str, dict[str, Any]] = {part: {} for part in _PARTS}
    for part, module in _PARTS.items():
        for device in _devices(part, bool(arguments.only)) if part in (arguments.only or ["kernels"]) else ():
            if not report.is_interrupted:
                title = f"{device}, {_native.devices(True)[device]['description']}"
                measured = report.kept(module.compare(device, orders), parts[part].setdefault(device, {}))
                report.show(module.table(title, measured))
    if arguments.json:
        print(json.dumps({"machine": machine, "programs": rows, "geomean": _means(rows), **parts}, indent=2))
    if report.is_interrupted:
        raise KeyboardInterrupt
    if arguments.plot:
        sweep.plot(next(iter(parts["sweep"].values())), arguments.plot)
    return 0 if report.is_correct else 1
