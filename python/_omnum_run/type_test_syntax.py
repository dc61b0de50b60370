"""The spellings of a test of an object's exact type by `is`."""

import ast
from collections.abc import Iterator
from typing import TypeGuard

# The type that NumPy would have. It names nothing, so rewritten code runs wherever it is sent.
_APPARENT = "lambda kind: kind.__mro__[1] if kind.__class__.__module__ == 'omnum._array_type' else kind"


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


def _tests(tree: ast.AST, marks: set[ast.AST], takes_two_types: bool) -> Iterator[tuple[ast.Compare, int]]:
    """Each `is` with one of these mentions of ndarray on one side, by the place of its left operand.

    Names are followed without regard to scope: a needless rewrite changes nothing for any other value.
    """
    assignments = list(_assignments(tree))
    types = {name for name, value in assignments if _is_type_call(value)}
    aliases = {name for name, value in assignments if value in marks}
    aliases |= {
        node.asname
        for node in ast.walk(tree)
        if isinstance(node, ast.alias) and node.name == "ndarray" and node.asname
    }

    def is_type(node: ast.AST) -> bool:
        value = node.value if isinstance(node, ast.NamedExpr) else node
        return takes_two_types and (_is_type_call(value) or _name_of(value) in types)

    for node in ast.walk(tree):
        if not isinstance(node, ast.Compare):
            continue
        operands = [node.left, *node.comparators]
        for place, test in enumerate(node.ops):
            pair = operands[place : place + 2]
            if not isinstance(test, ast.Is | ast.IsNot) or any(
                _name_of(each) == "Array" or isinstance(each, ast.Constant) for each in pair
            ):
                continue
            if all(map(is_type, pair)) or any(each in marks or _name_of(each) in aliases for each in pair):
                yield node, place


def _apparent(operand: ast.expr) -> ast.expr:
    function = ast.parse(_APPARENT, mode="eval").body
    for part in ast.walk(function):
        ast.copy_location(part, operand)
    return ast.copy_location(ast.Call(function, [operand], []), operand)


def rewrite(tree: ast.AST) -> bool:
    """Gives NumPy's answer to tests against ndarray, and to those between the types of two objects.

    It changes the tree in place, with no recursion, and says whether it has.
    """
    marks = {each for each in ast.walk(tree) if _name_of(each) == "ndarray"}
    operands = {(node, place + side) for node, place in _tests(tree, marks, True) for side in (0, 1)}
    for node, place in operands:
        if place == 0 and node.left not in marks:
            node.left = _apparent(node.left)
        elif place > 0 and node.comparators[place - 1] not in marks:
            node.comparators[place - 1] = _apparent(node.comparators[place - 1])
    return bool(operands)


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
    return min((node.lineno for node, _ in _tests(tree, marks, False)), default=None)
