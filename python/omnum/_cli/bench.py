"""Runs NumPy programs on NumPy and on omnum, checks the results and prints the speed-ups."""

import argparse
import json
import os
import statistics
import sys
import time
from typing import Any

import numpy

import omnum
from omnum import _native
from omnum._cli import automatic, bandwidth, info, kernels, operations, peers, roofline, sizes, sweep
from omnum._cli import science as science  # It adds programs.
from omnum._cli.programs import PROGRAMS, Program
from omnum._cli.timing import difference, parts_of, random_inputs, verdict

# The parts that run on one device at a time.
_PARTS: dict[str, Any] = {
    "kernels": kernels,
    "operations": operations,
    "sizes": sizes,
    "auto": automatic,
    "peers": peers,
    "sweep": sweep,
    "bandwidth": bandwidth,
}


def _timed(program: Program, np: Any, hosts: list[Any]) -> tuple[float, list[Any]]:
    """The clock stops when the results are NumPy's, so deferred work is counted."""
    inputs = [np.array(host) for host in hosts]
    omnum.synchronize()
    start = time.perf_counter()
    result = program.run(np, *inputs)
    results = [numpy.asarray(part) for part in parts_of(result)]
    return time.perf_counter() - start, results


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


def _table(rows: dict[str, Any], means: dict[str, float]) -> str:
    lines = [
        f"{'program':20}{'group':10}{'NumPy ms':>9}{'omnum ms':>10}{'speed-up':>10}{'first run':>11}  result"
    ]
    for name, row in rows.items():
        figures = "{numpy_ms:9.1f}{omnum_ms:10.1f}{speedup:9.2f}x{first_speedup:10.2f}x".format(**row)
        lines.append(f"{name:20}{row['group']:10}{figures}{verdict(row)}")
    return "\n".join(
        [*lines, "", "Geometric means: " + ", ".join(f"{group} {mean:.2f}x" for group, mean in means.items())]
    )


def _progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\033[K{text}", end="", file=sys.stderr, flush=True)
    elif text:
        print(text, file=sys.stderr, flush=True)


def _devices(part: str, by_name: bool) -> list[str]:
    """The device that OMNUM_DEVICE names, or else each GPU. With none, a part that is asked for makes do."""
    chosen = os.environ.get("OMNUM_DEVICE") or "auto"
    if chosen == "auto":
        facts = _native.devices(True)
        found = [name for name in omnum.devices() if facts[name]["is_gpu"]]
        if found or not by_name:
            return found
        chosen = "gpu" if part in ("kernels", "auto") else "cpu"
    with omnum.use(chosen):
        name = omnum.ones(1).device
    return [] if (part, name) == ("kernels", "cpu") else [name]


def _report(rows: dict[str, Any], parts: dict[str, dict[str, Any]], as_json: bool) -> None:
    _progress("")
    means = {
        group: statistics.geometric_mean(row["speedup"] for row in rows.values() if row["group"] == group)
        for group in dict.fromkeys(row["group"] for row in rows.values())
    }
    machine = info.describe()
    if as_json:
        print(json.dumps({"machine": machine, "programs": rows, "geomean": means, **parts}, indent=2))
    else:
        print(
            "{processor}, {threads} threads, {instruction_set}; NumPy {numpy}; device {device}\n".format(
                **machine
            )
        )
        tables = [
            _PARTS[part].table(f"{name}, {machine['devices'][name]['description']}", each)
            for part, devices in parts.items()
            for name, each in devices.items()
            if each
        ]
        print("\n\n".join([_table(rows, means), *tables] if rows else tables))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "only",
        nargs="*",
        metavar="NAME",
        help=f"programs, groups, or the parts {', '.join(_PARTS)}; by default, the programs and kernels",
    )
    parser.add_argument(
        "--runs", type=int, default=3, help="timed runs of each, after a first one (default: 3)"
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    parser.add_argument("--plot", metavar="FILE", help="draw the sweep there")


def run(arguments: argparse.Namespace) -> int:
    known = [*dict.fromkeys(program.group for program in PROGRAMS.values()), *PROGRAMS, *_PARTS]
    if unknown := [name for name in arguments.only if name not in known]:
        raise ValueError(f"there is no program or group named {unknown[0]!r}; there are {', '.join(known)}")
    if arguments.runs < 1:
        raise ValueError("--runs must be at least 1")
    if arguments.plot:
        if "sweep" not in arguments.only:
            raise ValueError("--plot draws the part 'sweep': name that too")
        roofline.check_can_draw(arguments.plot)
    chosen = [
        name
        for name, program in PROGRAMS.items()
        if not arguments.only or {name, program.group} & {*arguments.only}
    ]

    rows: dict[str, Any] = {}
    parts: dict[str, dict[str, Any]] = {part: {} for part in _PARTS}
    try:
        for number, name in enumerate(chosen, 1):
            _progress(f"[{number}/{len(chosen)}] {name}")
            rows[name] = measure(PROGRAMS[name], arguments.runs)
        for part in [name for name in _PARTS if name in (arguments.only or ["kernels"])]:
            for device in _devices(part, bool(arguments.only)):
                _progress(f"{part} on {device}")
                parts[part].setdefault(device, {}).update(_PARTS[part].compare(device, arguments.runs))
    except KeyboardInterrupt:
        _report(rows, parts, arguments.json)  # What was measured so far is not lost.
        raise
    _report(rows, parts, arguments.json)
    if arguments.plot:
        sweep.plot(next(iter(parts["sweep"].values())), arguments.plot)
    compared = [each for devices in parts.values() for each in devices.values()]
    return 0 if all(row["correct"] for each in (rows, *compared) for row in each.values()) else 1
