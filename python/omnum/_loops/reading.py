"""Lowers Python's syntax to the few kinds of node of src/binding/loops/compiler/syntax.h.

A node is (kind, line, payload, *parts). What can't be compiled becomes a node that says so.
"""

import ast
import functools
import inspect
import sys
from collections.abc import Iterator, Sequence
from types import CodeType
from typing import Any, NamedTuple

from _omnum_run import loop_hooks
from _omnum_run.loop_syntax import OBSTACLES
from omnum._loops import sources

Node = tuple[Any, ...]

_OPERATORS: dict[type, str] = {
    ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "remainder", ast.Pow: "power", ast.MatMult: "matmul", ast.LShift: "left_shift",
    ast.RShift: "right_shift", ast.BitAnd: "bitwise_and", ast.BitOr: "bitwise_or", ast.BitXor: "bitwise_xor",
    ast.USub: "negative", ast.UAdd: "positive", ast.Invert: "invert", ast.Eq: "equal", ast.NotEq: "not_equal",
    ast.Lt: "less", ast.LtE: "less_equal", ast.Gt: "greater", ast.GtE: "greater_equal", ast.Is: "is",
    ast.IsNot: "is", ast.In: "in", ast.NotIn: "in",
}  # fmt: skip
_IN_WORDS = OBSTACLES | {
    "AnnAssign": "an annotation",
    "Try": "a `finally`",
    "Raise": "a `raise`",
    "Lambda": "a `lambda`",
}
_UNCOMPILED = (
    inspect.CO_VARKEYWORDS | inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
)


class Definition(NamedTuple):
    """A function, or a loop with the function that it is in."""

    file: str
    name: str
    body: Node
    is_in_function: bool = True
    parameters: tuple[str, ...] = ()
    free_names: tuple[str, ...] = ()
    shared_names: tuple[str, ...] = ()
    integer_names: tuple[str, ...] = ()
    positional_only: int = 0
    positional: int = 0
    variadic: str = ""


def _comprehension_names(scope: ast.AST) -> set[str]:
    """The names that only comprehensions bind. From Python 3.12 on they are among a function's own."""
    within = {
        name
        for node in ast.walk(scope)
        if isinstance(node, ast.comprehension)
        for name in ast.walk(node.target)
        if isinstance(name, ast.Name)
    }
    elsewhere = {
        node.arg if isinstance(node, ast.arg) else node.id
        for node in (ast.walk(scope) if within else ())
        if isinstance(node, ast.arg)
        or (isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load) and node not in within)
    }
    return {name.id for name in within} - elsewhere


class _Reader:
    def __init__(self, code: CodeType | None, scope: ast.AST) -> None:
        """`code` is that of the function, if it is in one."""
        self._locals = {*code.co_varnames, *code.co_cellvars} if code else set()
        self._free = code.co_freevars if code else ()
        self._scope = scope
        self._is_ours = code is not None and code.co_filename.startswith("<calls of ")  # see mapping.py
        self._renamed: dict[str, str] = {}
        self._temporaries = 0

    @functools.cached_property
    def _doubtful(self) -> set[str]:
        return _comprehension_names(self._scope) & self._locals if self._locals else set()

    def _temporary(self, hint: str = "") -> str:
        self._temporaries += 1
        return f"%{hint}{self._temporaries}"

    def block(self, statements: Sequence[ast.AST]) -> Node:
        return ("block", 0, None, *map(self.read, statements))

    def read(self, node: Any) -> Node:
        kind = type(node).__name__
        method = getattr(self, f"_read_{kind}", None)
        found = method and method(node)
        if found is None:
            return "unsupported", node.lineno, _IN_WORDS.get(kind) or f"`{kind.lower()}`"
        return found[0], node.lineno, *found[1:]

    def _or_none(self, node: ast.AST | None) -> Node:
        return ("constant", 0, None) if node is None else self.read(node)

    # Each of these gives a node without its line, or None.

    def _read_Constant(self, node: ast.Constant) -> Node:
        return "constant", node.value

    def _read_Name(self, node: ast.Name) -> Node | None:
        name = node.id
        if name == "__compiled__" and self._is_ours:
            return "constant", True
        if name in self._renamed:
            return "local", self._renamed[name]
        if _is_mangled(name) or (sys.version_info >= (3, 12) and name in self._doubtful):
            return "unsupported", f"the name `{name}`"
        return "local" if name in self._locals else "free" if name in self._free else "global", name

    def _read_Attribute(self, node: ast.Attribute) -> Node:
        if node.attr.startswith("__"):
            return "unsupported", f"the attribute `{node.attr}`"
        return "attribute", node.attr, self.read(node.value)

    def _read_Subscript(self, node: ast.Subscript) -> Node:
        return "index", None, self.read(node.value), self.read(node.slice)

    def _read_Slice(self, node: ast.Slice) -> Node:
        return "slice", None, *map(self._or_none, (node.lower, node.upper, node.step))

    def _read_Tuple(self, node: ast.Tuple) -> Node:
        return "tuple", None, *map(self.read, node.elts)

    def _read_List(self, node: ast.List) -> Node:
        return "list", None, *map(self.read, node.elts)

    def _read_Starred(self, node: ast.Starred) -> Node:
        return "star", None, self.read(node.value)

    def _read_BinOp(self, node: ast.BinOp) -> Node:
        return "operator", _OPERATORS[type(node.op)], self.read(node.left), self.read(node.right)

    def _read_UnaryOp(self, node: ast.UnaryOp) -> Node:
        operand = self.read(node.operand)
        if isinstance(node.op, ast.Not):
            return "not", None, operand
        if isinstance(node.op, ast.USub) and operand[0] == "constant" and type(operand[2]) in (int, float):
            return "constant", -operand[2]
        return "operator", _OPERATORS[type(node.op)], operand

    def _read_BoolOp(self, node: ast.BoolOp) -> Node:
        kind = "and" if isinstance(node.op, ast.And) else "or"
        *others, last = map(self.read, node.values)
        whole = functools.reduce(
            lambda rest, first: (kind, node.lineno, None, first, rest), others[::-1], last
        )
        return kind, *whole[2:]

    def _read_Compare(self, node: ast.Compare) -> Node:
        line = node.lineno

        def chain(left: Node, links: list[tuple[ast.cmpop, ast.expr]]) -> Node:
            """A middle operand is computed once, after the operand before it."""
            (relation, operand), *rest = links
            right, name = self.read(operand), self._temporary()
            kept = ("local", line, name)
            if rest:
                right = ("do", line, (), ("assign", line, None, right, kept), kept)
            test: Node = ("operator", line, _OPERATORS[type(relation)], left, right)
            if isinstance(relation, ast.IsNot | ast.NotIn):
                test = ("not", line, None, test)
            return ("and", line, None, test, chain(kept, rest)) if rest else test

        whole = chain(self.read(node.left), list(zip(node.ops, node.comparators, strict=True)))
        return whole[0], *whole[2:]

    def _read_IfExp(self, node: ast.IfExp) -> Node:
        return "choose", None, *map(self.read, (node.test, node.body, node.orelse))

    def _read_NamedExpr(self, node: ast.NamedExpr) -> Node:
        target = self.read(node.target)
        return "do", (), ("assign", node.lineno, None, self.read(node.value), target), target

    def _read_Call(self, node: ast.Call) -> Node:
        if any(each.arg is None or _is_mangled(each.arg) for each in node.keywords):
            return "unsupported", "`**` in a call"
        keywords = [("keyword", node.lineno, each.arg, self.read(each.value)) for each in node.keywords]
        return "call", None, self.read(node.func), *map(self.read, node.args), *keywords

    def _read_ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> Node | None:
        if any(each.is_async for each in node.generators):
            return None
        line, outer = node.lineno, self._renamed
        # Only the first iterable is outside the comprehension's scope.
        iterables = [self.read(node.generators[0].iter)]
        names = [
            name for each in node.generators for name in ast.walk(each.target) if isinstance(name, ast.Name)
        ]
        own = {name.id: self._temporary(name.id) for name in names if isinstance(name.ctx, ast.Store)}
        self._renamed = outer | own
        iterables += [self.read(each.iter) for each in node.generators[1:]]
        result, nothing = ("local", line, self._temporary()), self.block([])
        body: Node = ("evaluate", line, None, ("operator", line, "append", result, self.read(node.elt)))
        for each, iterable in reversed(list(zip(node.generators, iterables, strict=True))):
            for condition in reversed(each.ifs):
                body = ("if", line, None, self.read(condition), body, nothing)
            body = ("for", line, None, iterable, body, nothing, self.read(each.target))
        self._renamed = outer
        start = ("assign", line, None, ("list", line, None), result)
        return "do", (result[2], *own.values()), ("block", line, None, start, body), result

    def _read_GeneratorExp(self, node: ast.GeneratorExp) -> Node | None:
        found = self._read_ListComp(node)
        return found and ("generator", None, (found[0], node.lineno, *found[1:]))

    def _read_Expr(self, node: ast.Expr) -> Node:
        return (
            ("block", None)
            if isinstance(node.value, ast.Constant)
            else ("evaluate", None, self.read(node.value))
        )

    def _read_Assign(self, node: ast.Assign) -> Node:
        return "assign", None, self.read(node.value), *map(self.read, node.targets)

    def _read_AnnAssign(self, node: ast.AnnAssign) -> Node | None:
        """Only a function does not compute its annotations."""
        if not self._locals or not node.simple:
            return None
        return (
            ("assign", None, self.read(node.value), self.read(node.target)) if node.value else ("block", None)
        )

    def _read_AugAssign(self, node: ast.AugAssign) -> Node:
        return "update", _OPERATORS[type(node.op)], self.read(node.target), self.read(node.value)

    def _read_If(self, node: ast.If) -> Node:
        return "if", None, self.read(node.test), self.block(node.body), self.block(node.orelse)

    def _read_While(self, node: ast.While) -> Node:
        return "while", None, self.read(node.test), self.block(node.body), self.block(node.orelse)

    def _read_For(self, node: ast.For) -> Node:
        return (
            "for",
            None,
            self.read(node.iter),
            self.block(node.body),
            self.block(node.orelse),
            self.read(node.target),
        )

    def _read_Try(self, node: ast.Try) -> Node | None:
        """Compiled code never raises, so it needs no handlers."""
        return None if node.finalbody else ("block", None, self.block(node.body), self.block(node.orelse))

    def _read_Assert(self, node: ast.Assert) -> Node:
        failure = ("unsupported", node.lineno, "an assertion that fails")
        return ("if", None, self.read(node.test), self.block([]), failure) if __debug__ else ("block", None)

    def _read_Return(self, node: ast.Return) -> Node:
        return "return", None, self._or_none(node.value)

    def _read_Break(self, _: ast.Break) -> Node:
        return "break", None

    def _read_Continue(self, _: ast.Continue) -> Node:
        return "continue", None

    def _read_Pass(self, _: ast.AST) -> Node:
        return "block", None

    _read_Global = _read_Nonlocal = _read_Pass


def _is_mangled(name: str) -> bool:
    return name.startswith("__") and not name.endswith("__")


def _set_to_integers(statement: ast.AST) -> Iterator[str]:
    for target in statement.targets if isinstance(statement, ast.Assign) else ():
        value = getattr(statement, "value", None)
        for name, each in zip(
            getattr(target, "elts", [target]), getattr(value, "elts", [value]), strict=False
        ):
            if isinstance(name, ast.Name) and isinstance(each, ast.Constant) and type(each.value) is int:
                yield name.id


def read_loop(unit: loop_hooks.Unit, line: int, column: int) -> Definition:
    statements = sources.statements_in(unit.tree())
    loop, scope = next(
        (node, scope)
        for node, scope in statements
        if isinstance(node, ast.For | ast.While) and (node.lineno, node.col_offset) == (line, column)
    )
    integers = tuple(name for node, owner in statements if owner is scope for name in _set_to_integers(node))
    if not isinstance(scope, ast.FunctionDef | ast.AsyncFunctionDef):
        return Definition(
            unit.path, "<module>", _Reader(None, scope).read(loop), False, integer_names=integers
        )
    key = min(each.lineno for each in [scope, *scope.decorator_list]), scope.name
    code = next(each for each in loop_hooks.codes_in(unit.plain()) if loop_hooks.key_of(each) == key)
    shared = (*code.co_cellvars, *code.co_freevars)
    return Definition(
        unit.path, scope.name, _Reader(code, scope).read(loop), shared_names=shared, integer_names=integers
    )


@functools.lru_cache(256)
def _read_function(code: CodeType, _file: str) -> Definition | str:
    if code.co_flags & _UNCOMPILED:
        return f"a call of `{code.co_name}`, which is a generator or takes `**`"
    node = sources.function_of(code)
    if isinstance(node, str):
        return node
    reader = _Reader(code, node)
    count = code.co_argcount + code.co_kwonlyargcount
    return Definition(
        "" if code.co_filename == sources.LIBRARY else code.co_filename,
        code.co_name,
        reader.block(node.body)
        if isinstance(node.body, list)
        else ("return", node.lineno, None, reader.read(node.body)),
        parameters=code.co_varnames[:count],
        free_names=code.co_freevars,
        positional_only=code.co_posonlyargcount,
        positional=code.co_argcount,
        variadic=code.co_varnames[count] if code.co_flags & inspect.CO_VARARGS else "",
    )


def read_function(code: CodeType) -> Definition | str:
    """Or why it can't be read. Code objects of different files can be equal."""
    return _read_function(code, code.co_filename)
