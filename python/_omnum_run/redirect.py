"""Gives omnum to the user's own modules when they import numpy.

`omnum run` loads this file by its path, before anything else. So it imports neither omnum nor NumPy: the
program may yet set OMP_NUM_THREADS.
"""

import builtins
import functools
import importlib
import os
import site
import sys
from collections.abc import Callable, Iterable
from typing import Any

# Packages that were named, and the functions that we have replaced.
_included: set[str] = set()
_originals: dict[str, Callable[..., Any]] = {}


@functools.cache
def library_folders() -> tuple[str, ...]:
    """Each ends in a separator."""
    folders = [os.path.dirname(os.__file__), os.path.dirname(__file__), *site.getsitepackages()]
    folders += [path for path in sys.path if str(path).endswith(("site-packages", "dist-packages"))]
    return tuple({os.path.join(spell(folder), "") for folder in folders for spell in (str, os.path.realpath)})


def _is_users(namespace: dict[str, Any]) -> bool:
    spec, file = namespace.get("__spec__"), namespace.get("__file__")
    name = str(getattr(spec, "name", None) or namespace.get("__name__"))
    if name.partition(".")[0] in ("numpy", "omnum"):
        return False
    if any(name == each or name.startswith(each + ".") for each in _included):
        return True
    # Code with no file is a notebook's or a prompt's, or else some library has generated it.
    if not isinstance(file, str):
        return name in ("__main__", "__mp_main__")
    return not file.startswith(library_folders())


def _replacement(name: Any, has_list: bool) -> str | None:
    """The module to import in its place, if any. A private module stays NumPy's."""
    if (
        not isinstance(name, str)
        or name.partition(".")[0] != "numpy"
        or not _is_users(sys._getframe(2).f_globals)
    ):
        return None
    if "._" not in name:
        return "omnum" + name.removeprefix("numpy")
    _originals["__import__"](name)
    return None if has_list else "omnum"


def _import(name: Any, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
    try:
        other = _replacement(name, bool(fromlist)) if level == 0 else None
        if other:
            # First, so that what is missing is reported under NumPy's name.
            _originals["__import__"](name, None, None, fromlist)
        return _originals["__import__"](other or name, globals, locals, fromlist, level)
    except BaseException as error:
        error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
        raise


def _import_module(name: str, package: str | None = None) -> Any:
    try:
        return _originals["import_module"](_replacement(name, True) or name, package)
    except BaseException as error:
        error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
        raise


_HOOKS = ((builtins, "__import__", _import), (importlib, "import_module", _import_module))


def install(include: Iterable[str] = ()) -> None:
    _included.update(include)
    for module, name, hook in _HOOKS:
        if name not in _originals:
            _originals[name] = getattr(module, name)
            # A warning that a module gives on import skips the frames of such files, to name the importer.
            hook.__code__ = hook.__code__.replace(co_filename="<omnum's importlib._bootstrap>")
            setattr(module, name, hook)


def uninstall() -> None:
    for module, name, hook in _HOOKS:
        if getattr(module, name) is hook:
            setattr(module, name, _originals.pop(name))
