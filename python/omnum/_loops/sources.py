"""Finds the source of a function's code, and makes sure that it is that."""

import ast
import dis
import linecache
import os
from types import CodeType

from _omnum_run import loop_hooks, packages, type_tests

_JUMPS_BACK = {code for name, code in dis.opmap.items() if name in ("JUMP_BACKWARD", "JUMP_ABSOLUTE")} | {
    code for name, code in dis.opmap.items() if "BACKWARD_IF" in name or name == "FOR_ITER"
}
LIBRARY = os.path.join(os.path.dirname(__file__), "library.py")
RANDOM = os.path.join(os.path.dirname(os.__file__), "random.py")
# The files whose text is taken on trust, so that only a function's own lines are parsed.
_TRUSTED = (LIBRARY, RANDOM)
_read: set[str] = set()

Function = ast.FunctionDef | ast.Lambda


def has_loops(code: CodeType) -> bool:
    """On Python 3.10, a `while` jumps back by its test alone, as an `if` jumps forward."""
    return "JUMP_ABSOLUTE" in dis.opmap or any(
        not _JUMPS_BACK.isdisjoint(each.co_code[::2]) for each in loop_hooks.codes_in(code)
    )


def unit_of(code: CodeType) -> loop_hooks.Unit | None:
    """A file that we did not compile is compiled now, and must give that very code."""
    path = code.co_filename
    for unit in loop_hooks.registry.by_path.get(path, [])[::-1]:
        if unit.has(code):
            return unit
    if path in _read:
        return None
    _read.add(path)
    try:
        unit = type_tests.unit_for("".join(linecache.getlines(path)), path)
        return unit if unit.has(code) else None
    except (SyntaxError, ValueError, RecursionError):
        loop_hooks.registry.by_path[path].pop()
        return None


def _trusted_definition(code: CodeType) -> ast.AST:
    first, *rest = linecache.getlines(code.co_filename)[code.co_firstlineno - 1 :] or [""]
    indent = len(first) - len(first.lstrip())
    lines, has_body = [first], False
    for line in rest:
        is_inside = not line.strip() or line[: indent + 1].isspace() or line[indent] == ")"
        if has_body and not is_inside:
            break
        has_body |= is_inside
        lines.append(line)
    return ast.parse("\n" * (code.co_firstlineno - 2) + ("if 1:\n" if indent else "\n") + "".join(lines))


def function_of(code: CodeType) -> Function | str:
    """Its syntax, or why there is none."""
    if code.co_filename in _TRUSTED:
        tree = _trusted_definition(code)
    elif not packages.gets_omnum("", code.co_filename):
        return f"a call of `{code.co_name}`, which is a library's"
    elif unit := unit_of(code):
        tree = unit.tree()
    else:
        return f"a call of `{code.co_name}`, whose source was not found"
    found = [
        node
        for node in _candidates(tree, code.co_name == "<lambda>")
        if isinstance(node, Function)
        and getattr(node, "name", "<lambda>") == code.co_name
        and min(each.lineno for each in [node, *getattr(node, "decorator_list", ())]) == code.co_firstlineno
    ]
    if len(found) > 1 and hasattr(code, "co_positions"):
        # The outermost code that a lambda runs is all of its body.
        found = [
            node
            for node in found
            if isinstance(node, ast.Lambda) and _span_of(node.body) in code.co_positions()
        ]
    return found[0] if len(found) == 1 else "a function that shares its line with another"


def _span_of(node: ast.expr) -> tuple[int, int | None, int, int | None]:
    return node.lineno, node.end_lineno, node.col_offset, node.end_col_offset


def _candidates(tree: ast.AST, is_lambda: bool) -> list[ast.AST]:
    return list(ast.walk(tree)) if is_lambda else [node for node, _ in statements_in(tree)]


def statements_in(tree: ast.AST) -> list[tuple[ast.AST, ast.AST]]:
    """Each with the function or the module that it is in."""
    found = [(tree, tree)]
    for node, owner in found:
        scope = node if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) else owner
        for block in ("body", "orelse", "finalbody", "handlers", "cases"):
            found += ((each, scope) for each in getattr(node, block, ()))
    return found
