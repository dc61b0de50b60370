"""Gives omnum to the modules that packages.py chooses, when they import numpy."""

from __future__ import annotations

import builtins
import importlib
import os
import sys

from _omnum_run import import_hooks, is_bad_setting, packages, shorten_blas_spin, type_tests

TYPE_CHECKING = False  # To import typing takes as long as Python takes to start.
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

_TYPED_BY_USER = ("<timeit-src>", "<doctest ", "<console>", "<stdin>")
# The functions that we have replaced.
_originals: dict[str, Callable[..., Any]] = {}


def _runs_users_code(frame: FrameType) -> bool:
    """Text that the user's code executes counts too, as does what timeit, doctest or a console runs."""
    if packages.namespace_gets_omnum(frame.f_globals) or frame.f_code.co_filename.startswith(_TYPED_BY_USER):
        return True
    return (
        "__file__" not in frame.f_globals
        and frame.f_back is not None
        and frame.f_code.co_name == "<module>"
        and _runs_users_code(frame.f_back)
    )


def _replacement(name: Any, has_list: bool) -> str | None:
    """The module to import in its place, if any. A private module stays NumPy's."""
    if (
        not isinstance(name, str)
        or name.partition(".")[0] not in ("numpy", "scipy")
        or not _runs_users_code(sys._getframe(2))
    ):
        return None
    try:
        _originals["__import__"]("omnum")
    except Exception as error:
        # The program could take an ImportError for a missing NumPy.
        if is_bad_setting(error):
            raise SystemExit(f"omnum: {error}") from None
        raise
    # SciPy stays itself, but omnum must be there to take its calls.
    if name.startswith("scipy"):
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


def _set_native_hooks(are_on: bool) -> None:
    if native := sys.modules.get("omnum._native"):
        native.wait_at_clocks(packages.is_timing if are_on else None)
        # Without the adapters, compiled code that gets a result would not take it for an ndarray.
        takes = are_on and os.environ.get("OMNUM_ADAPTERS") != "0" and os.environ.get("OMNUM_DISABLE") != "1"
        native.take_ndarray_operators(packages.namespace_gets_omnum if takes else None)


def install() -> None:
    packages.choose(True)
    shorten_blas_spin()
    type_tests.set_rewriting(True)
    import_hooks.when_imported("omnum", lambda: _set_native_hooks(True))
    for module, name, hook in _HOOKS:
        if name not in _originals:
            _originals[name] = getattr(module, name)
            # A warning that a module gives on import skips the frames of such files, to name the importer.
            hook.__code__ = hook.__code__.replace(co_filename="<omnum's importlib._bootstrap>")
            setattr(module, name, hook)


def uninstall() -> None:
    _set_native_hooks(False)
    packages.choose(False)
    type_tests.set_rewriting(False)
    for module, name, hook in _HOOKS:
        if getattr(module, name) is hook:
            setattr(module, name, _originals.pop(name))
