"""Where the time went, by the lines of the program."""

import atexit
import json
import os
import sys
import time
from types import FrameType, FunctionType
from typing import Any

import numpy

from _omnum_run import folders, loop_hooks, packages
from omnum import _native
from omnum._profile import loops
from omnum._profile.lines import CAUSES, Line, Place, Span, Stays, lines_of
from omnum._profile.report import as_text, short

# The profiles that are open. They may nest.
_open: list["Profile"] = []


def _collect() -> None:
    # The lines' times come first, or the last line would be charged for reading the spans.
    stays = [Stays(*each) for each in _native.take_line_times()]
    spans = [Span(*each) for each in _native.take_spans()]
    for profile in _open:
        profile._spans += spans
        profile._stays += stays


def _owner_of(file: str) -> str:
    """Of a file that is not the program's own: see src/binding/tools/places.h."""
    if "importlib" in file and file.startswith("<"):
        return "Importer"
    if file.startswith(folders.own_folders()):
        return "Omnum"
    return "Package" if not file.startswith("<") and packages.gets_omnum("", file) else "Library"


def _function_of(frame: FrameType) -> str:
    """For a decorator's wrapper, the function that it wraps."""
    code = frame.f_code
    name = getattr(code, "co_qualname", code.co_name)
    held = (frame.f_locals.get(each) for each in code.co_freevars)
    wrapped = next((each for each in held if type(each) is FunctionType), None)
    if wrapped is not None:
        return f"{wrapped.__module__}.{wrapped.__qualname__}"
    return f"{frame.f_globals.get('__name__')}.{name}"


def _trace(is_on: bool) -> None:
    # Code that a library generates is named as that of `python -c` is.
    generated = ["<frozen ", "<omnum"] + ["<string>"] * (sys.argv[:1] != ["-c"])
    libraries = (*folders.library_folders(), *generated, os.path.join(os.path.dirname(numpy.__file__), ""))
    _native.set_tracing(is_on, [os.fsencode(each) for each in libraries], _owner_of, _function_of)


class Profile:
    """Records every thread's work while it is open. Each kernel is then waited for, so that it can be timed.
    The thread that opens it has each of its lines timed too.

    On exit it runs the pending work, and writes the trace if it was given a file.
    """

    def __init__(self, trace: str | os.PathLike[str] | None = None) -> None:
        self._file = trace
        self._spans: list[Span] = []
        self._stays: list[Stays] = []
        self._loops_before: dict[Place, loops.Loop] = {}
        self._loops_after: dict[Place, loops.Loop] | None = None
        self.seconds = 0.0

    def __enter__(self) -> "Profile":
        _native.synchronize()
        _collect()
        self._loops_before, self._loops_after = loops.totals(), None
        _open.append(self)
        loop_hooks.registry.is_profiled = True
        _trace(True)
        self._start = time.perf_counter()
        return self

    def __exit__(self, *_: object) -> None:
        try:
            _native.synchronize()
        finally:
            self._close()
        if self._file is not None:
            self.save(self._file)

    def _close(self) -> None:
        self.seconds = time.perf_counter() - self._start
        _collect()
        self._loops_after = loops.totals()
        _open.remove(self)
        loop_hooks.registry.is_profiled = bool(_open)
        _trace(bool(_open))

    def _loops(self) -> dict[Place, loops.Loop]:
        return loops.between(
            self._loops_before, loops.totals() if self._loops_after is None else self._loops_after
        )

    def _lines(self) -> tuple[list[Line], list[Line]]:
        _collect()
        return lines_of(
            self._spans, self._stays, {place: loop.seconds for place, loop in self._loops().items()}
        )

    @property
    def lines(self) -> list[Line]:
        """Those that had a part in a kernel, a transfer or a call of NumPy's. The slowest come first."""
        return sorted(self._lines()[0], key=lambda line: (-line.seconds, line.file, line.number))

    @property
    def causes(self) -> dict[str, float]:
        """The seconds of all lines, by cause."""
        lines = [line for some in self._lines() for line in some]
        return {cause: sum(line.causes[cause] for line in lines) for cause in CAUSES}

    def report(self, most: int | None = 30) -> str:
        """The time by cause, the changes that would help most, and the slowest lines or, with None, all."""
        lines = [line for some in self._lines() for line in some]
        return as_text(lines, self._loops(), self.causes, self.seconds, most)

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
                "args": details
                | {
                    "fused": [short(place) for place, _ in span.shares if place != span.place],
                    "tier": span.tier,
                },
            }

        events = [event(span) for span in sorted(self._spans, key=lambda span: span.start)]
        with open(file, "w") as out:
            json.dump({"traceEvents": events, "displayTimeUnit": "ms"}, out)


def until_exit(trace: str) -> None:
    """For `omnum run --profile`. Work that is pending at the exit is not the program's, and is not run."""
    profile, process = Profile().__enter__(), os.getpid()

    @atexit.register
    def finish() -> None:
        if os.getpid() == process:
            profile._close()
            profile.save(trace)
            print(f"{profile.report()}\nThe trace is in {trace}", file=sys.stderr)
