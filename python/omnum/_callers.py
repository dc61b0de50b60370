"""What a caller's bytecode says of the call that it is making."""

import builtins
import dis
import functools
from types import CodeType, FrameType

_IGNORED = ("PRECALL", "PUSH_NULL", "EXTENDED_ARG", "NOP")


@functools.lru_cache(256)
def _calls_hasattr(code: CodeType, offset: int, attribute: str) -> bool:
    steps = [step for step in dis.get_instructions(code) if step.offset <= offset]
    # Python 3.11 may make the call from its PRECALL.
    if not steps or "CALL" not in steps[-1].opname or steps.pop().arg != 2:
        return False
    while steps and steps[-1].opname in _IGNORED:
        steps.pop()
    if (
        not steps
        or steps[-1].is_jump_target
        or (steps[-1].opname, steps.pop().argval) != ("LOAD_CONST", attribute)
    ):
        return False
    # Back over the steps that push the first argument.
    depth = 0
    while steps and depth < 1:
        step = steps.pop()
        if step.is_jump_target:
            return False
        depth += dis.stack_effect(step.opcode, step.arg)
    loads = [step for step in steps if step.opname not in _IGNORED][-1:]
    return depth == 1 and any(
        step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval == "hasattr" for step in loads
    )


def only_asks_for(frame: FrameType, attribute: str) -> bool:
    """True if the frame is in `hasattr(x, "attribute")`, which throws the value away."""
    is_builtin = frame.f_globals.get("hasattr", builtins.hasattr) is builtins.hasattr
    return is_builtin and _calls_hasattr(frame.f_code, frame.f_lasti, attribute)
