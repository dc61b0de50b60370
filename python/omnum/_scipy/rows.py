"""How a function of SciPy's becomes a row of the table, and how its own Python code runs on our functions."""

import functools
import sys
import types
from collections.abc import Callable, Mapping
from typing import Any

import numpy

from _omnum_run import packages
from omnum import _table
from omnum._composed.rebinding import Rebinder, is_numpys, is_plain
from omnum._composed.registry import (
    COMPOSED,
    Devices,
    Refused,
    composes,
    decline,
    forward,
    leaves,
    require,
)
from omnum._native import Growth

# The errors of a SciPy that we do not know, and those that SciPy will raise again itself.
_ERRORS = (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError)
# The helpers that let SciPy's code serve any library of arrays.
_HELPERS = ("scipy._lib._array_api", "scipy._lib._util")

# The names of the rows, by the module whose import attaches them.
rows: dict[str, list[str]] = {}
_wrappers: dict[int, Any] = {}


def compiled_module(**functions: Callable[..., Any]) -> Callable[[Any], Any]:
    """The replacement for one of SciPy's compiled modules. Any other function of it is a refusal."""
    return lambda _: types.SimpleNamespace(**functions)


def rebinder(
    *modules: str, kept: str = "", replacements: Mapping[str, Callable[[Any], Any]] | None = None
) -> Rebinder:
    """For the modules whose names start so. The `kept` functions make small tables, with SciPy's own bits."""
    common = {
        "array_namespace": lambda _: lambda *_, **__: made.translated(numpy),
        # To name a device would pin the work to it.
        "xp_device": lambda _: lambda _: None,
        # An assignment of ours never needs a temporary.
        "may_share_memory": lambda _: lambda *_: False,
        # SciPy gives the warning itself, with the right line.
        "warnings": compiled_module(warn=decline),
    }
    made: Rebinder = Rebinder(
        lambda name: is_numpys(name) or name in _HELPERS or name.startswith(modules),
        common | dict.fromkeys(kept.split(), lambda original: original) | dict(replacements or {}),
    )
    return made


def _guarded(function: Callable[..., Any], takes_self: bool) -> Callable[..., Any]:
    def run(*arguments: Any, **options: Any) -> Any:
        for value in leaves((*arguments[takes_self:], *options.values())):
            require(is_plain(value), value)
        try:
            return forward(function, arguments, options)
        except _ERRORS as error:
            raise Refused from error

    return run


def add_row(
    module: str,
    name: str,
    function: Callable[..., Any],
    size: Callable[..., float] | None = None,
    pays_from: float = 1,
    devices: Devices = Devices.ANY,
    growth: Growth | None = None,
    owner: type | None = None,
) -> None:
    """Puts our wrapper in the place of that function of the module, or of the class, if this SciPy has it."""
    home = owner or sys.modules[module]
    if (original := getattr(home, name, None)) is None:
        return
    label = f"{owner.__name__}.{name}" if owner else name
    how = {"size": size, "growth": growth, "pays_from": pays_from, "devices": devices}
    composes(label, package=module, bits_differ_from_numpy=True, force_deferred=False, **how)(function)  # type: ignore[arg-type]
    qualified = f"{module}.{label}"
    COMPOSED[qualified] = COMPOSED[qualified]._replace(
        run=_guarded(function, owner is not None), is_foreign=True
    )
    wrapper = _table.row(qualified, original).wrapper(original)
    setattr(home, name, _wrappers.setdefault(id(original), wrapper) if owner is None else wrapper)
    rows.setdefault(module, []).append(label)


def own_code(binder: Rebinder, module: str, name: str) -> Callable[..., Any]:
    """SciPy's own function, rebound at its first call."""
    original = getattr(sys.modules[module], name, None)
    rebound = functools.cache(lambda: binder.rebound(original))
    return lambda *arguments, **options: forward(rebound(), arguments, options)


def rebind_earlier_imports() -> None:
    """For a program that took SciPy's functions by name before it imported omnum."""
    for module in list(sys.modules.values()):
        namespace = vars(module) if type(module) is types.ModuleType else {}
        if not str(namespace.get("__name__")).startswith("scipy") and packages.namespace_gets_omnum(
            namespace
        ):
            namespace.update(
                {name: _wrappers[id(each)] for name, each in namespace.items() if id(each) in _wrappers}
            )
