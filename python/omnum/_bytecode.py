"""A function's bytecode as the steps that src/binding/caller looks ahead through, alike on every Python.

An instruction that is not known here becomes `STOP`, and no work then waits across it.
"""

import dis
from collections import defaultdict
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple

from omnum import _native
from omnum._native import StepKind as Kind


class Instruction(NamedTuple):
    start: int  # the offset of its first prefix
    offset: int
    name: str
    argument: int
    effect: int  # on the depth of the stack, unless it jumps
    target: int  # of a jump, or else -1


class Step(NamedTuple):
    """As in src/binding/caller/bytecode.h."""

    kind: Kind
    count: int = 0  # type: ignore[assignment]
    value: Any = None
    head: int = 0
    positional: int = 0


_STOP = Step(Kind.STOP)
_JUMPS = {*dis.hasjrel, *dis.hasjabs} - {dis.opmap["END_ASYNC_FOR"]}
_ENDINGS = (
    "JUMP_FORWARD", "JUMP_ABSOLUTE", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT", "RETURN_VALUE",
    "RETURN_CONST", "RERAISE", "RAISE_VARARGS",
)  # fmt: skip
# In the order of the arguments of BINARY_OP, which go on with the same in place, and then a subscript.
_OPERATORS = (
    "ADD", "AND", "FLOOR_DIVIDE", "LSHIFT", "MATRIX_MULTIPLY", "MULTIPLY", "MODULO", "OR", "POWER", "RSHIFT",
    "SUBTRACT", "TRUE_DIVIDE", "XOR",
)  # fmt: skip
_IS_ARITHMETIC = [name in ("ADD", "SUBTRACT", "MULTIPLY", "TRUE_DIVIDE") for name in _OPERATORS]
_BINARY = [
    *(Step(Kind.ARITHMETIC if each else Kind.OPERATOR, 2) for each in _IS_ARITHMETIC),
    *(Step(Kind.ARITHMETIC_IN_PLACE if each else Kind.OPERATOR_IN_PLACE, 2) for each in _IS_ARITHMETIC),
    Step(Kind.SUBSCRIPT, 2),
]
# The instructions whose argument does not matter.
_PLAIN = {
    **dict.fromkeys(("NOP", "PRECALL", "KW_NAMES"), ()),
    **{f"BINARY_{name}": (step,) for name, step in zip(_OPERATORS, _BINARY, strict=False)},
    **{
        f"INPLACE_{name}": (step,) for name, step in zip(_OPERATORS, _BINARY[len(_OPERATORS) :], strict=False)
    },
    "BINARY_SUBSCR": (Step(Kind.SUBSCRIPT, 2),),
    "BINARY_SLICE": (Step(Kind.SLICE, 2), Step(Kind.SUBSCRIPT, 2)),
    "STORE_SUBSCR": (Step(Kind.STORE, 3),),
    "STORE_SLICE": (Step(Kind.SLICE, 2), Step(Kind.STORE, 3)),
    "COMPARE_OP": (Step(Kind.OPERATOR, 2),),
    "UNARY_NEGATIVE": (Step(Kind.ARITHMETIC, 1),),
    "UNARY_INVERT": (Step(Kind.OPERATOR, 1),),
    "PUSH_NULL": (Step(Kind.NULL),),
    "DUP_TOP": (Step(Kind.COPY, 1),),
    "DUP_TOP_TWO": (Step(Kind.COPY, 2), Step(Kind.COPY, 2)),
    "ROT_TWO": (Step(Kind.SWAP, 2),),
    "ROT_THREE": (Step(Kind.SWAP, 3), Step(Kind.SWAP, 2)),
}
_COUNTED = {
    "BUILD_TUPLE": Kind.SEQUENCE,
    "BUILD_LIST": Kind.SEQUENCE,
    "BUILD_SLICE": Kind.SLICE,
    "COPY": Kind.COPY,
    "SWAP": Kind.SWAP,
    "LOAD_FAST": Kind.LOCAL,
    "LOAD_FAST_CHECK": Kind.LOCAL,
    "LOAD_FAST_BORROW": Kind.LOCAL,
    "STORE_FAST": Kind.ASSIGN,
}
# Their argument has two variables, of four bits each.
_PAIRS = {
    "LOAD_FAST_LOAD_FAST": (Kind.LOCAL, Kind.LOCAL),
    "LOAD_FAST_BORROW_LOAD_FAST_BORROW": (Kind.LOCAL, Kind.LOCAL),
    "STORE_FAST_LOAD_FAST": (Kind.ASSIGN, Kind.LOCAL),
    "STORE_FAST_STORE_FAST": (Kind.ASSIGN, Kind.ASSIGN),
}
# For each: the entries of the stack below its arguments, and whether their keywords lie above them.
_CALLS = {
    "CALL": (2, False),
    "CALL_KW": (2, True),
    "CALL_METHOD": (2, False),
    "CALL_FUNCTION": (1, False),
    "CALL_FUNCTION_KW": (1, True),
}
# With one of these keywords, a function that only reads may write.
_WRITING_KEYWORDS = {"out", "overwrite_input", "copy"}
# Code with one of these names may look at its own variables.
_INTROSPECTION = {"locals", "vars", "eval", "exec"}
# From Python 3.15 on, None and -1 are among these.
_COMMON_CONSTANTS = getattr(dis, "_common_constants", ())
_HAS_CACHES = "CACHE" in dis.opmap


def _effect(opcode: int, argument: int, jumps: bool) -> int:
    # Python 3.11 books the arguments of a call against the instruction before it.
    if "PRECALL" in dis.opmap and dis.opname[opcode] in ("PRECALL", "CALL"):
        return 0 if dis.opname[opcode] == "PRECALL" else -1 - argument
    return dis.stack_effect(opcode, argument if opcode >= dis.HAVE_ARGUMENT else None, jump=jumps)


def _instructions(code: CodeType) -> Iterator[Instruction]:
    """`dis` would take ten times as long, to describe each argument."""
    data, start, high = code.co_code, 0, 0
    offsets = [offset for offset in range(0, len(data), 2) if data[offset] or not _HAS_CACHES]
    for offset, after in zip(offsets, [*offsets[1:], len(data)], strict=True):
        opcode, argument = data[offset], data[offset + 1] | high
        high = argument << 8 if opcode == dis.EXTENDED_ARG else 0
        if opcode == dis.EXTENDED_ARG:
            continue
        name, target = dis.opname[opcode], -1
        if opcode in _JUMPS:
            target = (0 if opcode in dis.hasjabs else after) + (-2 if "BACKWARD" in name else 2) * argument
        yield Instruction(start, offset, name, argument, _effect(opcode, argument, False), target)
        start = after


def _handlers(code: CodeType) -> list[tuple[int, int]]:
    """The offset of each, and the depth of the stack there."""
    entries: Any = getattr(dis.Bytecode(code), "exception_entries", ())
    return [(each.target, each.depth + each.lasti + 1) for each in entries]


def depths_of(code: CodeType, instructions: list[Instruction]) -> dict[int, int]:
    """Of the stack before each instruction, by its start. Empty if they do not add up."""
    places = {each.start: number for number, each in enumerate(instructions)}
    # A generator begins by dropping what it is sent, which older Pythons do not count as pushed.
    begins_full = any(
        each.name == "GEN_START" or (each.name == "RETURN_GENERATOR" and each.effect == 0)
        for each in instructions[: len(code.co_cellvars) + 2]
    )
    depths: dict[int, int] = {}
    paths = [(0, int(begins_full)), *_handlers(code)]
    for start, depth in paths:
        for number in range(places[start], len(instructions)):
            each = instructions[number]
            if not 0 <= depth <= code.co_stacksize or depths.get(each.start, depth) != depth:
                return {}
            if each.start in depths:
                break
            depths[each.start] = depth
            if each.target >= 0:
                paths.append((each.target, depth + _effect(dis.opmap[each.name], each.argument, True)))
            if each.name in _ENDINGS:
                break
            depth += each.effect
    return depths


def _call(code: CodeType, each: Instruction, before: list[Instruction]) -> Step:
    head, has_names_above = _CALLS[each.name]
    given = [one for one in before if one.name == ("LOAD_CONST" if has_names_above else "KW_NAMES")]
    keywords = code.co_consts[given[-1].argument] if given else ()
    if not _WRITING_KEYWORDS.isdisjoint(keywords):
        return _STOP
    return Step(Kind.CALL, head + each.argument + has_names_above, None, head, each.argument - len(keywords))


def _steps(code: CodeType, instructions: list[Instruction], number: int) -> tuple[Step, ...]:
    each = instructions[number]
    name, argument = each.name, each.argument
    if name in _PLAIN:
        return _PLAIN[name]
    if name in _COUNTED:
        return (Step(_COUNTED[name], argument),)
    if name in _PAIRS:
        return Step(_PAIRS[name][0], argument >> 4), Step(_PAIRS[name][1], argument & 15)
    if name in _CALLS:
        distance = 1 + (instructions[number - 1].name == "PRECALL")
        return (_call(code, each, instructions[number - distance : number]),)
    if name == "BINARY_OP":
        return (_BINARY[argument] if argument < len(_BINARY) else _STOP,)
    if name in ("LOAD_CONST", "LOAD_SMALL_INT"):
        return (Step(Kind.CONSTANT, 0, code.co_consts[argument] if name == "LOAD_CONST" else argument),)
    if name == "LOAD_COMMON_CONSTANT" and argument < len(_COMMON_CONSTANTS):
        return (Step(Kind.CONSTANT, 0, _COMMON_CONSTANTS[argument]),)
    if name == "LOAD_DEREF":
        return (Step(Kind.CELL, argument + (0 if _HAS_CACHES else code.co_nlocals)),)
    if name == "LOAD_NAME":
        return (Step(Kind.NAME, 0, code.co_names[argument]),)
    # Where one of these may push a second entry, its argument's lowest bit says so.
    if name == "LOAD_GLOBAL":
        load = Step(Kind.GLOBAL, 0, code.co_names[argument >> _HAS_CACHES])
        return (load, Step(Kind.NULL)) if each.effect == 2 else (load,)
    if name in ("LOAD_ATTR", "LOAD_METHOD"):
        has_flag = dis.opmap.get("LOAD_METHOD", 256) > 255
        load = Step(Kind.ATTRIBUTE, 0, code.co_names[argument >> has_flag])
        return (load, Step(Kind.NULL)) if each.effect == 1 else (load,)
    return (_STOP,)


def _variables(code: CodeType) -> int:
    """Their places in a frame, which the stack follows. Python 3.10 gives a captured argument two."""
    cells = [name for name in code.co_cellvars if not _HAS_CACHES or name not in code.co_varnames]
    return code.co_nlocals + len(cells) + len(code.co_freevars)


def _note_last_uses(steps: list[Step], joins: set[int], hidden: set[int]) -> None:
    """Gives an assignment the step of its variable's last use, if all uses come straight after it.

    `joins` are the steps that a jump can reach, and the `hidden` variables have uses that are no steps.
    """
    uses = defaultdict(list)
    for number, step in enumerate(steps):
        if step.kind == Kind.LOCAL:
            uses[step.count].append(number)
    for number, step in enumerate(steps):
        found = uses[step.count] if step.kind == Kind.ASSIGN and step.count not in hidden else ()
        if found and found[0] > number and not any(number < join <= found[-1] for join in joins):
            steps[number] = step._replace(head=found[-1])


def read(code: CodeType) -> tuple[list[Step], dict[int, tuple[int, int]]]:
    """The steps; and for the offset of each instruction, its first step and the frame's entries by then."""
    instructions = list(_instructions(code))
    depths, variables = depths_of(code, instructions), _variables(code)
    steps: list[Step] = []
    sites = {}
    for number, each in enumerate(instructions):
        if each.start in depths:
            sites[each.start] = sites[each.offset] = len(steps), variables + depths[each.start]
        steps += _steps(code, instructions, number)
    if _INTROSPECTION.isdisjoint(code.co_names):
        targets = [each.target for each in instructions] + [offset for offset, _ in _handlers(code)]
        hidden = {each.argument for each in instructions if each.name == "LOAD_FAST_AND_CLEAR"}
        _note_last_uses(steps, {sites[offset][0] for offset in targets if offset in sites}, hidden)
    return [*steps, _STOP], sites


def _probe(first: object, second: object) -> None:
    _native.find_variables(first, second)


_probe(object(), object())
