"""The part of `omnum bench` that looks for valleys: single operations at each size and layout."""

import math
import statistics
import time
from collections.abc import Iterator
from typing import Any

import numpy

import omnum
from omnum import _native
from omnum._bench.timing import Orders, Row, Rows, difference, verdict

# Powers of ten, and both sides of the sizes from which some work, and then all work, is deferred.
SIZES = (1, 10, 100, 1000, 3000, 10**4, 30_000, 40_000, 10**5, 10**6, 10**7, 10**8)
# Of one timed loop. Short loops in turn see the same machine.
LOOP_SECONDS = 0.001

# On float32 matrices `a` and `b`, and a mask `m`.
OPERATIONS = (
    "a + b",
    "a * 2",
    "a / b",
    "a < b",
    "np.multiply(a, 1, out=a)",
    "np.maximum(a, b)",
    "np.where(m, a, b)",
    "np.sqrt(a)",
    "np.exp(a)",
    "np.log(a)",
    "np.sin(a)",
    "np.tanh(a)",
    "a ** b",
    "a.astype(np.int32)",
    "a.copy()",
    "np.concatenate([a, b])",
    "a.sum()",
    "a.sum(axis=0)",
    "a.max(axis=1)",
    "a.argmax()",
    "a.std()",
    "m.any()",
    "a.cumsum(axis=1)",
    "a[m]",
)

# From a matrix that is twice as wide as wanted.
LAYOUTS: dict[str, Any] = {
    "contiguous": lambda np, x: np.array(x[:, ::2]),
    "strided": lambda np, x: np.array(x)[:, ::2],
    "transposed": lambda np, x: np.array(x[:, ::2]).T,
}


def _loop(operation: str, np: Any, is_deferred: bool) -> Any:
    """A function that runs it so many times, and gives the seconds and the last result."""
    names = {"np": np, "clock": time.perf_counter, "submit": _native.submit, "wait": omnum.synchronize}
    exec(
        "def loop(a, b, m, count):\n"
        "    start = clock()\n"
        f"    for _ in range(count): result = {operation}{'; submit()' * is_deferred}\n"
        f"    {'wait()' * is_deferred}\n"
        "    return clock() - start, result",
        names,
    )
    return names["loop"]


def _loop_on_omnum(operation: str, operands: list[Any]) -> Any:
    """A deferred result must be run in each turn, or the next would drop it uncomputed."""
    omnum.synchronize()
    launched = omnum.stats()["kernels"]
    _, result = _loop(operation, omnum, False)(*operands, 1)
    is_pending = bool(omnum.explain(result).kernels)
    omnum.synchronize()
    is_deferred = is_pending or omnum.stats()["kernels"] != launched
    return _loop(operation, omnum, is_deferred)


def _measure(operation: str, theirs: list[Any], ours: list[Any], runs: int) -> dict[str, Any]:
    on_omnum = _loop_on_omnum(operation, ours)
    _, result = on_omnum(*ours, 1)
    on_numpy = _loop(operation, numpy, False)
    seconds, reference = on_numpy(*theirs, 1)
    # Some of its elements stand for a large result.
    got, want = (numpy.asarray(x).flat[:: 1 + x.size // 5000].astype(float) + 1 for x in (result, reference))
    correct = result.shape == reference.shape and (not got.size or difference([got], [want]) <= 1e-3)
    del result, reference
    count = math.ceil(LOOP_SECONDS / max(seconds / 2, 1e-6))
    turns = runs if seconds > 10 * LOOP_SECONDS else 3 * runs
    ratios = [on_numpy(*theirs, count)[0] / on_omnum(*ours, count)[0] for _ in range(turns)]
    return {"speedup": statistics.median(ratios), "correct": bool(correct)}


def compare(device: str, orders: Orders) -> Rows:
    rng = numpy.random.default_rng(0)
    for size in SIZES:
        height = math.isqrt(size)
        a, b = (rng.random((height, size // height * 2), "float32") + 0.5 for _ in range(2))
        for layout, arrange in LAYOUTS.items():
            with omnum.use(device):
                theirs, ours = ([arrange(np, x) for x in (a, b, a < b)] for np in (numpy, omnum))
                for operation in OPERATIONS:
                    place = {"operation": operation, "layout": layout, "size": size}
                    row = place | _measure(operation, theirs, ours, orders.runs)
                    yield f"{operation}, {layout}, {size}", row
            del theirs, ours


def _lines(rows: dict[str, Row]) -> dict[tuple[str, str], list[dict[str, Any]]]:
    lines: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for row in rows.values():
        lines.setdefault((row["layout"], row["operation"]), []).append(row)
    return dict(sorted(lines.items(), key=lambda line: line[0][0]))


def table(title: str, measured: Rows) -> Iterator[str]:
    yield f"Sweep on {title}: speed-up over NumPy by the number of elements, in float32"
    yield f"{'':37}" + "".join(f"{size:7.0e}" for size in SIZES)
    # Each line has all the sizes, and so waits for the largest.
    if not (rows := dict(measured)):
        return
    for (layout, operation), line in _lines(rows).items():
        figures = "".join(f"{row['speedup']:7.2f}" for row in line)
        yield f"{layout:11}{operation:26}{figures}{verdict(min(line, key=lambda r: r['correct']))}"
    lowest = min(rows, key=lambda name: rows[name]["speedup"])
    low = sum(row["speedup"] < 0.8 for row in rows.values())
    yield f"{low} of {len(rows)} are under 0.8x. The lowest is {rows[lowest]['speedup']:.2f}x: {lowest}"


def plot(rows: dict[str, Row], file: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 3.6), layout="constrained")
    panels = dict(zip(LAYOUTS, figure.subplots(1, len(LAYOUTS), sharey=True), strict=True))
    for layout, panel in panels.items():
        speeds = [[row["speedup"] for row in line] for key, line in _lines(rows).items() if key[0] == layout]
        panel.loglog(SIZES, numpy.transpose(speeds), color="0.7", linewidth=0.6)
        panel.loglog(SIZES, numpy.exp(numpy.log(speeds).mean(axis=0)), "o-", label="geometric mean")
        panel.axhline(0.8, color="tab:red", linestyle="--", linewidth=1, label="0.8x")
        panel.set(title=layout, xlabel="elements")
    panels["contiguous"].set(ylabel="speed-up of each operation")
    panels["contiguous"].legend(loc="upper left")
    figure.savefig(file, dpi=80)
