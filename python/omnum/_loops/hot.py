"""Gives hooks to a function that is found indexing arrays, and to its callers, for their next calls."""

import gc
import inspect
from collections import Counter
from types import CodeType, FrameType, FunctionType
from typing import Any

from _omnum_run import loop_hooks, packages
from omnum import _native
from omnum._loops import sources

# The next look comes after so many more indexings. They are primes, so that they fall on all parts of a loop.
_SOON, _LATER = 2003, 20_011
# To read a function's source takes milliseconds, so it must have been seen so often.
_SIGHTINGS = 3
_MOST_CALLERS = 6

_sightings: Counter[CodeType] = Counter()
_hooked: dict[loop_hooks.Unit, dict[tuple[int, str], CodeType]] = {}


def _functions_with(code: CodeType, frame: FrameType) -> list[Any]:
    def has_it(candidate: object) -> bool:
        return type(candidate) is FunctionType and _native.running_code(candidate) is code

    named = frame.f_globals.get(code.co_name)
    # The collector goes through every object of the program.
    return [each for each in ([named] if has_it(named) else gc.get_referrers(code)) if has_it(each)]


def _add_hooks(frame: FrameType) -> None:
    code = frame.f_code
    if (unit := sources.unit_of(code)) is None:
        return
    if unit not in _hooked:
        whole = unit.with_placeholders(is_imported=True)
        all_code = loop_hooks.codes_in(unit.attach(whole)) if whole else ()
        _hooked[unit] = {loop_hooks.key_of(each): each for each in all_code if each.co_consts[-1:] == (unit,)}
    if hooked := _hooked[unit].get(loop_hooks.key_of(code)):
        unit.note_original(code)
        for function in _functions_with(code, frame):
            function.__code__ = hooked


def _may_need_hooks(frame: FrameType) -> bool:
    code = frame.f_code
    is_users = (
        packages.namespace_gets_omnum(frame.f_globals) or frame.f_globals.get("__package__") == "omnum._bench"
    )
    has_hooks = bool(code.co_consts) and type(code.co_consts[-1]) is loop_hooks.Unit
    return (
        is_users and not has_hooks and bool(code.co_flags & inspect.CO_OPTIMIZED) and code.co_name[0] != "<"
    )


def note(frame: FrameType | None) -> int:
    """Gives the number of indexings until the next look."""
    is_forced = _native.are_loops_forced()
    needed, is_new = 1 if is_forced else _SIGHTINGS, False
    for _ in range(_MOST_CALLERS):
        if frame is None:
            break
        code = frame.f_code
        if _sightings[code] < needed and _may_need_hooks(frame):
            is_new = True
            _sightings[code] += 1
            if _sightings[code] == needed and sources.has_loops(code):
                _add_hooks(frame)
        frame = frame.f_back
    return 7 if is_forced else _SOON if is_new else _LATER
