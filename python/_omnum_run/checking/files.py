"""The files that a run has written, and their contents as parts."""

import contextlib
import hashlib
import importlib
import itertools
import os
import pickle
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy

from _omnum_run import system
from _omnum_run.checking.comparison import Digest
from _omnum_run.checking.values import LeftOut, parts_of

# The working directory may be a home, with millions.
_MOST_LISTED = 20_000


def _is_output(path: str) -> bool:
    """False for caches, and for the files to which our own output is sent."""
    # No relative path leads to another drive.
    is_near = Path(path).drive == Path.cwd().drive
    folders = (os.path.relpath(path) if is_near else path).split(os.sep)[:-1]
    is_hidden = any(each == "__pycache__" or (each.startswith(".") and each != "..") for each in folders)
    cache = os.environ.get("OMNUM_CACHE_DIR")
    if (
        is_hidden
        or path.startswith(system.SPECIAL_FILES)
        or (cache and Path(path).is_relative_to(os.path.realpath(cache)))
    ):
        return False
    for stream in 1, 2:
        with contextlib.suppress(OSError):
            if os.path.samestat(os.stat(path), os.fstat(stream)):
                return False
    return os.path.isfile(path)


def _walk() -> Iterator[os.DirEntry[str]]:
    """The nearest first."""
    folders = [os.getcwd()]
    for folder in folders:
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False) and not entry.name.startswith("."):
                    folders.append(entry.path)
                yield entry


def stamps() -> dict[str, int]:
    """When each file under the working directory was last changed. That shows what compiled code writes."""
    found = {}
    for entry in itertools.islice(_walk(), _MOST_LISTED):
        with contextlib.suppress(OSError):
            found[entry.path] = system.changed_at(os.lstat(entry.path))
    return found


def written_since(before: dict[str, int], seen: dict[str, int]) -> dict[str, int]:
    """With the place from which each is new. The program has `seen` some for itself."""
    changed = {path: 0 for path, stamp in stamps().items() if stamp != before.get(path)}
    return {path: start for path, start in (changed | seen).items() if _is_output(path)}


def _by(module: str, function: str) -> Callable[[str], Any]:
    return lambda path: getattr(importlib.import_module(module), function)(path)


def _archive(path: str) -> Any:
    with numpy.load(path, allow_pickle=True) as archive:
        return dict(archive)


def _matlab(path: str) -> Any:
    return {
        name: value for name, value in _by("scipy.io", "loadmat")(path).items() if not name.startswith("__")
    }


_READERS: dict[str, Callable[[str], Any]] = {
    ".npy": lambda path: numpy.load(path, allow_pickle=True),
    ".npz": _archive,
    ".mat": _matlab,
    ".parquet": _by("pandas", "read_parquet"),
    ".wav": _by("scipy.io.wavfile", "read"),
    **dict.fromkeys((".pkl", ".pickle"), lambda path: pickle.loads(Path(path).read_bytes())),
    **dict.fromkeys((".h5", ".hdf5", ".nc"), _by("h5py", "File")),
    **dict.fromkeys(
        (".png", ".tif", ".tiff", ".bmp"), lambda path: numpy.asarray(_by("PIL.Image", "open")(path))
    ),
}


def digest_of(path: str) -> Digest:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return Digest(digest.digest())


def parts_in(name: str, path: str) -> dict[str, Any]:
    """A file that can't be read whole, as values or as text, is one `Digest`."""
    with contextlib.suppress(Exception):
        if (read := _READERS.get(Path(name).suffix.lower())) is None:
            text = Path(path).read_text("utf-8")
            return {name: digest_of(path) if "\0" in text else text}
        parts = dict(parts_of(name, read(path)))
        if parts and not any(isinstance(part, LeftOut) for part in parts.values()):
            return parts
    return {name: digest_of(path)}
