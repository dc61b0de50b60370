"""Where the time went, by the lines of the program."""

import atexit
import json
import linecache
import os
import sys
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from _omnum_run.folders import library_folders
from omnum import _native

Place = tuple[str, int]

# A line that moves so many bytes across the bus so often is told why, by the kind and the name of its spans.
_LARGE, _OFTEN = 1 << 16, 3
_REMEDIES = {
    ("upload", "ndarray"): "uploaded a plain ndarray, as at each use: convert it once, with x = np.array(x)",
    ("download", ""): "fetched an array. If it indexes a plain ndarray, convert that once, with np.array",
}


class Span(NamedTuple):
    """As in src/runtime/trace.h."""

    kind: str
    name: str
    device: str
    start: float
    seconds: float
    bytes: int
    place: Place
    fused: list[Place]
    thread: int
    tier: str


@dataclass
class Line:
    """What one line of the program caused. A kernel belongs to the line of the value that it stores."""

    file: str
    number: int
    kernels: Counter[str] = field(default_factory=Counter)  # by device
    seconds: float = 0  # of its kernels, their compiling and uploads included, and of its fallbacks
    bytes_moved: int = 0  # by its kernels, in their device's memory
    bytes_transferred: int = 0  # to and from devices
    compiles: int = 0
    compile_seconds: float = 0
    fallbacks: Counter[str] = field(default_factory=Counter)  # by function
    runs: Counter[str] = field(default_factory=Counter)  # by the reason that pending work was run here
    fused_into: set[Place] = field(default_factory=set)
    tiers: Counter[str] = field(default_factory=Counter)  # of its kernels on the CPU
    delegated: Counter[str] = field(default_factory=Counter)  # by function: NumPy ran it, being quicker
    _large_transfers: Counter[tuple[str, str]] = field(default_factory=Counter, repr=False, compare=False)

    def _add(self, span: Span) -> None:
        if span.kind in ("kernel", "fallback", "delegated"):
            self.seconds += span.seconds
            self.bytes_moved += span.bytes
        if span.kind in ("upload", "download"):
            self.bytes_transferred += span.bytes
            self._large_transfers[span.kind, span.name] += span.bytes >= _LARGE
        elif span.kind == "compile":
            self.compiles += 1
            self.compile_seconds += span.seconds
        elif span.kind == "kernel":
            self.kernels[span.device] += 1
            self.tiers.update([span.tier] if span.tier else [])
        else:
            {"run": self.runs, "fallback": self.fallbacks, "delegated": self.delegated}[span.kind][
                span.name
            ] += 1

    def _notes(self) -> list[str]:
        return [
            *(f"{count} x fallback to NumPy: {name}" for name, count in self.fallbacks.items()),
            *(f"{count} x left to NumPy, which is quicker: {name}" for name, count in self.delegated.items()),
            *(f"{count} x ran pending work: {reason}" for reason, count in self.runs.items()),
            *(f"{count} x {tier}" for tier, count in self.tiers.items()),
            *[f"{self.compile_seconds * 1e3:.0f} ms compiling"] * (self.compile_seconds > 0.001),
            *(
                f"{self._large_transfers[kind]} x {remedy}"
                for kind, remedy in _REMEDIES.items()
                if self._large_transfers[kind] >= _OFTEN
            ),
            *(f"fused into {_short(place)}" for place in sorted(self.fused_into)),
        ]


def _short(place: Place) -> str:
    return f"{os.path.basename(place[0])}:{place[1]}"


# The profiles that are open. They may nest.
_open: list["Profile"] = []


def _collect() -> None:
    spans = [Span(*each) for each in _native.take_spans()]
    for profile in _open:
        profile._spans += spans


def _trace(is_on: bool) -> None:
    _native.set_tracing(is_on, [os.fsencode(each) for each in (*library_folders(), "<frozen ", "<omnum")])


class Profile:
    """Records every thread's work while it is open. Each kernel is then waited for, so that it can be timed.

    On exit it runs the pending work, and writes the trace if it was given a file.
    """

    def __init__(self, trace: str | os.PathLike[str] | None = None) -> None:
        self._file = trace
        self._spans: list[Span] = []
        self.seconds = 0.0

    def __enter__(self) -> "Profile":
        _native.synchronize()
        _collect()
        _open.append(self)
        _trace(True)
        self._start = time.perf_counter()
        return self

    def __exit__(self, *_: object) -> None:
        try:
            _native.synchronize()
        finally:
            self.seconds = time.perf_counter() - self._start
            _collect()
            _open.remove(self)
            _trace(bool(_open))
        if self._file is not None:
            self.save(self._file)

    @property
    def lines(self) -> list[Line]:
        """The slowest first."""
        _collect()
        lines: dict[Place, Line] = {}
        for span in self._spans:
            for place in (span.place, *span.fused):
                if place not in lines:
                    lines[place] = Line(*place)
                if place != span.place:
                    lines[place].fused_into.add(span.place)
            lines[span.place]._add(span)
        return sorted(lines.values(), key=lambda line: (-line.seconds, line.file, line.number))

    def report(self, most: int | None = 30) -> str:
        """A table of the slowest lines. One with a fallback is always in it."""
        lines = self.lines
        shown = [line for i, line in enumerate(lines) if most is None or i < most or line.fallbacks]
        busy = sum(line.seconds for line in lines)
        rows = [
            f"omnum: {busy:.3f} s of {self.seconds:.3f} s in kernels and fallbacks. "
            "The rest is Python and small work.",
            f"{'ms':>9} {'kernels':>7} {'device':9} {'MB moved':>9} {'MB sent':>8} {'compiles':>8}  line",
        ]
        for line in shown:
            text = linecache.getline(line.file, line.number).strip()[:80]
            rows.append(
                f"{line.seconds * 1e3:9.2f} {line.kernels.total():7} {','.join(line.kernels):9} "
                f"{line.bytes_moved / 1e6:9.1f} {line.bytes_transferred / 1e6:8.1f} {line.compiles:8}  "
                f"{_short((line.file, line.number))}  {text}"
            )
            rows += [f"{'':60}{note}" for note in line._notes()]
        return "\n".join(rows + [f"{len(lines) - len(shown)} more lines"] * (len(lines) > len(shown)))

    def __repr__(self) -> str:
        return self.report()

    def save(self, file: str | os.PathLike[str]) -> None:
        """Writes a trace in Chrome's format, which ui.perfetto.dev opens."""
        _collect()
        threads: dict[int, int] = {}
        zero = min((span.start for span in self._spans), default=0)

        def event(span: Span) -> dict[str, Any]:
            details = {"line": "{}:{}".format(*span.place), "device": span.device, "bytes": span.bytes}
            return {
                "name": span.name if span.kind == "kernel" else f"{span.kind} {span.name}".strip(),
                "cat": span.kind,
                "ph": "X",
                "ts": (span.start - zero) * 1e6,
                "dur": span.seconds * 1e6,
                "pid": os.getpid(),
                "tid": threads.setdefault(span.thread, len(threads) + 1),
                "args": details | {"fused": [_short(place) for place in span.fused], "tier": span.tier},
            }

        events = [event(span) for span in sorted(self._spans, key=lambda span: span.start)]
        with open(file, "w") as out:
            json.dump({"traceEvents": events, "displayTimeUnit": "ms"}, out)


def until_exit(trace: str) -> None:
    """For `omnum run --profile`. Work that is pending at the exit is not the program's, and is not run."""
    profile, process = Profile().__enter__(), os.getpid()

    @atexit.register
    def report() -> None:
        if os.getpid() == process:
            profile.seconds = time.perf_counter() - profile._start
            profile.save(trace)
            print(f"{profile.report()}\nThe trace is in {trace}", file=sys.stderr)
