"""Tells the user's own files from installed libraries."""

import functools
import os
import site
import sys

# To give hooks to the loops of so much source takes up to a tenth of a second, once.
_MOST_SMALL_BYTES = 200_000
_IS_IMMUTABLE, _IS_HEAP_TYPE = 1 << 8, 1 << 9


@functools.cache
def library_folders() -> tuple[str, ...]:
    """Each ends in a separator."""
    here = os.path.dirname(__file__)
    folders = [os.path.dirname(os.__file__), here, os.path.join(os.path.dirname(here), "omnum")]
    folders += site.getsitepackages()
    folders += [path for path in sys.path if str(path).endswith(("site-packages", "dist-packages"))]
    return tuple({os.path.join(spell(folder), "") for folder in folders for spell in (str, os.path.realpath)})


# The packages that `omnum run --include` has named.
included: set[str] = set()


def is_users(name: str, file: object) -> bool:
    """Of a module."""
    if name.partition(".")[0] in ("numpy", "omnum"):
        return False
    if any(name == each or name.startswith(each + ".") for each in included):
        return True
    # Code with no file is a notebook's or a prompt's, or else some library has generated it.
    if not isinstance(file, str):
        return name in ("__main__", "__mp_main__")
    return not file.startswith(library_folders())


@functools.cache
def is_small_and_pure(top: str) -> bool:
    """Of an installed module's file, or a package's folder: it has little Python, and no compiled code."""
    size = os.path.getsize(top) if os.path.isfile(top) else 0
    for folder, subfolders, files in os.walk(top):
        subfolders[:] = [name for name in subfolders if name not in ("tests", "test", "__pycache__")]
        size += sum(os.path.getsize(os.path.join(folder, name)) for name in files if name.endswith(".py"))
        if size > _MOST_SMALL_BYTES or any(name.endswith((".so", ".pyd")) for name in files):
            return False
    return size <= _MOST_SMALL_BYTES


def top_of(name: str, file: str) -> str:
    """The file or the folder of the top-level module or package that a module is in."""
    for _ in range(name.count(".") + (os.path.basename(file) == "__init__.py")):
        file = os.path.dirname(file)
    return file


def is_users_namespace(namespace: dict[str, object]) -> bool:
    name = getattr(namespace.get("__spec__"), "name", None) or namespace.get("__name__")
    return is_users(str(name), namespace.get("__file__"))


def is_users_class(cls: type) -> bool:
    """A class whose module is gone was made by a script that some tool has run."""
    name = str(cls.__module__)
    module = sys.modules.get(name)
    is_python_class = cls.__flags__ & _IS_HEAP_TYPE and not cls.__flags__ & _IS_IMMUTABLE
    return bool(is_python_class) and (module is None or is_users(name, getattr(module, "__file__", None)))


def is_timing(namespace: dict[str, object]) -> bool:
    """True for code whose readings of a clock should count the work that it has asked for."""
    return is_users_namespace(namespace) or namespace.get("__name__") == "timeit"
