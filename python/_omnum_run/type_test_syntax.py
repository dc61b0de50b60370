"""The spellings of a test of an object's exact type."""

import ast
from collections.abc import Iterator
from typing import TypeGuard

# The type that NumPy would have. It names nothing, so rewritten code runs wherever it is sent.
_APPARENT = "lambda kind: kind.__mro__[1] if kind.__class__.__module__ == 'omnum._array' else kind"
_TESTS = (ast.Is, ast.IsNot, ast.Eq, ast.NotEq, ast.In, ast.NotIn)


def parse(source: str | bytes, path: str) -> ast.Module:
    tree = compile(source, path, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
    assert isinstance(tree, ast.Module)
    return tree


def _name_of(node: ast.AST) -> str | None:
    """The last part of a dotted name."""
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else None


def _is_type_call(node: ast.AST | None) -> TypeGuard[ast.Call]:
    return (
        isinstance(node, ast.Call)
        and isinstance(node.func, ast.Name)
        and node.func.id == "type"
        and len(node.args) == 1
    )


def _assignments(tree: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.NamedExpr) and node.value is not None:
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                pairs = [(target, node.value)]
                if isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple):
                    pairs = list(zip(target.elts, node.value.elts, strict=False))
                yield from ((name, value) for each, value in pairs if (name := _name_of(each)))


class _Module:
    """Names are followed without regard to scope: a needless rewrite changes nothing for any other type."""

    def __init__(self, tree: ast.AST) -> None:
        self._tree = tree
        self._types = {name for name, value in _assignments(tree) if _is_type_call(value)}

    def _is_type(self, node: ast.AST) -> bool:
        value = node.value if isinstance(node, ast.NamedExpr) else node
        return _is_type_call(value) or _name_of(value) in self._types

    def tests(self) -> Iterator[tuple[ast.expr, ast.expr]]:
        """Each expression that is an object's type, with what it is compared with or looked up in."""
        for node in ast.walk(self._tree):
            pairs: list[tuple[ast.expr, ast.expr]] = []
            if isinstance(node, ast.Compare):
                for left, test, right in zip(
                    [node.left, *node.comparators], node.ops, node.comparators, strict=False
                ):
                    pairs += [(left, right), (right, left)] if isinstance(test, _TESTS) else []
            elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load):
                pairs = [(node.slice, node.value)]
            elif (
                isinstance(node, ast.Call)
                and node.args
                and isinstance(node.func, ast.Attribute)
                and node.func.attr == "get"
            ):
                pairs = [(node.args[0], node.func.value)]
            elif isinstance(node, ast.Call) and len(node.args) == 2 and _name_of(node.func) == "issubclass":
                pairs = [(node.args[0], node.args[1])]
            yield from ((kind, other) for kind, other in pairs if self._is_type(kind))

    def tests_for(self, marks: set[ast.AST]) -> list[ast.expr]:
        """The types that are tested against one of these mentions of ndarray, or a name that holds one."""

        def has_mark(value: ast.AST) -> bool:
            return not marks.isdisjoint(ast.walk(value))

        holders = {name for name, value in _assignments(self._tree) if has_mark(value)}
        for node in ast.walk(self._tree):
            if (
                isinstance(node, ast.Assign)
                and isinstance(table := node.targets[0], ast.Subscript)
                and has_mark(table.slice)
            ):
                holders.add(_name_of(table.value) or "")
            elif isinstance(node, ast.alias) and node.name == "ndarray" and node.asname:
                holders.add(node.asname)
        return [
            kind
            for kind, other in self.tests()
            if has_mark(other) or not holders.isdisjoint(map(_name_of, ast.walk(other)))
        ]

    def tests_of_two(self) -> list[ast.expr]:
        return [kind for kind, other in self.tests() if self._is_type(other)]


class Rewriter(ast.NodeTransformer):
    """Gives NumPy's answer to tests against ndarray, and to those between the types of two objects."""

    _wanted: set[ast.AST]

    def visit_Module(self, node: ast.Module) -> ast.AST:
        module = _Module(node)
        marks = {each for each in ast.walk(node) if _name_of(each) == "ndarray"}
        self._wanted = {*module.tests_for(marks), *module.tests_of_two()}
        return self.generic_visit(node)

    def visit(self, node: ast.AST) -> ast.AST:
        visited: ast.AST = super().visit(node)
        if node not in getattr(self, "_wanted", ()) or not isinstance(visited, ast.expr):
            return visited
        function = ast.parse(_APPARENT, mode="eval").body
        for part in ast.walk(function):
            ast.copy_location(part, node)
        return ast.copy_location(ast.Call(function, [visited], []), node)


def first_line_with_omnums(tree: ast.Module) -> int | None:
    """Of a test against omnum's `ndarray`. One against NumPy's, imported beside it, means the real type."""
    modules, has_bare_name = set(), False
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            modules |= {each.asname or each.name for each in node.names if each.name == "omnum"}
        elif isinstance(node, ast.ImportFrom) and node.module == "omnum":
            modules |= {each.asname or each.name for each in node.names if each.name == "np"}
            has_bare_name |= any(each.name in ("ndarray", "*") for each in node.names)
    marks = {
        each
        for each in ast.walk(tree)
        if _name_of(each) == "ndarray"
        and (_name_of(each.value) in modules if isinstance(each, ast.Attribute) else has_bare_name)
    }
    return min((kind.lineno for kind in _Module(tree).tests_for(marks)), default=None)
