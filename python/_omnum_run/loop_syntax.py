"""Which loops get hooks, and their syntax: see loop_hooks.py."""

import ast

from _omnum_run.loop_hooks import PLACEHOLDER

_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")
# An iteration that always runs one of these statements, or one that has such a value, is never compiled.
OBSTACLES = {
    "With": "a `with`", "AsyncWith": "a `with`", "AsyncFor": "an `async for`", "Import": "an `import`",
    "ImportFrom": "an `import`", "FunctionDef": "a `def`", "ClassDef": "a `class`", "Delete": "a `del`",
    "Yield": "a `yield`", "YieldFrom": "a `yield`", "Await": "an `await`", "JoinedStr": "an f-string",
    "Dict": "a new dict", "DictComp": "a new dict", "Set": "a new set", "SetComp": "a new set",
}  # fmt: skip


def obstacle_in(loop: ast.For | ast.While) -> tuple[int, str] | None:
    """The line and the name of something that keeps all iterations from being compiled, if that is plain."""
    for statement in loop.body:
        value = getattr(statement, "value", None)
        if isinstance(value, ast.Call) and isinstance(value.func, ast.Name) and value.func.id == "print":
            return statement.lineno, "a call of `print`"
        if found := OBSTACLES.get(type(statement).__name__) or OBSTACLES.get(type(value).__name__):
            return statement.lineno, found
        # What follows it may be rare.
        if isinstance(statement, ast.If) and isinstance(statement.body[-1], ast.Continue):
            break
    return None


def _may_make_grid(call: ast.Call) -> bool:
    """Such an iterator can't be moved on, so the hook gets what it is made from."""
    name = getattr(call.func, "attr", None) or getattr(call.func, "id", None)
    return (
        name in ("product", "ndindex", "ndenumerate")
        and bool(call.args)
        and not isinstance(call.args[0], ast.Starred)
    )


def _add_hook(loop: ast.For | ast.While) -> None:
    part = loop.iter if isinstance(loop, ast.For) else loop.test
    hook = ast.copy_location(ast.Constant(f"{PLACEHOLDER}{loop.lineno} {loop.col_offset}"), part)
    site = ast.copy_location(ast.Attribute(hook, "site", ast.Load()), part)
    # Python gives an attribute the line on which it ends.
    hook.end_lineno = site.end_lineno = part.lineno
    if part.end_lineno != part.lineno:
        hook.end_col_offset = site.end_col_offset = part.col_offset + len("site")
    if isinstance(loop, ast.For) and isinstance(part, ast.Call) and _may_make_grid(part):
        loop.iter = ast.copy_location(ast.Call(site, [part.func, *part.args], part.keywords), part)
    elif isinstance(loop, ast.For):
        loop.iter = ast.copy_location(ast.Call(site, [part], []), part)
    else:
        loop.test = ast.copy_location(ast.BoolOp(ast.And(), [site, part]), part)


def _imports_numpy(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.ImportFrom):
        names = [statement.module or ""] if statement.level == 0 else []
    else:
        names = [each.name for each in statement.names] if isinstance(statement, ast.Import) else []
    return any(name.partition(".")[0] in ("numpy", "omnum") and "._" not in name for name in names)


def _add_within(node: ast.AST, in_functions: bool, is_in_class: bool = False) -> bool:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        if not in_functions:
            return False
        is_in_class = False
    is_in_class |= isinstance(node, ast.ClassDef)
    has_hook = isinstance(node, ast.For | ast.While) and not is_in_class and not obstacle_in(node)
    if has_hook and isinstance(node, ast.For | ast.While):
        _add_hook(node)
    for block in _BLOCKS:
        for each in getattr(node, block, ()):
            has_hook |= _add_within(each, in_functions, is_in_class)
    return has_hook


def add_hooks(tree: ast.AST, is_imported: bool, in_functions: bool) -> bool:
    """It changes the tree in place, from the import of NumPy on, and says whether it has."""
    has_hook = False
    for statement in tree.body if isinstance(tree, ast.Module | ast.Interactive) else ():
        has_hook |= is_imported and _add_within(statement, in_functions)
        is_imported |= _imports_numpy(statement)
    return has_hook
