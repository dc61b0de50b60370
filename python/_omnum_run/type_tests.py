"""`type(x) is np.ndarray`, which is false for an omnum array.

Our type's metaclass serves all other tests, but no type can change the answer of `is`. So under `omnum run`
and in a notebook such tests are rewritten as the user's code is compiled, and with a plain import they are
warned of. This file has the hooks, and type_test_syntax.py knows the spellings.
"""

from __future__ import annotations
import __future__

import builtins
import functools
import os
import sys
from importlib.machinery import SourceFileLoader
from types import CodeType

from _omnum_run import folders, loop_hooks, may_test_types, packages
from _omnum_run.cache import for_source, identity_of
from _omnum_run.import_hooks import when_imported

TYPE_CHECKING = False  # To import typing takes as long as Python takes to start.
if TYPE_CHECKING:
    from typing import Any

_ONLY_AST = 0x400
# The modules that compile code only to run it.
_RUNNERS = ("runpy", "codeop", "IPython.core.")
_FUTURES = __future__.annotations.compiler_flag

is_rewriting: bool | None = None  # until it is first turned on
_has_warned = False
_get_plain_code = SourceFileLoader.get_code
compile_plainly: Any = builtins.compile


def _rewritten(source: Any, path: Any, mode: str, flags: int, **options: Any) -> CodeType | None:
    """None if it has no test of a type. The source may be a tree."""
    import copy

    from _omnum_run.type_test_syntax import may_need_rewriting, rewrite

    is_tree = hasattr(source, "_fields")
    if isinstance(source, bytes) and folders.installed_module(str(path)) and not may_need_rewriting(source):
        return None
    try:
        tree = (
            copy.deepcopy(source) if is_tree else compile_plainly(source, path, mode, flags | _ONLY_AST, True)
        )
        return compile_plainly(tree, path, mode, flags, True, **options) if rewrite(tree) else None
    except RecursionError:
        return None  # Python takes a deeper formula as text than as a tree.


def compile_rewritten(source: Any, path: Any, mode: str = "exec", flags: int = 0, **options: Any) -> Any:
    code = _rewritten(source, path, mode, flags, **options)
    return code or compile_plainly(source, path, mode, flags, True, **options)


def rewritten_module(source: bytes, path: str) -> CodeType | None:
    """Of source that has been compiled plainly, and so has given its warnings."""

    def make() -> CodeType | None:
        code: CodeType | None = loop_hooks.quietly(lambda: _rewritten(source, path, "exec", 0))
        return code

    return for_source(make, source, path, "types") if may_test_types(source) else None


def compile_users(
    source: Any, path: str, mode: str = "exec", flags: int = 0, plain: CodeType | None = None, **options: Any
) -> Any:
    """Code that is run and never stored, so its loops can have hooks too. `plain` is a module's own."""
    text = source.encode(errors="replace") if isinstance(source, str) else source
    has_type_tests = bool(is_rewriting) and (
        may_test_types(text) if isinstance(text, bytes) else _names_types(text)
    )

    def compile_(given: Any, more: int) -> Any:
        if has_type_tests and not more:
            return compile_rewritten(given, path, mode, flags, **options)
        return compile_plainly(given, path, mode, flags | more, True, **options)

    # This raises what is wrong with the source, and gives its warnings.
    code = compile_(source, 0) if plain is None else rewritten_module(source, path) or plain
    may_have_loops = not isinstance(text, bytes) or loop_hooks.may_have_loops(text)
    if may_have_loops and packages.gets_hooks_in_advance(path):
        return loop_hooks.hooked(source, path, compile_, code, (mode, flags, options, has_type_tests)) or code
    return code


def unit_for(source: str, path: str) -> loop_hooks.Unit:
    """For a file that was compiled with no hooks."""
    text = source.encode(errors="backslashreplace")
    has_type_tests = bool(is_rewriting) and may_test_types(text)

    def compile_(given: Any, more: int) -> Any:
        if has_type_tests and not more:
            return compile_rewritten(given, path)
        return compile_plainly(given, path, "exec", more, True)

    identity = identity_of(text, path, has_type_tests) if os.path.isfile(path) else None
    return loop_hooks.Unit(source, path, compile_, identity)


def _names_types(source: Any) -> bool:
    ast = sys.modules.get("ast")
    names = (
        ({getattr(each, "id", None), getattr(each, "attr", None)} for each in ast.walk(source))
        if ast and isinstance(source, ast.AST)
        else ()
    )
    return any({"type", "ndarray"} & each for each in names)


def _is_users(path: Any, flags: int, caller: dict[str, Any]) -> bool:
    # The import system would cache the result: see `_get_code`.
    if (
        not is_rewriting
        or flags & _ONLY_AST
        or str(caller.get("__name__")).startswith(("importlib.", "_frozen", "py_compile"))
    ):
        return False
    file = os.fsdecode(path) if isinstance(path, str | bytes | os.PathLike) else "<"
    is_typed = file.startswith(("<doctest ", "<timeit-src>", "<console>", "<ipython-"))
    return is_typed or (
        packages.namespace_gets_omnum(caller)
        if file.startswith("<")
        else packages.gets_omnum("", os.path.abspath(file))
    )


def _is_wanted(source: Any, path: Any, flags: int, caller: dict[str, Any]) -> bool:
    if not _is_users(path, flags, caller):
        return False
    if isinstance(source, str | bytes):
        return may_test_types(source if isinstance(source, bytes) else source.encode(errors="replace"))
    return _names_types(source)


def _compile(
    source: Any,
    filename: Any,
    mode: str,
    flags: int = 0,
    dont_inherit: bool = False,
    optimize: int = -1,
    **options: Any,
) -> Any:
    """For the tools that compile a script by themselves, such as runpy, pdb, coverage and IPython."""
    try:
        caller = sys._getframe(1)
        flags |= 0 if dont_inherit else caller.f_code.co_flags & _FUTURES
        is_run_at_once = str(caller.f_globals.get("__name__")).startswith(_RUNNERS) and isinstance(
            filename, str
        )
        if is_run_at_once and mode != "eval" and not options and _is_users(filename, flags, caller.f_globals):
            return compile_users(source, filename, mode, flags, optimize=optimize)
        if _is_wanted(source, filename, flags, caller.f_globals):
            return compile_rewritten(source, filename, mode, flags, optimize=optimize, **options)
        return compile_plainly(source, filename, mode, flags, True, optimize, **options)
    except SyntaxError as error:
        error.__traceback__ = None
        raise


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
        line = syntax.first_line_with_omnums(compile_plainly(source, path, "exec", _ONLY_AST, True))
    except (SyntaxError, RecursionError):
        return
    if line is not None:
        _has_warned = True
        message = (
            "type(x) is not np.ndarray for an omnum array: use isinstance here, or start with `omnum run`"
        )
        warnings.warn_explicit(message, UserWarning, path, line)


def _get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
    code = _get_plain_code(loader, name)
    if code is None or not packages.gets_omnum(name, loader.path):
        return code
    if not is_rewriting:
        _warn_of(code)
        return code
    # Python's own caches serve plain runs too, so they never get this.
    return compile_users(loader.get_data(loader.path), loader.path, plain=code)  # type: ignore[no-any-return]


def _hook_loader() -> None:
    # Python leaves the frames of its import system out of a traceback, which it knows by their file's name.
    _get_code.__code__ = _get_code.__code__.replace(co_filename=_get_plain_code.__code__.co_filename)
    SourceFileLoader.get_code = _get_code  # type: ignore[method-assign, assignment]


def _hook_pytest() -> None:
    """Its cache may be from a plain run, so a file to rewrite goes past that."""
    import pathlib

    names = vars(sys.modules["_pytest.assertion.rewrite"])
    if not {"rewrite_asserts", "_read_pyc"} <= names.keys():
        return
    rewrite_asserts, read_cached = names["rewrite_asserts"], names["_read_pyc"]

    def is_wanted(path: object) -> bool:
        return _is_wanted(pathlib.Path(str(path)).read_bytes(), str(path), 0, {})

    # It takes an assertion apart before it compiles that.
    def rewrite_both(tree: Any, source: bytes, path: object = None, *others: object) -> None:
        if path and is_wanted(path):
            from _omnum_run.type_test_syntax import rewrite

            rewrite(tree)
        rewrite_asserts(tree, source, path, *others)

    names["rewrite_asserts"] = rewrite_both
    names["_read_pyc"] = lambda path, *others: None if is_wanted(path) else read_cached(path, *others)


def set_rewriting(is_on: bool) -> None:
    global is_rewriting
    if is_rewriting is None:
        _hook_loader()
        _compile.__code__ = _compile.__code__.replace(co_filename=_get_plain_code.__code__.co_filename)
        builtins.compile = functools.wraps(compile_plainly)(_compile)
        when_imported("_pytest.assertion.rewrite", _hook_pytest)
    is_rewriting = is_on


def warn_from_now_on() -> None:
    """Of the modules that are being imported, and of later ones."""
    _hook_loader()
    frame = None if is_rewriting else sys._getframe(1)
    while frame is not None:
        if folders.is_users_namespace(frame.f_globals):
            _warn_of(frame.f_code)
        frame = frame.f_back
