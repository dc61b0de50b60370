"""Code with hooks at the heads of its loops, through which omnum runs their iterations as machine code.

`for x in items` becomes `for x in HOOK.site(items)`, and `while test` becomes `while HOOK.site and test`.
Each hook is a constant of the code, so no name is added anywhere. A loop's body stays as it is.
"""

from __future__ import annotations

import os
import sys
from _weakref import ref
from types import CodeType

from _omnum_run.cache import cached, identity_of

TYPE_CHECKING = False  # To import typing takes as long as Python takes to start.
if TYPE_CHECKING:
    import ast
    from collections.abc import Callable, Iterator
    from typing import Any

    # It takes a source or a tree, and more flags, as `compile` does.
    Compile = Callable[[Any, int], Any]

# Hooks are tested on these. Another Python may keep a frame's variables in another way.
IS_ON = (
    sys.implementation.name == "cpython"
    and (3, 10) <= sys.version_info[:2] <= (3, 15)
    and "t" not in getattr(sys, "abiflags", "")
    and os.environ.get("OMNUM_JIT") != "0"
    and os.environ.get("OMNUM_DISABLE") != "1"
)
# What stands for a hook until the code has been compiled. Its loop's line and column follow.
PLACEHOLDER = "\0omnum's loop "
_ONLY_AST = 0x400
# So many units are made before any is looked at for being dropped.
_FEW_UNITS = 256


def codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for each in code.co_consts:
        if type(each) is CodeType:
            yield from codes_in(each)


def key_of(code: CodeType) -> tuple[int, str]:
    return code.co_firstlineno, code.co_name


def quietly(compile_again: Callable[[], Any]) -> Any:
    """The source has given its warnings once. `catch_warnings` would have all earlier ones repeat."""
    filters: Any = getattr(sys.modules.get("warnings"), "filters", None) or __import__("warnings").filters
    filters.insert(0, silence := ("ignore", None, Warning, None, 0))
    try:
        return compile_again()
    finally:
        filters.remove(silence)


class Unit:
    """Source that was compiled at one time: a module, a script, or a statement of a notebook.

    Its code is cached under `identity`, which is all that `compile_` depends on, unless that is None.
    """

    def __init__(
        self, source: Any, path: str, compile_: Compile, identity: object, plain: CodeType | None = None
    ) -> None:
        self.source, self.path = source, path
        # What the program still holds of the code that it was given. None if others compiled that.
        self.running = [plain] if plain else None
        self._compile, self._identity, self._plain = compile_, identity, plain
        self._tree: ast.AST | None = None
        self._originals: dict[tuple[int, str], CodeType] = {}
        registry.add(self)

    def _quietly(self, source: Any, flags: int = 0) -> Any:
        return quietly(lambda: self._compile(source, flags))

    def _cached(self, make: Callable[[], Any], *conditions: object) -> Any:
        return make() if self._identity is None else cached(make, self._identity, *conditions)

    def new_tree(self) -> Any:
        if hasattr(self.source, "_fields"):
            return __import__("copy").deepcopy(self.source)
        return self._quietly(self.source, _ONLY_AST)

    def tree(self) -> Any:
        self._tree = self._tree or self.new_tree()
        return self._tree

    def plain(self) -> CodeType:
        self._plain = self._plain or self._cached(lambda: self._quietly(self.source), "plain")
        return self._plain

    def has(self, code: CodeType) -> bool:
        """True if this is certainly the source of that code."""
        if code.co_consts and type(code.co_consts[-1]) is Unit:
            return code.co_consts[-1] is self
        return any(code == each for whole in self.running or [self.plain()] for each in codes_in(whole))

    def drop_unused_code(self) -> bool:
        """False if none is left. The collector skips code, so it misses the cycle through a hook."""
        if self.running is None:
            return True
        references = [ref(each) for whole in self.running for each in codes_in(whole)]
        self.running, self._plain, self._tree = [], None, None
        left = {id(code): code for each in references if (code := each())}
        inner = {id(each) for code in left.values() for each in code.co_consts}
        self.running = [code for key, code in left.items() if key not in inner]
        return bool(self.running)

    def original(self, code: CodeType) -> CodeType:
        """What a function's `__code__` shows, in place of this code with hooks."""
        key = key_of(code)
        if key not in self._originals:
            self._originals[key] = next(each for each in codes_in(self.plain()) if key_of(each) == key)
        return self._originals[key]

    def note_original(self, code: CodeType) -> None:
        self._originals.setdefault(key_of(code), code)

    def with_placeholders(self, is_imported: bool, in_functions: bool = True) -> CodeType | None:
        """None if it has no loop that might compile."""
        conditions = is_imported, in_functions
        code: CodeType | None = self._cached(
            lambda: self._add_placeholders(*conditions), "loops", *conditions
        )
        return code

    def _add_placeholders(self, is_imported: bool, in_functions: bool) -> CodeType | None:
        from _omnum_run.loop_syntax import add_hooks

        try:
            tree = self.tree() if self._tree else self.new_tree()
            self._tree = None
            if not add_hooks(tree, is_imported, in_functions):
                return None
            code: CodeType = self._quietly(tree)
        except RecursionError:
            return None  # Python takes a deeper formula as text than as a tree.
        return code

    def attach(self, code: CodeType) -> CodeType:
        """Puts hooks in the placeholders' places."""

        def attached(constant: object) -> object:
            if type(constant) is str and constant.startswith(PLACEHOLDER):
                return _ColdHook(self, *map(int, constant.removeprefix(PLACEHOLDER).split()))
            return self.attach(constant) if type(constant) is CodeType else constant

        constants = tuple(map(attached, code.co_consts))
        if all(new is old for new, old in zip(constants, code.co_consts, strict=True)):
            return code
        return code.replace(co_consts=(*constants, self))


class Registry:
    """The units by file. A notebook's cell has one for each statement, each time that it is run."""

    def __init__(self) -> None:
        self.by_path: dict[str, list[Unit]] = {}
        self.is_profiled = False  # A profile reports on loops whose code has ended too.
        self._until_sweep = _FEW_UNITS

    def add(self, unit: Unit) -> None:
        self._until_sweep -= 1
        if self._until_sweep < 0 and not self.is_profiled:
            self._sweep()
        self.by_path.setdefault(unit.path, []).append(unit)

    def _sweep(self) -> None:
        self._until_sweep = _FEW_UNITS
        # The newest come first, since a compiled loop holds the code of the functions that it calls.
        for path, units in reversed([*self.by_path.items()]):
            for unit in units[::-1]:
                if unit.drop_unused_code():
                    self._until_sweep += 1
                elif unit in units:
                    units.remove(unit)
            if not units:
                self.by_path.pop(path, None)


registry = Registry()


class Hook:
    """One loop. Its `site` is the core's side of it."""

    __slots__ = ("column", "line", "site", "unit")
    site: object

    def __init__(self, unit: Unit, line: int, column: int) -> None:
        self.unit, self.line, self.column = unit, line, column


class _ColdHook(Hook):
    """Until the loop is first reached. Python is quicker with a class that has no `__getattr__`."""

    __slots__ = ()

    def __getattr__(self, name: str) -> object:
        if name != "site":
            raise AttributeError(name)
        from omnum import _loops

        self.site = _loops.site(self.unit, self.line, self.column)
        self.__class__ = Hook  # type: ignore[assignment]
        return self.site


def may_have_loops(source: bytes) -> bool:
    return b"for " in source or b"while" in source


def hooked(source: Any, path: str, compile_: Compile, plain: CodeType, options: object) -> CodeType | None:
    """The source's code with hooks, or None if it needs none. `options` are those within `compile_`.

    Only loops that follow the import of NumPy get one, so that no hook is what loads it.
    """
    if not IS_ON or sys.gettrace() is not None:
        return None
    unit = Unit(source, path, compile_, identity_of(source, path, options), plain)
    is_imported = "omnum._loops" in sys.modules
    # PyTorch's compiler reads the code of a running frame. A function there gets its hooks once it is hot.
    in_functions = "torch" not in sys.modules and not (isinstance(source, bytes) and b"torch" in source)
    code = unit.with_placeholders(is_imported, in_functions)
    if code is None:
        return None
    code = unit.attach(code)
    unit.running = [code]
    return code
