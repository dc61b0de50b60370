"""What became of the program's loops: which were compiled, and what stopped the others."""

import ast
import functools
import linecache
from typing import NamedTuple

from _omnum_run import loop_hooks, loop_syntax
from omnum import _native
from omnum._loops import sources
from omnum._profile.lines import Place


class Loop(NamedTuple):
    """One `for` or `while` of the program."""

    file: str
    number: int
    iterations: int = 0  # that ran compiled
    exits: int = 0  # iterations that compiled code left to the interpreter
    seconds: float = 0  # in compiled code
    obstacle: str = ""  # what it was given up for, or else the commonest cause of its exits
    obstacle_at: Place = ("", 0)


def totals() -> dict[Place, Loop]:
    """Of the whole process, for each loop that has been looked at."""
    found: dict[Place, Loop] = {}
    for source, iterations, exits, seconds, file, line, obstacle in _native.loop_reports():
        place = source.unit.path, source.line
        # A function may have been compiled from its source more than once.
        other = found.get(place, Loop(*place))
        found[place] = Loop(
            *place,
            iterations + other.iterations,
            exits + other.exits,
            seconds + other.seconds,
            obstacle or other.obstacle,
            ((file, line) if line else place) if obstacle else other.obstacle_at,
        )
    return found


def between(earlier: dict[Place, Loop], later: dict[Place, Loop]) -> dict[Place, Loop]:
    def since(loop: Loop, before: Loop) -> Loop:
        return loop._replace(
            iterations=loop.iterations - before.iterations,
            exits=loop.exits - before.exits,
            seconds=loop.seconds - before.seconds,
        )

    return {place: since(loop, earlier.get(place, Loop(*place))) for place, loop in later.items()}


@functools.lru_cache(16)
def _loops_in(text: str) -> list[ast.For | ast.While]:
    try:
        return [
            node
            for node, _ in sources.statements_in(ast.parse(text))
            if isinstance(node, ast.For | ast.While)
        ]
    except (SyntaxError, ValueError):
        return []


def around(place: Place, known: dict[Place, Loop]) -> Loop | None:
    """The innermost loop that has that line."""
    file, number = place
    nodes = _loops_in("".join(linecache.getlines(file)))
    node = max(
        (each for each in nodes if each.lineno <= number <= (each.end_lineno or 0)),
        key=lambda each: each.lineno,
        default=None,
    )
    if node is None:
        return None
    if (file, node.lineno) in known:
        return known[file, node.lineno]
    if not loop_hooks.IS_ON:
        return Loop(
            file,
            node.lineno,
            obstacle="OMNUM_JIT=0, or a Python that omnum does not know",
            obstacle_at=(file, node.lineno),
        )
    if found := loop_syntax.obstacle_in(node):
        return Loop(file, node.lineno, obstacle=found[1], obstacle_at=(file, found[0]))
    return Loop(file, node.lineno)
