"""Windows. Every run imports this, so each function imports what only it needs."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn

assert sys.platform == "win32"

STANDARD_EXTENSIONS = "DLLs"
SPECIAL_FILES = ("\\\\.\\",)
_KILL_ON_CLOSE, _CHILDREN_BREAK_AWAY, _EXTENDED_LIMITS = 0x2000, 0x1000, 9
_ROUNDING_BITS, _ROUNDINGS = 0x300, (0x200, 0x100)


def _end_with_us(process: int) -> None:
    """By a job, which ends when our handle to it is closed. The program's own children may outlive it."""
    import ctypes

    kernel = ctypes.WinDLL("kernel32")
    kernel.CreateJobObjectW.restype = ctypes.c_void_p
    job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
    # A JOBOBJECT_EXTENDED_LIMIT_INFORMATION, of which only LimitFlags is set.
    limits = (ctypes.c_uint32 * 36)(0, 0, 0, 0, _KILL_ON_CLOSE | _CHILDREN_BREAK_AWAY)
    kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, limits, ctypes.sizeof(limits))
    kernel.AssignProcessToJobObject(job, ctypes.c_void_p(process))


def become(command: list[str], environment: dict[str, str]) -> NoReturn:
    """No process can be replaced here, so this one waits for a child and ends as that did."""
    import signal
    import subprocess

    # The child is on the same console, and gets these itself. It does not inherit a handler.
    for each in signal.SIGINT, signal.SIGBREAK:
        signal.signal(each, lambda *_: None)
    child = subprocess.Popen(command, env=environment, close_fds=False)
    _end_with_us(child._handle)  # type: ignore[attr-defined]
    # That of a crash or of Ctrl-C has its top bit set, and `_exit` takes a signed number.
    os._exit((child.wait() + 2**31) % 2**32 - 2**31)


def around_fork(before: Callable[[], object], in_parent: Callable[[], object]) -> None:
    """There are no forks."""


def cache_folder() -> str | None:
    return os.path.join(local, "omnum", "cache") if (local := os.environ.get("LOCALAPPDATA")) else None


def libraries_folders() -> tuple[str, ...]:
    """Not all of AppData, which also has the folder for temporary files."""
    in_home = (os.path.expanduser(f"~\\{name}") for name in (".cache", ".config", ".matplotlib"))
    return tuple(os.path.join(folder, "") for folder in (*in_home, cache_folder()) if folder)


def is_private(folder: str) -> bool:
    """Windows keeps other users out of a profile, and lets them write nearly anywhere else."""

    def spelling(path: str) -> str:
        return os.path.join(os.path.normcase(os.path.realpath(path)), "")

    own = filter(None, map(os.environ.get, ("USERPROFILE", "LOCALAPPDATA")))
    return spelling(folder).startswith(tuple(map(spelling, own)))


def changed_at(facts: os.stat_result) -> int:
    """Its `st_ctime` is when it was made."""
    return facts.st_mtime_ns


def path_of_descriptor(descriptor: int) -> str:
    """No call takes a folder's descriptor here."""
    return ""


def peak_bytes() -> int:
    import ctypes

    # A PROCESS_MEMORY_COUNTERS, whose second word is the peak of the working set.
    counters = (ctypes.c_size_t * 9)()
    this_process = ctypes.c_void_p(-1)
    ctypes.WinDLL("kernel32").K32GetProcessMemoryInfo(this_process, counters, ctypes.sizeof(counters))
    return int(counters[1])


def processor_name() -> str:
    import winreg

    with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, r"HARDWARE\DESCRIPTION\System\CentralProcessor\0") as key:
        return str(winreg.QueryValueEx(key, "ProcessorNameString")[0]).strip()


def round_toward(direction: int) -> None:
    import ctypes

    ctypes.CDLL("ucrtbase")._controlfp(_ROUNDINGS[direction], _ROUNDING_BITS)
