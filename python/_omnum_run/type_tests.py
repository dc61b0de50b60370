"""`type(x) is np.ndarray` and its kin, which are false for an omnum array.

No type can change that answer. So under `omnum run` and in a notebook such tests are rewritten as a module
is compiled, and with a plain import they are warned of. This file hooks the loaders, and
type_test_syntax.py knows the spellings.
"""

from __future__ import annotations

import sys
from importlib.machinery import SourceFileLoader
from types import CodeType

from _omnum_run import folders, may_test_types
from _omnum_run.import_hooks import when_imported

TYPE_CHECKING = False  # To import typing takes as long as Python takes to start.
if TYPE_CHECKING:
    from typing import Any

_is_rewriting: bool | None = None  # until it is first turned on
_has_warned = False
_get_plain_code = SourceFileLoader.get_code


def compile_rewritten(source: str | bytes, path: str) -> CodeType:
    from _omnum_run import type_test_syntax as syntax

    syntax.Rewriter().visit(tree := syntax.parse(source, path))
    return compile(tree, path, "exec", dont_inherit=True)


def _names_in(code: CodeType) -> set[str]:
    nested = (each for each in code.co_consts if type(each) is CodeType)
    return set(code.co_names).union(*map(_names_in, nested))


def _warn_of(code: CodeType) -> None:
    """Once in a process. Without its source, a module is let be."""
    global _has_warned
    if _has_warned or not {"type", "ndarray", "omnum"} <= _names_in(code):
        return
    import linecache
    import warnings

    from _omnum_run import type_test_syntax as syntax

    path = code.co_filename
    is_command = path == "<string>" and sys.argv[:1] == ["-c"]
    try:
        source = sys.orig_argv[-len(sys.argv)] if is_command else "".join(linecache.getlines(path))
        line = syntax.first_line_with_omnums(syntax.parse(source, path))
    except SyntaxError:
        return
    if line is not None:
        _has_warned = True
        message = (
            "type(x) is not np.ndarray for an omnum array: use isinstance here, or start with `omnum run`"
        )
        warnings.warn_explicit(message, UserWarning, path, line)


def _get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
    code = _get_plain_code(loader, name)
    if code is None or not folders.is_users(name, loader.path):
        return code
    if not _is_rewriting:
        _warn_of(code)
    # Never cached, since Python's own caches serve plain runs too.
    elif "type" in _names_in(code) and may_test_types(source := loader.get_data(loader.path)):
        return compile_rewritten(source, loader.path)
    return code


def _hook_loader() -> None:
    # Python leaves the frames of its import system out of a traceback, which it knows by their file's name.
    _get_code.__code__ = _get_code.__code__.replace(co_filename=_get_plain_code.__code__.co_filename)
    SourceFileLoader.get_code = _get_code  # type: ignore[method-assign, assignment]


def _hook_runpy() -> None:
    """A spawned worker loads the main script again by `runpy.run_path`, which compiles it by itself."""

    def compile_script(source: bytes, path: str, mode: str, **options: Any) -> object:
        is_wanted = _is_rewriting and folders.is_users("__main__", path) and may_test_types(source)
        return compile_rewritten(source, path) if is_wanted else compile(source, path, mode, **options)

    vars(sys.modules["runpy"])["compile"] = compile_script


def _hook_pytest() -> None:
    """It compiles by itself too. Its cache may be from a plain run, so a file to rewrite goes past that."""
    import ast
    import pathlib

    from _omnum_run.type_test_syntax import Rewriter

    names = vars(sys.modules["_pytest.assertion.rewrite"])
    if not {"rewrite_asserts", "_read_pyc"} <= names.keys():
        return
    rewrite_asserts, read_cached = names["rewrite_asserts"], names["_read_pyc"]

    def is_wanted(path: object) -> bool:
        file = str(path)
        return (
            bool(_is_rewriting)
            and folders.is_users("", file)
            and may_test_types(pathlib.Path(file).read_bytes())
        )

    def rewrite_both(tree: ast.Module, source: bytes, path: object = None, *others: object) -> None:
        rewrite_asserts(Rewriter().visit(tree) if path and is_wanted(path) else tree, source, path, *others)

    names["rewrite_asserts"] = rewrite_both
    names["_read_pyc"] = lambda path, *others: None if is_wanted(path) else read_cached(path, *others)


def set_rewriting(is_on: bool) -> None:
    global _is_rewriting
    if _is_rewriting is None:
        _hook_loader()
        when_imported("runpy", _hook_runpy)
        when_imported("_pytest.assertion.rewrite", _hook_pytest)
    _is_rewriting = is_on


def warn_from_now_on() -> None:
    """Of the modules that are being imported, and of later ones."""
    _hook_loader()
    frame = None if _is_rewriting else sys._getframe(1)
    while frame is not None:
        if folders.is_users_namespace(frame.f_globals):
            _warn_of(frame.f_code)
        frame = frame.f_back
