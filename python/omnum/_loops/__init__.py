"""The Python side of compiled loops. src/binding/loops has the compiler.

reading.py gives it a loop's syntax, names.py tells it which function a callable is, library.py has the
functions that are written in terms of others, and hot.py gives hooks to functions that have none yet.
"""

import sys
from typing import Any, NamedTuple

from _omnum_run import loop_hooks
from omnum import _native


class Loop(NamedTuple):
    """Where a loop is written."""

    unit: loop_hooks.Unit
    line: int
    column: int

    def read(self) -> Any:
        from omnum._loops import reading

        return reading.read_loop(*self)


def site(unit: loop_hooks.Unit, line: int, column: int) -> object:
    return _native.loop_site(Loop(unit, line, column))


def _on_indexing() -> int:
    from omnum._loops import hot

    return hot.note(sys._getframe(1))


def install() -> None:
    if loop_hooks.IS_ON:
        _native.hide_loop_hooks(loop_hooks.Unit)
        _native.watch_indexing(_on_indexing)
