"""One run of a checked program, and what it has left."""

import contextlib
import json
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from typing import IO, Any

from _omnum_run.checking import files
from _omnum_run.checking.journal import Journal


class Input:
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


class Run:
    """`conditions` are for `outcome.begin`. What the run leaves is kept under `folder`."""

    def __init__(
        self,
        command: list[str],
        environment: dict[str, str],
        conditions: dict[str, Any],
        folder: str,
        given: Input,
    ) -> None:
        self._folder = tempfile.mkdtemp(dir=folder)
        with open(self._path("conditions.json"), "w") as file:
            json.dump(conditions, file)
        before = files.stamps()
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
            try:
                self.status = process.wait()
            except KeyboardInterrupt:
                # It has had the signal too.
                process.wait()
                if conditions["probe"] is not None:
                    Journal(self._folder).undo()
                raise
            output.seek(0)
            self.output = output.read()
        # A program that crashes, or calls os._exit, saves nothing.
        self.facts: dict[str, Any] = {
            "end": time.monotonic(),
            "readings": {},
            "places": {},
            "left_out": {},
        }
        self.facts["failed"] = {"*": "the program ended without running its exit handlers"}
        with contextlib.suppress(FileNotFoundError, ValueError), open(self._path("facts.json")) as file:
            self.facts = json.load(file)
        self.journal = Journal(self._folder)
        self.seconds = self.facts["end"] - start
        # Copies, by the files' names.
        self.files: dict[str, str] = {}
        for path, first in sorted(files.written_since(before, self.journal.written()).items()):
            if path != environment.get("OMNUM_RUN_PROFILE") and not path.startswith(folder):
                self._keep(path, first)

    def _path(self, name: str) -> str:
        return os.path.join(self._folder, name)

    def _keep(self, path: str, first: int) -> None:
        name = path.removeprefix(os.path.join(os.getcwd(), ""))
        try:
            with open(path, "rb") as source, open(self._path(f"{len(self.files)}.copy"), "wb") as copy:
                source.seek(first)
                shutil.copyfileobj(source, copy)
        except OSError as error:
            self.facts["failed"][name] = str(error)
        else:
            self.files[name] = copy.name

    def global_part(self, label: str) -> Any:
        """None if there is no such part."""
        name, path, place = self.facts["places"].get(label, ("*", None, 0))
        if path is None or name in self.facts["failed"]:
            return None
        with open(path, "rb") as file:
            file.seek(place)
            return pickle.load(file)

    def costs(self) -> str:
        peak = f", {self.facts['peak'] / 1e6:.0f} MB at its peak" if "peak" in self.facts else ""
        return f"{self.seconds:.2f} s{peak}"
