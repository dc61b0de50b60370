"""What Python code does to files in a run, so that the next run can start from the same ones.

The program's process, and those that it forks, note each path before they first change it.
"""

import contextlib
import json
import os
import shutil
import sys
from typing import Any

from _omnum_run import system

# A larger file is not kept aside, and so stays as each run leaves it.
_MOST_KEPT = 1 << 30


def _paths_changed(event: str, arguments: tuple[object, ...]) -> list[tuple[object, object]]:
    """Each with the descriptor of the folder that it is relative to, if any."""
    if event == "open":
        is_written = isinstance(flags := arguments[2], int) and flags & (os.O_WRONLY | os.O_RDWR)
        return [(arguments[0], None)] if is_written else []
    if event == "os.rename":
        return list(zip(arguments[:2], arguments[2:], strict=False))
    return [(arguments[0], arguments[-1])] if event in ("os.remove", "os.mkdir", "os.rmdir") else []


def keep(folder: str) -> None:
    """Within a checked program."""
    seen = set[str]()
    # Libraries' caches are no part of the program's state.
    spared = (folder, *system.SPECIAL_FILES, *system.libraries_folders())

    def note(path: str, is_appended: bool, is_moved: bool) -> None:
        entry = {
            "path": path,
            "was": "folder" if os.path.isdir(path) else os.path.lexists(path),
            "first_new": 0,
            "moved": is_moved,
        }
        if os.path.isfile(path):
            entry["first_new"] = (size := os.path.getsize(path)) * is_appended
            if size <= _MOST_KEPT and path not in seen:
                with contextlib.suppress(OSError):
                    entry["copy"] = shutil.copy2(
                        path, os.path.join(folder, f"{os.getpid()}-{len(seen)}.before")
                    )
        with open(os.path.join(folder, "journal"), "a") as file:
            file.write(json.dumps(entry) + "\n")

    def watch(event: str, arguments: tuple[Any, ...]) -> None:
        for name, within in _paths_changed(event, arguments):
            if not isinstance(name, str | bytes | os.PathLike):
                continue
            start = system.path_of_descriptor(within) if isinstance(within, int) and within >= 0 else ""
            path = os.path.abspath(whole := os.path.join(start, os.fsdecode(name)))
            # Some of Windows' file systems can't tell, which must not fail the program's own call.
            with contextlib.suppress(OSError):
                path = os.path.realpath(whole)
            # To move or to remove a link leaves its target alone.
            if event != "open" and os.path.islink(whole):
                continue
            if (
                (path not in seen or event == "os.rename")
                and not path.startswith(spared)
                and "__pycache__" not in path
            ):
                note(path, event == "open" and bool(arguments[2] & os.O_APPEND), event == "os.rename")
                seen.add(path)

    sys.addaudithook(watch)


class Journal:
    """Of a run that has ended."""

    def __init__(self, folder: str) -> None:
        # The first note of a path says what was there before.
        self._entries: dict[str, dict[str, Any]] = {}
        with contextlib.suppress(FileNotFoundError), open(os.path.join(folder, "journal")) as file:
            for entry in map(json.loads, file):
                self._entries.setdefault(entry["path"], entry)["moved"] |= entry["moved"]

    def written(self) -> dict[str, int]:
        """With the place from which each is new."""
        return {path: entry["first_new"] for path, entry in self._entries.items()}

    def undo(self) -> None:
        """It removes only what the program made, and no folder that has anything else in it."""
        # What was moved and has no copy, such as a folder, may now be under one of the new names.
        is_safe = all(
            "copy" in entry or not entry["moved"] for entry in self._entries.values() if entry["was"]
        )
        for path, entry in sorted(self._entries.items(), reverse=True) if is_safe else ():
            with contextlib.suppress(OSError):
                if entry["was"] == "folder":
                    os.makedirs(path, exist_ok=True)
                elif not entry["was"]:
                    os.rmdir(path) if os.path.isdir(path) else os.remove(path)
                elif "copy" in entry:
                    os.makedirs(os.path.dirname(path), exist_ok=True)
                    shutil.copy2(entry["copy"], path)
