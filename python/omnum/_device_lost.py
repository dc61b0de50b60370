"""Names the arrays that went with a device that failed."""

import inspect
from collections.abc import Iterator
from typing import Any

from omnum import _native

_MOST_NAMED = 20


def _variables() -> Iterator[tuple[str, Any]]:
    """Those of the calls that led here, with the items of short lists and dicts."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_globals.get("__name__", "").partition(".")[0] == "omnum":
            continue
        for name, value in {**frame.f_globals, **frame.f_locals}.items():
            yield name, value
            if type(value) in (list, tuple, dict) and len(value) <= 1000:
                items = value.items() if type(value) is dict else enumerate(value)
                yield from ((f"{name}[{key!r}]", item) for key, item in items if type(item) is _native.Array)


def _describe() -> str:
    lost = {
        name: f"{name} ({value.dtype}, {value.shape})"
        for name, value in list(_variables())
        if type(value) is _native.Array and _native.is_lost(value)
    }
    names = ", ".join(list(lost.values())[:_MOST_NAMED]) + " and more" * (len(lost) > _MOST_NAMED)
    return f". Out of reach on the device: {names}" if lost else ""


def install() -> None:
    _native.set_loss_describer(_describe)
