"""What each line of a program has cost, and why."""

import functools
import itertools
import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from _omnum_run import folders

Place = tuple[str, int]

KERNELS, NUMPY, FALLBACKS, CALLS = "kernels", "NumPy on large arrays", "fallbacks", "small calls"
TRANSFERS, COMPILING, PYTHON, LOOPS = "transfers", "compiling", "Python", "compiled loops"
LIBRARIES, IMPORTS = "libraries", "imports"
CAUSES = (KERNELS, NUMPY, FALLBACKS, CALLS, TRANSFERS, COMPILING, PYTHON, LOOPS, LIBRARIES, IMPORTS)
_CAUSE_OF_SPAN = {"kernel": KERNELS, "fallback": FALLBACKS, "delegated": NUMPY, "compile": COMPILING}
# Of a transfer that is worth a remark.
_LARGE_BYTES = 1 << 16


class Span(NamedTuple):
    """As in src/runtime/trace.h."""

    kind: str
    name: str
    device: str
    start: float
    seconds: float
    own_seconds: float
    bytes: int
    place: Place
    shares: list[tuple[Place, float]]
    thread: int
    tier: str


class Stays(NamedTuple):
    """A line's wall time outside spans: see src/binding/tools/line_timer.cpp."""

    place: Place
    hits: int
    python: float
    calls: float
    large_calls: float  # ours, in which NumPy made or updated a large array
    on_ndarrays: float  # NumPy's, which the line itself made, on large ndarrays
    transfers: float
    imports: float
    callees: dict[str, float]  # by a library's function, or the path of its compiled code


@dataclass
class Line:
    """What one line of the program caused.

    A kernel is counted for the line whose value it stores. Its time is shared among all that it computes.
    """

    file: str
    number: int
    kernels: Counter[str] = field(default_factory=Counter)  # by device
    seconds: float = 0  # its share of kernels, their compiling and uploads included, and its fallbacks
    bytes_moved: int = 0  # by its kernels, in their device's memory
    bytes_transferred: int = 0  # to and from devices
    compiles: int = 0
    compile_seconds: float = 0
    fallbacks: Counter[str] = field(default_factory=Counter)  # by function
    runs: Counter[str] = field(default_factory=Counter)  # by the reason that pending work was run here
    fused_into: set[Place] = field(default_factory=set)
    tiers: Counter[str] = field(default_factory=Counter)  # of its kernels on the CPU
    delegated: Counter[str] = field(default_factory=Counter)  # by function: NumPy ran it, being quicker
    # All its seconds, by cause, and how often it began.
    causes: dict[str, float] = field(default_factory=lambda: dict.fromkeys(CAUSES, 0.0), compare=False)
    hits: int = field(default=0, compare=False)
    libraries: dict[str, float] = field(default_factory=dict, compare=False)  # seconds, by function
    _on_ndarrays: float = field(default=0, repr=False, compare=False)
    _large_transfers: Counter[tuple[str, str]] = field(default_factory=Counter, repr=False, compare=False)

    @property
    def wall_seconds(self) -> float:
        return sum(self.causes.values())

    def _count(self, span: Span) -> None:
        if span.kind in ("upload", "download"):
            self.bytes_transferred += span.bytes
            self._large_transfers[span.kind, span.name] += span.bytes >= _LARGE_BYTES
        elif span.kind == "compile":
            self.compiles += 1
            self.compile_seconds += span.seconds
        elif span.kind == "kernel":
            self.bytes_moved += span.bytes
            self.kernels[span.device] += 1
            self.tiers.update([span.tier] if span.tier else [])
        else:
            counters = {"run": self.runs, "fallback": self.fallbacks, "delegated": self.delegated}
            counters[span.kind][span.name] += 1

    def _add(self, stays: Stays) -> None:
        self.hits += stays.hits
        self._on_ndarrays += stays.on_ndarrays
        for cause, seconds in (
            (PYTHON, stays.python),
            (CALLS, stays.calls),
            (NUMPY, stays.large_calls + stays.on_ndarrays),
            (TRANSFERS, stays.transfers),
            (IMPORTS, stays.imports),
            (LIBRARIES, sum(stays.callees.values())),
        ):
            self.causes[cause] += seconds
        for callee, seconds in stays.callees.items():
            name = _public_name(callee)
            self.libraries[name] = self.libraries.get(name, 0) + seconds


@functools.cache
def _public_name(callee: str) -> str:
    """A function is defined in a private module, and known by the package that exports it."""
    if os.path.isabs(callee):
        installed = folders.installed_module(callee)
        package = installed[0].split(".") if installed else os.path.basename(callee).split(".")[:1]
        public = itertools.takewhile(lambda part: part.isidentifier() and part[0] != "_", package)
        return f"compiled code of {'.'.join(public) or package[0]}"
    *owners, function = callee.split(".")
    return ".".join([*owners[:1], *(part for part in owners[1:] if not part.startswith("_")), function])


class _Lines(dict[Place, Line]):
    def __missing__(self, place: Place) -> Line:
        return self.setdefault(place, Line(*place))


def lines_of(
    spans: Iterable[Span], stays: Iterable[Stays], in_loops: dict[Place, float]
) -> tuple[list[Line], list[Line]]:
    """Those that have a span, and the others."""
    lines = _Lines()
    for span in spans:
        lines[span.place]._count(span)
        shares = span.shares if any(cost for _, cost in span.shares) else [(span.place, 1.0)]
        whole = sum(cost for _, cost in shares)
        for place, cost in shares:
            line = lines[place]
            line.seconds += span.seconds * cost / whole * (span.kind in ("kernel", "fallback", "delegated"))
            line.causes[_CAUSE_OF_SPAN.get(span.kind, TRANSFERS)] += span.own_seconds * cost / whole
            line.fused_into |= {span.place} - {place}
    count = len(lines)
    for each in stays:
        lines[each.place]._add(each)
    # A compiled loop is one of our calls, on the line of its head.
    for place in in_loops.keys() & lines.keys():
        causes = lines[place].causes
        causes[LOOPS] = min(in_loops[place], causes[CALLS])
        causes[CALLS] -= causes[LOOPS]
    found = list(lines.values())
    return found[:count], found[count:]
