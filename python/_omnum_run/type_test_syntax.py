"""The spellings of a test of an object's exact type by `is`."""

import ast
import builtins
import itertools
import re
from collections.abc import Iterator
from typing import TypeGuard

# The type that NumPy would have. It names nothing, so rewritten code runs wherever it is sent.
_APPARENT = "lambda kind: kind.__mro__[1] if kind.__class__.__module__ == 'omnum._array_type' else kind"
_LIKE_IS = ("assertIs", "assertIsNot", "is_", "is_not")
_LIKE_ISINSTANCE = ("isinstance", "issubclass", "assertIsInstance", "assertNotIsInstance")

# Most calls of `type` in a library name a class in a message, or make another object of it.
_TYPE_THAT_MAY_BE_TESTED = re.compile(rb"(?<![\w.])type\((?!self\)|[^()]*\)(?:[.(}!]| [=!]=| in | not in ))")
_NDARRAY_THAT_MAY_BE_TESTED = re.compile(
    rb"\bis[\s\\(]+(?:not[\s\\(]+)?[\w.]*ndarray|ndarray[\s\\)]+[ia]s\b|=[^\n#:]*\bndarray\b(?![(\[])[^\n:]*$"
    rb"|(?:assertIs|assertIsNot|\bis_|\bis_not)\(",
    re.MULTILINE,
)


def may_need_rewriting(source: bytes) -> bool:
    """For a package's many modules: a closer look than `may_test_types`, and far quicker than parsing."""
    return bool(
        _TYPE_THAT_MAY_BE_TESTED.search(source)
        or (b"ndarray" in source and _NDARRAY_THAT_MAY_BE_TESTED.search(source))
    )


def _name_of(node: ast.AST) -> str | None:
    """The last part of a dotted name."""
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else None


def _is_type_call(node: ast.AST | None) -> TypeGuard[ast.Call]:
    """Of what may be an array. Our type has no subclasses, so a method's `self` is not."""
    return (
        isinstance(node, ast.Call)
        and isinstance(node.func, ast.Name)
        and node.func.id == "type"
        and len(node.args) == 1
        and _name_of(node.args[0]) != "self"
    )


def _assignments(tree: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.NamedExpr) and node.value is not None:
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                pairs = [(target, node.value)]
                if isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple):
                    pairs = list(zip(target.elts, node.value.elts, strict=False))
                yield from ((name, value) for each, value in pairs if (name := _name_of(each)))


def _plain_python_in(tree: ast.AST) -> Iterator[ast.AST]:
    """All nodes but those of functions that Numba or its like compiles, which never meet our type."""
    nodes = [tree]
    for node in nodes:
        decorators = (part for each in getattr(node, "decorator_list", ()) for part in ast.walk(each))
        if not any("jit" in (_name_of(part) or "") for part in decorators):
            yield node
            nodes += ast.iter_child_nodes(node)


def _comparisons(node: ast.AST) -> Iterator[tuple[ast.expr, ast.expr]]:
    """By identity."""
    if isinstance(node, ast.Compare):
        pairs = itertools.pairwise([node.left, *node.comparators])
        yield from (
            pair for pair, test in zip(pairs, node.ops, strict=True) if isinstance(test, ast.Is | ast.IsNot)
        )
    elif isinstance(node, ast.Call) and len(node.args) >= 2 and _name_of(node.func) in _LIKE_IS:
        yield node.args[0], node.args[1]


def _may_be_any_type(node: ast.AST) -> bool:
    """False for a constant, and for a name that is plainly one class's.

    Such tests are common, and stay quick.
    """
    name = _name_of(node) or ""
    return not (
        isinstance(node, ast.Constant | ast.Starred)
        or name.lstrip("_")[:1].isupper()
        or name in vars(builtins)
    )


def _tested(tree: ast.AST, marks: set[ast.AST], takes_any_type: bool) -> set[ast.expr]:
    """The expressions that are compared with one of these mentions of ndarray, or with an object's type.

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
        return takes_any_type and (_is_type_call(value) or _name_of(value) in types)

    found: set[ast.expr] = set()
    for node in _plain_python_in(tree):
        for pair in _comparisons(node):
            has_mark = any(each in marks or _name_of(each) in aliases for each in pair)
            if any(
                _name_of(each) == "Array" or isinstance(each, ast.Constant | ast.Starred) for each in pair
            ):
                continue
            if has_mark or (any(map(is_type, pair)) and all(map(_may_be_any_type, pair))):
                found.update(pair)
        # No ndarray is an instance of our type.
        if isinstance(node, ast.Call) and _name_of(node.func) in _LIKE_ISINSTANCE:
            found.update(filter(is_type, node.args[1:2]))
    return found - marks


def _apparent(operand: ast.expr) -> ast.expr:
    function = ast.parse(_APPARENT, mode="eval").body
    for part in ast.walk(function):
        ast.copy_location(part, operand)
    return ast.copy_location(ast.Call(function, [operand], []), operand)


def rewrite(tree: ast.AST) -> bool:
    """Gives NumPy's answer to tests against ndarray, and to those between an object's type and another.

    It changes the tree in place, with no recursion, and says whether it has.
    """
    tested = _tested(tree, {each for each in ast.walk(tree) if _name_of(each) == "ndarray"}, True)

    def changed(operand: ast.expr) -> ast.expr:
        return _apparent(operand) if operand in tested else operand

    for node in list(ast.walk(tree)) if tested else ():
        if isinstance(node, ast.Compare):
            node.left, node.comparators = changed(node.left), list(map(changed, node.comparators))
        elif isinstance(node, ast.Call):
            node.args = list(map(changed, node.args))
    return bool(tested)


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
    return min((node.lineno for node in _tested(tree, marks, False)), default=None)
