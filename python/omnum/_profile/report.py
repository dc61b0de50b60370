"""A profile as text: the causes, the changes that would help most, and the lines."""

import linecache
import os
from collections import Counter
from collections.abc import Iterator

from _omnum_run import folders, type_tests
from omnum._profile.lines import (
    CALLS,
    CAUSES,
    COMPILING,
    FALLBACKS,
    IMPORTS,
    KERNELS,
    LIBRARIES,
    LOOPS,
    PYTHON,
    TRANSFERS,
    Line,
    Place,
)
from omnum._profile.loops import Loop, around

# A line is worth a row from this share of the time on, and a remedy from the second.
_LEAST_SHARE, _LEAST_GAIN = 0.005, 0.02
# A line that does something so often does it in a loop.
_OFTEN = 3
_MOST_LIBRARY_FUNCTIONS = 8
_TRANSFER_REMEDIES = {
    ("upload", "ndarray"): "uploaded a plain ndarray, as at each use: convert it once, with x = np.array(x)",
    ("download", ""): "fetched an array. If it indexes a plain ndarray, convert that once, with np.array",
}

# By the file that IPython has compiled a cell as.
cell_names: dict[str, str] = {}


def short(place: Place) -> str:
    file, number = place
    installed = folders.installed_module(file)
    return f"{cell_names.get(file) or (installed[0] if installed else os.path.basename(file))}:{number}"


def _source(line: Line) -> str:
    return linecache.getline(line.file, line.number).strip()


def _labelled(line: Line) -> str:
    return f"{short((line.file, line.number))}  {_source(line)[:80]}".rstrip()


def _transfer_notes(line: Line) -> list[str]:
    counts = line._large_transfers
    return [f"{counts[kind]} x {text}" for kind, text in _TRANSFER_REMEDIES.items() if counts[kind] >= _OFTEN]


def _remedies(line: Line, known: dict[Place, Loop]) -> Iterator[tuple[float, str]]:
    """Each with the seconds that it bears on. None is given unless the user can apply it, and would gain."""
    causes, is_repeated = line.causes, line.hits >= _OFTEN
    yield causes[COMPILING], "Kernels were compiled. They are cached, so the next run is quicker."
    if folders.installed_module(line.file):
        return
    if line.fallbacks:
        yield (
            causes[FALLBACKS],
            f"NumPy ran {', '.join(line.fallbacks)}. OMNUM_FALLBACK=warn names any argument to blame.",
        )
    # A conversion takes a pass of its own, which one use does not repay.
    if is_repeated:
        yield (
            line._on_ndarrays,
            "NumPy worked on a plain ndarray here. If it is the same one each time, convert it before the "
            "loop, with x = np.array(x).",
        )
    if line.runs["shared memory"] >= _OFTEN * max(line.hits, 1):
        yield (
            causes[KERNELS] / 2,
            "These operations ran one by one, since an ndarray shares an operand's memory. "
            "Work on a copy, with x = np.array(x).",
        )
    if notes := _transfer_notes(line):
        yield causes[TRANSFERS], " ".join(notes)
    is_small_calls = is_repeated and causes[CALLS] > causes[KERNELS] and not line.kernels
    is_in_python = (is_small_calls or line.hits >= 100 * _OFTEN) and not causes[LOOPS]
    # Compiling a loop gains nothing if most of its time is a library's.
    seconds = causes[PYTHON] + causes[CALLS] * is_small_calls
    if is_in_python and seconds > causes[LIBRARIES] and (remedy := _loop_remedy(line, known)):
        yield seconds, f"It ran {line.hits:,} times in Python. {remedy}"


def _loop_remedy(line: Line, known: dict[Place, Loop]) -> str | None:
    loop = around((line.file, line.number), known)
    if loop and loop.obstacle:
        return f"Its loop is not compiled because of {_obstacle(loop)}. Move that out, or rewrite it."
    if loop and loop.iterations:
        return "That was while its loop's code was made. The code is cached, so the next run is quicker."
    if type_tests.is_rewriting:
        return None
    return "Its loop was not compiled. A plain import compiles only hot functions: try `omnum run`."


def _obstacle(loop: Loop) -> str:
    return f"{loop.obstacle}, at {short(loop.obstacle_at)}"


def _loop_list(lines: list[Line], known: dict[Place, Loop], total: float) -> list[str]:
    """The compiled loops, and the others in which Python has spent some time."""
    in_python: Counter[Loop] = Counter()
    for line in lines:
        if line.hits >= _OFTEN and not line.kernels and (loop := around((line.file, line.number), known)):
            in_python[loop] += line.causes[PYTHON] + line.causes[CALLS]  # type: ignore[assignment]
    hot = {loop for loop, seconds in in_python.items() if seconds >= _LEAST_GAIN * total and loop.obstacle}
    rows = []
    for loop in sorted(hot | {each for each in known.values() if each.iterations}):
        state = f"compiled: {loop.iterations:,} iterations" if loop.iterations else "not compiled:"
        if loop.obstacle:
            state += f", and {loop.exits:,} in Python for" if loop.iterations else ""
            state += f" {_obstacle(loop)}"
        rows.append(f"  {short((loop.file, loop.number))}  {state}")
    return ["Loops:", *rows] if rows else []


def _library_list(lines: list[Line], total: float) -> list[str]:
    by_function: dict[str, dict[Place, float]] = {}
    for line in lines:
        for function, seconds in line.libraries.items():
            by_function.setdefault(function, {})[line.file, line.number] = seconds
    slowest = sorted(((sum(places.values()), name) for name, places in by_function.items()), reverse=True)
    rows = [
        f"{seconds:9.3f} s {seconds / total:4.0%}  {name}, "
        f"from {short(max(by_function[name], key=by_function[name].__getitem__))}"
        for seconds, name in slowest[:_MOST_LIBRARY_FUNCTIONS]
        if seconds >= _LEAST_GAIN * total
    ]
    return ["In libraries:", *rows] if rows else []


def _advice(lines: list[Line], known: dict[Place, Loop], total: float) -> list[str]:
    found = [
        (*max(_remedies(line, known)), line) for line in lines if line.wall_seconds >= _LEAST_GAIN * total
    ]
    best = sorted((each for each in found if each[0] >= _LEAST_GAIN * total), key=lambda each: -each[0])[:3]
    rows = [
        f"  {number}. {_labelled(line)}\n     {seconds:.3f} s. {remedy}"
        for number, (seconds, remedy, line) in enumerate(best, 1)
    ]
    return ["What would help most:", *rows] if rows else ["No change to the program stands out."]


def _notes(line: Line) -> list[str]:
    return [
        *(f"{count} x fallback to NumPy: {name}" for name, count in line.fallbacks.items()),
        *(f"{count} x left to NumPy, which is quicker: {name}" for name, count in line.delegated.items()),
        *(f"{count} x ran pending work: {reason}" for reason, count in line.runs.items()),
        *(f"{count} x {tier}" for tier, count in line.tiers.items()),
        *(f"{count} x on {device}" for device, count in line.kernels.items() if device != "cpu"),
        *[f"{line.compile_seconds * 1e3:.0f} ms compiling"] * (line.compile_seconds > 0.001),
        *_transfer_notes(line),
        *["fused into " + ", ".join(map(short, sorted(line.fused_into)[:3]))] * bool(line.fused_into),
    ]


def _table(lines: list[Line], total: float, most: int | None) -> list[str]:
    least = _LEAST_SHARE * (total - sum(line.causes[IMPORTS] for line in lines))

    def is_shown(rank: int, line: Line) -> bool:
        is_notable = line.fallbacks or line.delegated or _transfer_notes(line)
        return bool(most is None or is_notable or (rank < most and line.wall_seconds >= least))

    rows, rest = [f"{'ms':>9} {'':>4} {'mostly':21} {'kernels':>7} {'MB moved':>9} {'MB sent':>8}  line"], []
    for rank, line in enumerate(sorted(lines, key=lambda line: -line.wall_seconds)):
        if not is_shown(rank, line):
            rest.append(line.wall_seconds)
            continue
        cause = max(CAUSES, key=line.causes.__getitem__)
        rows.append(
            f"{line.wall_seconds * 1e3:9.2f} {line.wall_seconds / total:4.0%} {cause:21} "
            f"{line.kernels.total():7} {line.bytes_moved / 1e6:9.1f} {line.bytes_transferred / 1e6:8.1f}  "
            f"{_labelled(line)}"
        )
        rows += [f"{'':15}{'; '.join(notes)}"] if (notes := _notes(line)) else []
    return rows + [f"{sum(rest) * 1e3:9.2f} {sum(rest) / total:4.0%} in {len(rest)} more lines"] * bool(rest)


def as_text(
    lines: list[Line], known: dict[Place, Loop], causes: dict[str, float], seconds: float, most: int | None
) -> str:
    total = max(seconds, sum(causes.values()), 1e-9)
    summary = [
        f"{each:9.3f} s {each / total:4.0%}  {cause}"
        for cause, each in sorted(causes.items(), key=lambda item: -item[1])
        if each > 0
    ]
    parts = (
        [f"omnum: {total:.3f} s, by cause:", *summary],
        _advice(lines, known, total - causes[IMPORTS]),
        _library_list(lines, total),
        _loop_list(lines, known, total),
        _table(lines, total, most),
    )
    return "\n\n".join("\n".join(part) for part in parts if part)
