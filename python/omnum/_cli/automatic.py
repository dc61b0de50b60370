"""The part of `omnum bench` that shows what automatic placement gains over the CPU alone.

Each setting has a process of its own, which runs all the programs in turn. The first has an empty cache.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from typing import Any

from omnum._cli.programs import PROGRAMS
from omnum._cli.timing import Rows, verdict


def _bench(device: str, cache: str, runs: int) -> dict[str, Any]:
    command = [sys.executable, "-m", "omnum", "bench", "--json", f"--runs={runs}", *PROGRAMS]
    environment = os.environ | {"OMNUM_DEVICE": device, "OMNUM_CACHE_DIR": cache}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    if not result.stdout:
        raise RuntimeError(f"the programs failed under OMNUM_DEVICE={device}:\n{result.stderr[-2000:]}")
    programs: dict[str, Any] = json.loads(result.stdout)["programs"]
    return programs


def compare(device: str, runs: int) -> Rows:
    with tempfile.TemporaryDirectory() as cache:
        cold, warm, cpu = (_bench(setting, cache, runs) for setting in ("auto", "auto", "cpu"))
    return {
        name: {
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
        for name, row in cpu.items()
    }


def table(title: str, rows: Rows) -> str:
    columns = ("cpu_first", "cold_first", "warm_first", "cpu", "cold", "warm")
    lines = [
        f"Speed-ups over NumPy beside {title}: on the CPU alone, and under auto with a cold and a warm cache",
        f"{'':29}{'first run':^27}{'later runs':^27}",
        f"{'':20}{'NumPy ms':>9}" + 2 * f"{'CPU':>9}{'cold':>9}{'warm':>9}" + f"{'on GPU':>8}  result",
    ]
    for name, row in rows.items():
        figures = "".join(f"{row[column]:8.2f}x" for column in columns)
        lines.append(f"{name:20}{row['numpy_ms']:9.1f}{figures}{row['gpu_share']:8.0%}{verdict(row)}")
    for group in dict.fromkeys(row["group"] for row in rows.values()):
        members = [row for row in rows.values() if row["group"] == group]
        means = (statistics.geometric_mean(row[column] for row in members) for column in columns)
        lines.append(f"{'Geometric mean, ' + group:29}" + "".join(f"{mean:8.2f}x" for mean in means))
    return "\n".join(lines)
