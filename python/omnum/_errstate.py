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


def _decide(filters: tuple[Any, ...]) -> tuple[int, bool]:
    """The faults to warn of, and whether a late warning would not do."""
    state: dict[str, Any] = dict(numpy.geterr())
    if state["under"] != "ignore" or any(state[kind] not in ("ignore", "warn") for kind in _BITS):
        return 0, True
    faults = sum(bit for kind, bit in _BITS.items() if state[kind] == "warn")
    for action, message, category, module, line in filters:
        if not issubclass(RuntimeWarning, category) or (message and not _could_match(message)):
            continue
        if action in ("error", "always", "all"):
            return 0, faults != 0
        if not (message or module or line):
            return (0 if action == "ignore" else faults), False
    return faults, False


def install() -> None:
    _native.set_fault_policy(_decide)
