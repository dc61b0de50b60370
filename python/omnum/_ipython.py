"""`%load_ext omnum`."""

import ast
import builtins
import functools
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from types import CodeType
from typing import Any

import omnum
from _omnum_run import redirect
from omnum import _native
from omnum._catch_up import catch_up
from omnum._disabled import DISABLED
from omnum._profile import report

_TIMERS = [(kind, name) for kind in ("line", "cell") for name in ("time", "timeit")]
_undo: list[Callable[[], Any]] = []
# It waits for pending work. Its file and line are those of the running statement, so warnings name the cell.
_waiting_code = compile("wait()", "<cell>", "exec")
_failed_cells: set[str] = set()


def _finished(value: Any = None) -> Any:
    """It holds the value, since work that nobody holds is never run."""
    exec(_waiting_code, {"__name__": "__main__", "wait": _native.synchronize})
    return value


class _Waiting(ast.NodeTransformer):
    """Has timed code end when its work has."""

    def visit_Module(self, node: ast.Module) -> ast.Module:
        for statement in (each for each in node.body if isinstance(each, ast.Expr)):
            statement.value = ast.Call(ast.Name("_omnum_finished", ast.Load()), [statement.value], [])
        if not node.body or not isinstance(node.body[-1], ast.Expr):
            node.body += ast.parse("_omnum_finished()").body
        return ast.fix_missing_locations(node)


def _waiting(shell: Any, timer: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(timer)
    def timed(*arguments: Any, **options: Any) -> Any:
        _finished()
        shell.ast_transformers.append(transformer := _Waiting())
        try:
            return timer(*arguments, **options)
        finally:
            shell.ast_transformers.remove(transformer)

    return timed


def _profile(shell: Any, line: str, cell: str = "") -> None:
    """Runs a statement or a cell, and says by line where its time went."""
    with omnum.profile() as profile:
        result = shell.run_cell(cell or line)
    if result.success:
        print(profile.report())


def _check(shell: Any, line: str, cell: str = "") -> None:
    """Runs the cells so far, and this one, in new processes on omnum and on NumPy, and compares them."""
    earlier = [each for each in shell.history_manager.input_hist_raw if "%omnum_check" not in each]
    sources = [*(each for each in earlier if each.strip() not in _failed_cells), cell or line]
    # A profile's figures would differ.
    sources = [re.sub(r"%%?omnum_profile\s*", "", each) for each in sources]
    with tempfile.TemporaryDirectory() as folder:
        with open(path := os.path.join(folder, "cells.ipynb"), "w") as file:
            json.dump({"cells": [{"cell_type": "code", "source": each} for each in sources]}, file)
        search = os.pathsep.join(filter(None, [os.getcwd(), os.environ.get("PYTHONPATH")]))
        ran = subprocess.run(
            [sys.executable, "-m", "omnum", "run", "--check", path],
            env=os.environ | {"PYTHONPATH": search},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
    print(ran.stderr, end="")


def _replace(owner: Any, name: str, before: Callable[..., Any]) -> None:
    """Has a method call `before` first, with its first argument."""
    method = getattr(owner, name)

    @functools.wraps(method)
    def preceded(first: Any, *arguments: Any, **options: Any) -> Any:
        before(first)
        return method(first, *arguments, **options)

    setattr(owner, name, preceded)
    _undo.append(lambda: setattr(owner, name, method))


def _follow_cells(shell: Any) -> None:
    def note_statement(code: CodeType) -> None:
        global _waiting_code
        line = max((number or 1 for *_, number in code.co_lines()), default=1)
        _waiting_code = _waiting_code.replace(co_filename=code.co_filename, co_firstlineno=line)
        if name := shell.compile.format_code_name(code.co_filename):
            report.cell_names[code.co_filename] = name[1]

    def note_outcome(result: Any) -> None:
        (_failed_cells.discard if result.success else _failed_cells.add)(result.info.raw_cell.strip())

    _replace(shell, "run_code", note_statement)
    _replace(shell.display_formatter, "format", _finished)
    for event, callback in (("post_execute", _finished), ("post_run_cell", note_outcome)):
        shell.events.register(event, callback)
        _undo.append(functools.partial(shell.events.unregister, event, callback))


def _set_magic(shell: Any, kind: str, name: str, magic: Callable[..., Any]) -> None:
    magics = shell.magics_manager.magics[kind]
    earlier, magics[name] = shell.find_magic(name, kind), magic
    _undo.append(lambda: magics.update({name: earlier}) if earlier else magics.pop(name))


def load(shell: Any) -> None:
    for name, magic in (("omnum_profile", _profile), ("omnum_check", _check)):
        for kind in ("line", "cell"):
            bound = functools.wraps(magic)(functools.partial(magic, shell))
            # IPython would take the braces of a statement for variables to fill in.
            vars(bound)["_ipython_magic_no_var_expand"] = True
            _set_magic(shell, kind, name, bound)
    if DISABLED:
        return
    redirect.install()
    _undo.append(redirect.uninstall)
    catch_up(shell.user_ns)
    vars(builtins)["_omnum_finished"] = _finished
    _follow_cells(shell)
    for kind, name in _TIMERS:
        _set_magic(shell, kind, name, _waiting(shell, shell.find_magic(name, kind)))


def unload(_: Any) -> None:
    while _undo:
        _undo.pop()()
