"""The part of `omnum bench` that shows what automatic placement gains over the CPU alone.

Each setting has a process of its own, which runs all the programs in turn. The first has an empty cache.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

from omnum._bench.programs import PROGRAMS
from omnum._bench.timing import Orders, Row, Rows, verdict


def _bench(device: str, cache: str, runs: int) -> dict[str, Any]:
    command = [sys.executable, "-m", "omnum", "bench", "--json", f"--runs={runs}", *PROGRAMS]
    environment = os.environ | {"OMNUM_DEVICE": device, "OMNUM_CACHE_DIR": cache}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    if not result.stdout:
        raise RuntimeError(f"the programs failed under OMNUM_DEVICE={device}:\n{result.stderr[-2000:]}")
    programs: dict[str, Any] = json.loads(result.stdout)["programs"]
    return programs


def compare(device: str, orders: Orders) -> Rows:
    with tempfile.TemporaryDirectory() as cache:
        cold, warm, cpu = (_bench(setting, cache, orders.runs) for setting in ("auto", "auto", "cpu"))
    for name, row in cpu.items():
        compared = {
            "group": row["group"],
            "numpy_ms": row["numpy_ms"],
            "cpu_first": row["first_speedup"],
            "cold_first": cold[name]["first_speedup"],
            "warm_first": warm[name]["first_speedup"],
            "cpu": row["speedup"],
            "cold": cold[name]["speedup"],
            "warm": warm[name]["speedup"],
            "gpu_share": warm[name]["gpu_share"],
            "correct": all(each[name]["correct"] for each in (cpu, cold, warm)),
        }
        yield name, compared


def table(title: str, rows: Rows) -> Iterator[str]:
    columns = ("cpu_first", "cold_first", "warm_first", "cpu", "cold", "warm")
    yield f"Speed-ups over NumPy beside {title}: on the CPU, and under auto with a cold and a warm cache"
    yield f"{'':29}{'first run':^27}{'later runs':^27}"
    yield f"{'':20}{'NumPy ms':>9}" + 2 * f"{'CPU':>9}{'cold':>9}{'warm':>9}" + f"{'on GPU':>8}  result"
    groups: dict[str, list[Row]] = {}
    for name, row in rows:
        groups.setdefault(row["group"], []).append(row)
        figures = "".join(f"{row[column]:8.2f}x" for column in columns)
        yield f"{name:20}{row['numpy_ms']:9.1f}{figures}{row['gpu_share']:8.0%}{verdict(row)}"
    for group, members in groups.items():
        means = (statistics.geometric_mean(row[column] for row in members) for column in columns)
        yield f"{'Geometric mean, ' + group:29}" + "".join(f"{mean:8.2f}x" for mean in means)
