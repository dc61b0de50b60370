"""Gives omnum to code that imported NumPy before `%load_ext omnum`."""

import ast
import copy
import gc
import importlib
import linecache
import sys
from collections.abc import Iterator
from functools import cache, partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

from _omnum_run import loop_hooks, packages, type_tests
from _omnum_run.type_test_syntax import rewrite
from omnum import _native


def _codes_of(statements: list[ast.stmt], path: str) -> Iterator[CodeType]:
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    return loop_hooks.codes_in(
        type_tests.compile_plainly(ast.Module(statements, []), path, "exec", flags, True)
    )


def _rewritten_codes(path: str) -> dict[CodeType, CodeType]:
    """The code of a file's functions with their tests of types rewritten, by their plain code."""
    try:
        tree = ast.parse("".join(linecache.getlines(path)))
    except (SyntaxError, ValueError):
        return {}
    rewritten = copy.deepcopy(tree)
    if not rewrite(rewritten):
        return {}
    codes: dict[CodeType, CodeType] = {}
    # A module was compiled whole, and a cell by statements, which can give other code.
    for part in (slice(None), *(slice(i, i + 1) for i in range(len(tree.body)))):
        plain, changed = (_codes_of(each.body[part], path) for each in (tree, rewritten))
        # Rewriting adds a lambda to each test.
        kept = (each for each in changed if "omnum._array_type" not in each.co_consts)
        codes.update(zip(plain, kept, strict=True))
    return codes


def _rewrite_functions(namespaces: list[dict[str, Any]]) -> None:
    chosen, rewritten_codes = set(map(id, namespaces)), cache(_rewritten_codes)
    for function in gc.get_objects():
        if type(function) is FunctionType and id(function.__globals__) in chosen:
            code = function.__code__
            if any({"type", "ndarray"} & {*each.co_names} for each in loop_hooks.codes_in(code)):
                function.__code__ = loop_hooks.quietly(partial(rewritten_codes, code.co_filename)).get(
                    code, code
                )


def _mirror_of(module: ModuleType) -> ModuleType:
    name = str(vars(module).get("__name__"))
    is_mirrored = name.partition(".")[0] == "numpy" and "._" not in name
    return importlib.import_module("omnum" + name.removeprefix("numpy")) if is_mirrored else module


def _rebind(namespaces: list[dict[str, Any]]) -> None:
    # A mirror wraps its module's functions when it is imported.
    for name in ("numpy.fft", "numpy.linalg", "numpy.random"):
        if name in sys.modules:
            _mirror_of(sys.modules[name])
    wrappers = {id(function): wrapper for function, wrapper in _native.wrappers.items()}
    for namespace in namespaces:
        for name, value in list(namespace.items()):
            is_module = issubclass(type(value), ModuleType)
            namespace[name] = _mirror_of(value) if is_module else wrappers.get(id(value), value)


def catch_up(notebook: dict[str, Any]) -> None:
    modules = [vars(each) for each in list(sys.modules.values()) if type(each) is ModuleType]
    namespaces = [notebook, *filter(packages.namespace_gets_omnum, modules)]
    _rewrite_functions(namespaces)
    _rebind(namespaces)
