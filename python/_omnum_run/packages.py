"""Which modules get omnum for NumPy: the user's own, and installed packages that are safe with it."""

from __future__ import annotations

import functools
import os
import sys

from _omnum_run import folders

TYPE_CHECKING = False  # To import typing takes as long as Python takes to start.
if TYPE_CHECKING:
    from collections.abc import Iterator

# These pass the rule of `_survey`, and keep NumPy all the same.
EXCEPTIONS = {
    "mpl_toolkits": "it is a part of matplotlib",
    "autograd": "it wraps NumPy's own functions, which it knows by their types",
    "array_api_compat": "it tells the kinds of arrays apart",
    "array_api_strict": "it is a library of arrays itself",
}
# Not even `--include` gives these omnum.
REFUSED = {
    "numpy": "omnum runs on it",
    "omnum": "it needs the real NumPy",
    "_omnum_run": "it needs the real NumPy",
    "pandas": "its compiled core stores only ndarrays. Your arithmetic on its columns' values fuses anyway",
}
# As `--exclude` takes it, every installed package that is not included.
ALL = "all"

_FRAMEWORKS = (b"torch", b"jax", b"tensorflow", b"cupy", b"numba")
_NOT_SOURCE = ("tests", "test", "__pycache__")
# NumPy is a package's tool, and not an option of it, if one module in so many imports it.
_MOST_MODULES_PER_IMPORT = 10
_MOST_SAMPLED = 100
# To give hooks to the loops of so much source takes up to a tenth of a second, once.
_MOST_SMALL_BYTES = 200_000

# By the name of a module or a package, whether it is included.
_named: dict[str, bool] = {ALL: False}


def names_in(text: str) -> list[str]:
    return text.replace(",", " ").split()


def choose(is_on: bool) -> None:
    """Turns the rule for installed packages on, with the user's changes to it, or off."""
    _named.clear()
    _named.update(dict.fromkeys(names_in(os.environ.get("OMNUM_INCLUDE", "")) * is_on, True))
    _named.update(dict.fromkeys(names_in(os.environ.get("OMNUM_EXCLUDE", "")) if is_on else [ALL], False))
    gets_omnum.cache_clear()


def _files_in(top: str) -> Iterator[str]:
    if not os.path.isdir(top):
        yield top
    for folder, subfolders, files in os.walk(top):
        subfolders[:] = [name for name in subfolders if name not in _NOT_SOURCE]
        yield from (os.path.join(folder, name) for name in files)


def _sources(paths: list[str]) -> Iterator[bytes]:
    for path in paths:
        with open(path, "rb") as file:
            yield b"\n" + file.read()


def _imports(source: bytes, package: bytes) -> bool:
    """Unconditionally, at the module's top level."""
    return any(b"\n%s %s" % (word, package) in source for word in (b"import", b"from"))


def _computes_with_numpy(paths: list[str]) -> bool:
    sample = list(_sources(sorted(paths)[:: len(paths) // _MOST_SAMPLED + 1]))
    with_numpy = sum(_imports(source, b"numpy") for source in sample)
    with_framework = sum(any(_imports(source, each) for each in _FRAMEWORKS) for source in sample)
    return with_numpy > with_framework and with_numpy * _MOST_MODULES_PER_IMPORT >= len(sample)


def _survey(top: str) -> tuple[str, bool]:
    """Why a package keeps NumPy, or nothing; and whether it is small."""
    paths = []
    for path in _files_in(top):
        if path.endswith((".so", ".pyd")):
            return "it has compiled code", False
        paths += [path] * path.endswith(".py")
    if not _computes_with_numpy(paths):
        return "it does not compute with NumPy", False
    if any(b"def __array_function__(" in source for source in _sources(paths)):
        return "it is a library of arrays itself", False
    return "", sum(map(os.path.getsize, paths)) <= _MOST_SMALL_BYTES


@functools.cache
def _facts_of(top: str) -> tuple[str, bool]:
    from _omnum_run.cache import cached

    try:
        # An installer makes the folder anew.
        return cached(lambda: _survey(top), top, os.stat(top).st_mtime_ns)
    except OSError:
        return "its source can't be read", False


def _choice_for(name: str) -> bool | None:
    """The longest name decides."""
    while name and name not in _named:
        name = name.rpartition(".")[0]
    return _named.get(name)


def why_numpy(name: str, file: object) -> str:
    """Why a module keeps NumPy. It is empty for one that gets omnum. The file's place may tell its name."""
    installed = folders.installed_module(file) if isinstance(file, str) else None
    name = installed[0] if installed else name
    package = name.partition(".")[0]
    is_users = folders.is_users(name, file)
    if package in REFUSED and not is_users:
        return REFUSED[package]
    if (choice := _choice_for(name)) is not None:
        return "" if choice else "it is excluded"
    if is_users:
        return ""
    if installed is None or package in sys.stdlib_module_names:
        return "it is a part of Python"
    if package.startswith("_"):
        return "it is a private part of another package"
    return "it is excluded" if ALL in _named else EXCEPTIONS.get(package) or _facts_of(installed[1])[0]


@functools.cache
def gets_omnum(name: str, file: str | None) -> bool:
    return not why_numpy(name, file)


def namespace_gets_omnum(namespace: dict[str, object]) -> bool:
    return gets_omnum(*folders.module_of(namespace))


def is_timing(namespace: dict[str, object]) -> bool:
    """True for code whose readings of a clock should count the work that it has asked for."""
    return namespace_gets_omnum(namespace) or namespace.get("__name__") == "timeit"


def gets_hooks_in_advance(file: str) -> bool:
    """Of a module that gets omnum. In a large package, a function gets its hooks once it is found hot."""
    installed = folders.installed_module(file)
    return not installed or bool(_choice_for(installed[0])) or _facts_of(installed[1])[1]
