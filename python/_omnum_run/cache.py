"""What `omnum run` has worked out from source files, kept for the next run.

It lies in omnum's cache, since an installed package's own `__pycache__` is often read-only. The core's
disk_cache.h counts and evicts these entries, but can't read them for us: loading the core imports NumPy.
"""

from __future__ import annotations

import functools
import marshal
import os
import sys
from importlib.machinery import SourceFileLoader
from importlib.util import MAGIC_NUMBER, source_hash

from _omnum_run import system

TYPE_CHECKING = False  # To import typing takes as long as Python takes to start.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    Value = TypeVar("Value")

_HASH_BYTES = 8


@functools.cache
def _folder() -> str | None:
    """The entries are code that will run, so a folder that others can write is not used."""
    place = os.environ.get("OMNUM_CACHE_DIR") or system.cache_folder()
    if place is None or os.environ.get("OMNUM_CACHE_LIMIT") == "0":
        return None
    folder = os.path.abspath(os.path.join(place, "kernels", "modules"))
    try:
        os.makedirs(folder, 0o700, exist_ok=True)
        return folder if system.is_private(folder) else None
    except OSError:
        return None


@functools.cache
def _versions() -> tuple[object, ...]:
    """Of Python's compiler, and of our own rules: an installation rewrites all of its files."""
    return MAGIC_NUMBER, sys.flags.optimize, os.stat(__file__).st_mtime_ns


def cached(make: Callable[[], Value], *key: object) -> Value:
    """The key is all that the value depends on. Both are what `marshal` can store."""
    if (folder := _folder()) is None:
        return make()
    key = (*_versions(), *key)
    path = os.path.join(folder, source_hash(ascii(key).encode()).hex() + ".omnum1")
    try:
        with open(path, "rb") as file:
            checksum, entry = file.read(_HASH_BYTES), file.read()
    except OSError:
        pass
    else:
        found: Any = marshal.loads(entry) if checksum == source_hash(entry) else (None, None)
        if found[0] == key:
            return found[1]  # type: ignore[no-any-return]
    found = key, make()
    entry = marshal.dumps(found)
    # It writes atomically, and no failure of the disk is an error.
    SourceFileLoader("", path).set_data(path, source_hash(entry) + entry)
    return found[1]  # type: ignore[no-any-return]


def identity_of(source: object, path: str, *conditions: object) -> tuple[object, ...] | None:
    """For a key. Only a file's own bytes are worth an entry, and not a tree or a line that was typed."""
    is_file = isinstance(source, bytes) and os.path.isabs(path)
    return (source_hash(source), path, *conditions) if is_file else None  # type: ignore[arg-type]


def for_source(make: Callable[[], Value], source: object, path: str, *conditions: object) -> Value:
    identity = identity_of(source, path, *conditions)
    return make() if identity is None else cached(make, *identity)
