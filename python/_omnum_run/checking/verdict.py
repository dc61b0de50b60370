"""`omnum run --check`: runs a program on NumPy and on omnum, and compares its output and global arrays."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from typing import IO, Any

import numpy

from _omnum_run.checking.comparison import array_difference, differing_lines

AGREES, DIFFERS, CANNOT_TELL = range(3)


class _Input:
    """Gives each run the same standard input, unless it is a terminal. Nothing waits for a pipe to end."""

    def __init__(self) -> None:
        self.is_copied = sys.stdin is not None and not sys.stdin.isatty()
        self._chunks: list[bytes] = []
        self._lock = threading.Lock()

    def _chunk(self, number: int) -> bytes:
        if number >= len(self._chunks):
            with self._lock:
                if number == len(self._chunks):
                    self._chunks.append(os.read(0, 1 << 16))
        return self._chunks[number]

    def _copy_to(self, pipe: IO[bytes]) -> None:
        with contextlib.suppress(OSError), pipe:
            number = 0
            while chunk := self._chunk(number):
                pipe.write(chunk)
                number += 1

    def feed(self, pipe: IO[bytes] | None) -> None:
        if pipe is not None:
            threading.Thread(target=self._copy_to, args=[pipe], daemon=True).start()


class _Run:
    def __init__(self, command: list[str], environment: dict[str, str], folder: str, given: _Input) -> None:
        self._folder = tempfile.mkdtemp(dir=folder)
        with open(self._path("output"), "w+", errors="replace") as output:
            start = time.monotonic()
            process = subprocess.Popen(
                command,
                0,
                stdin=subprocess.PIPE if given.is_copied else None,
                stdout=output,
                env=environment | {"OMNUM_RUN_OUTCOME": self._folder},
            )
            given.feed(process.stdin)
            self.status = process.wait()
            output.seek(0)
            self.lines = output.read().splitlines()
        # A program that crashes, or calls os._exit, saves nothing.
        self.facts: dict[str, Any] = {"end": time.monotonic(), "arrays": []}
        with contextlib.suppress(FileNotFoundError), open(self._path("facts.json")) as file:
            self.facts = json.load(file)
        self.seconds = self.facts["end"] - start

    def _path(self, name: str) -> str:
        return os.path.join(self._folder, name)

    def array(self, name: str) -> Any:
        names = self.facts["arrays"]
        return numpy.load(self._path(f"{names.index(name)}.npy")) if name in names else None

    def line(self, number: int) -> str:
        return repr(self.lines[number]) if number < len(self.lines) else "missing"

    def costs(self) -> str:
        peak = f", {self.facts['peak'] / 1e6:.0f} MB at its peak" if "peak" in self.facts else ""
        return f"{self.seconds:.2f} s{peak}"


def _differences(first: _Run, second: _Run) -> dict[str, str]:
    """For each part of the outcome that differs, how the second does."""
    found = {
        f"line {i + 1} of the output": f"is {second.line(i)}, not {first.line(i)}"
        for i in differing_lines(first.lines, second.lines)
    }
    if first.status != second.status:
        found = {"the exit status": f"is {second.status}, not {first.status}"} | found
    for name in dict.fromkeys(first.facts["arrays"] + second.facts["arrays"]):
        if text := array_difference(first.array(name), second.array(name)):
            found[f"array {name}"] = text
    return found


def _first_of(differences: dict[str, str]) -> str:
    more = f" {len(differences) - 1} more lines or arrays differ." * (len(differences) > 1)
    return "{} {}.".format(*next(iter(differences.items()))) + more


def _verdict(plain: _Run, differences: dict[str, str], unsteady: dict[str, str]) -> tuple[int, str]:
    if unsteady:
        rest = {part: text for part, text in differences.items() if part not in unsteady}
        return CANNOT_TELL, (
            f"The program is not repeatable on NumPy itself: in another run {_first_of(unsteady)}\n"
            "Seed its random numbers, and print no times.\n"
            + (f"Besides that, on omnum {_first_of(rest)}" if rest else "All else agrees on omnum.")
        )
    if differences:
        return DIFFERS, (
            f"They DIFFER: on omnum {_first_of(differences)}\n"
            "That is no fault if it is a time, or a chaotic result that grows from rounding. "
            "Else please report it."
        )
    counts = len(plain.lines), len(plain.facts["arrays"])
    if not any(counts):
        return (
            CANNOT_TELL,
            "There is nothing to compare: the program printed nothing, and left no global array.",
        )
    return AGREES, "They agree within rounding. Lines of output: {}. Global arrays: {}.".format(*counts)


def _say(text: str) -> None:
    print(f"omnum: {text}", file=sys.stderr, flush=True)


def check(on_numpy: list[str], on_omnum: list[str], environment: dict[str, str]) -> int:
    """Takes the two commands, and gives the exit status."""
    _say(
        "The program runs twice, on NumPy and then on omnum, and writes any files twice. "
        "If the two differ, it runs on NumPy again."
    )
    environment = {"PYTHONHASHSEED": "0"} | environment | {"OMNUM_DISABLE": "0"}
    plainly, given = (
        environment | {"OMNUM_DISABLE": "1", "OMNUM_RUN_PREFIX": "", "OMNUM_RUN_PROFILE": ""},
        _Input(),
    )
    with tempfile.TemporaryDirectory() as folder:
        plain = _Run(on_numpy, plainly, folder, given)
        if plain.status != 0:
            print(*plain.lines, sep="\n", end="\n" * bool(plain.lines), flush=True)
            _say(f"The program fails on NumPy itself, with status {plain.status}.")
            return CANNOT_TELL
        ours = _Run(on_omnum, environment, folder, given)
        print(*ours.lines, sep="\n", end="\n" * bool(ours.lines), flush=True)
        differences = _differences(plain, ours)
        unsteady = (
            _differences(plain, _Run(on_numpy, plainly, folder, given))
            if differences and ours.status == 0
            else {}
        )
    status, text = _verdict(plain, differences, unsteady)
    gain = plain.seconds / ours.seconds
    _say(f"{text}\n  NumPy: {plain.costs()}\n  omnum: {ours.costs()}, {gain:.2f}x as fast")
    return status
