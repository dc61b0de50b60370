"""`%load_ext omnum`."""

import ast
import builtins
import functools
from collections.abc import Callable
from typing import Any

import numpy

import omnum
from _omnum_run import redirect

_TIMERS = [(kind, name) for kind in ("line", "cell") for name in ("time", "timeit")]
_undo: list[Callable[[], Any]] = []


def _finished(value: Any = None) -> Any:
    """It holds the value, since work that nobody holds is never run."""
    omnum.synchronize()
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
        omnum.synchronize()
        shell.ast_transformers.append(transformer := _Waiting())
        try:
            return timer(*arguments, **options)
        finally:
            shell.ast_transformers.remove(transformer)

    return timed


def load(shell: Any) -> None:
    redirect.install()
    vars(builtins)["_omnum_finished"] = _finished
    shell.user_ns.update({name: omnum for name, value in shell.user_ns.items() if value is numpy})
    shell.events.register("post_execute", omnum.synchronize)
    _undo.extend([redirect.uninstall, lambda: shell.events.unregister("post_execute", omnum.synchronize)])
    for kind, name in _TIMERS:
        magics, timer = shell.magics_manager.magics[kind], shell.find_magic(name, kind)
        magics[name] = _waiting(shell, timer)
        _undo.append(functools.partial(magics.__setitem__, name, timer))


def unload(_: Any) -> None:
    while _undo:
        _undo.pop()()
