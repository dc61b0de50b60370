"""What `errstate` and the warnings filters ask of floating-point faults.

The binding calls `_decide` only when one of them has changed.
"""

import functools
import re
from typing import Any

import numpy

from omnum import _native

_BITS = {"divide": 1, "over": 2, "invalid": 4}


@functools.cache
def _could_match(pattern: re.Pattern[str] | str) -> bool:
    operations = [name for name, value in vars(numpy).items() if isinstance(value, numpy.ufunc)]
    return any(
        re.match(pattern, f"{fault} encountered in {operation}")
        for fault in ("divide by zero", "overflow", "invalid value")
        for operation in [*operations, "cast", "reduce", "accumulate", "dot"]
    )


def _decide(filters: tuple[Any, ...]) -> tuple[int, bool, int]:
    """The faults to warn of, whether a late warning would not do, and the faults that show at all.

    The last is -1 if an underflow does.
    """
    state: dict[str, Any] = dict(numpy.geterr())
    faults = sum(bit for kind, bit in _BITS.items() if state[kind] != "ignore")
    if state["under"] != "ignore":
        return 0, True, -1
    if any(state[kind] not in ("ignore", "warn") for kind in _BITS):
        return 0, True, faults
    for action, message, category, module, line in filters:
        if not issubclass(RuntimeWarning, category) or (message and not _could_match(message)):
            continue
        if action in ("error", "always", "all"):
            return 0, faults != 0, faults
        if not (message or module or line):
            return (0, False, 0) if action == "ignore" else (faults, False, faults)
    return faults, False, faults


def install() -> None:
    _native.set_fault_policy(_decide)
