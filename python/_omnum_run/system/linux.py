"""Linux. Every run imports this, so each function imports what only it needs."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # To import typing takes as long as Python takes to start.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn

assert sys.platform != "win32"

# The folder of the standard library's compiled modules.
STANDARD_EXTENSIONS = "lib-dynload"
# The paths that start so are no files of a program's.
SPECIAL_FILES = ("/dev/", "/proc/", "/sys/")
_ROUNDINGS = {"x86_64": (0x800, 0x400), "aarch64": (0x400000, 0x800000)}


def become(command: list[str], environment: dict[str, str]) -> NoReturn:
    """Whoever started this process then has that program's input, output, signals and status."""
    os.execve(command[0], command, environment)


def around_fork(before: Callable[[], object], in_parent: Callable[[], object]) -> None:
    os.register_at_fork(before=before, after_in_parent=in_parent)


def cache_folder() -> str | None:
    """Ours, as the core's `system::cache_folder` has it."""
    if caches := os.environ.get("XDG_CACHE_HOME"):
        return os.path.join(caches, "omnum")
    return os.path.join(home, ".cache", "omnum") if (home := os.environ.get("HOME")) else None


def libraries_folders() -> tuple[str, ...]:
    """Where libraries keep their caches and settings. Each ends in a separator."""
    return os.path.expanduser("~/.cache/"), os.path.expanduser("~/.config/")


def is_private(folder: str) -> bool:
    """True if no other user may write there."""
    facts = os.stat(folder)
    return facts.st_uid == os.geteuid() and not facts.st_mode & 0o022


def changed_at(facts: os.stat_result) -> int:
    return facts.st_ctime_ns


def path_of_descriptor(descriptor: int) -> str:
    return f"/proc/self/fd/{descriptor}"


def peak_bytes() -> int:
    # The figure of getrusage would include the process that started this one.
    with open("/proc/self/status") as status:
        return 1024 * next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))


def processor_name() -> str:
    if not os.path.exists("/proc/cpuinfo"):
        return os.uname().machine
    with open("/proc/cpuinfo") as listing:
        names = (line.partition(":")[2].strip() for line in listing if line.startswith("model name"))
        return next(names, os.uname().machine)


def round_toward(direction: int) -> None:
    """This thread's floats are then rounded up for 0, and down for 1."""
    import ctypes

    if modes := _ROUNDINGS.get(os.uname().machine):
        ctypes.CDLL("libm.so.6").fesetround(modes[direction])
