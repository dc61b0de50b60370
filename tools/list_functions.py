"""Writes docs/functions.md from the tables that omnum itself dispatches by."""

import importlib
from pathlib import Path

import numpy

from omnum import _array, _effects, _native
from omnum._composed import COMPOSED

PAGE = Path(__file__).parents[1] / "docs/functions.md"
OPENING = f"""\
# Native and fallback functions

`tools/list_functions.py` writes this page from the code. The names are those of NumPy {numpy.__version__}.

- **Native**: it is deferred, and runs on any device. The [reference](reference.md#what-is-native) lists the
  arguments that NumPy still serves.
- **View**: it looks only at a layout, so it computes and moves nothing.
- **Host**: it makes an array, or prints or saves one, which is no fallback.
- **Other**: it does no work on arrays of numbers.
- **Fallback**: NumPy runs it on the host.
"""
KINDS = ("Native", "View", "Host", "Other", "Fallback")
UFUNC_METHODS = ("reduce", "accumulate", "outer", "at", "reduceat")
OTHER = """
    base_repr binary_repr broadcast_shapes busday_count busday_offset datetime_as_string datetime_data
    einsum_path format_float_positional format_float_scientific frompyfunc get_include get_printoptions
    getbufsize info is_busday isnat mintypecode nested_iters printoptions set_printoptions setbufsize
    show_config show_runtime typename
"""


def _is_native(key: str) -> bool:
    return _native.has_native(key) or key in COMPOSED


def _kind(key: str, role: _native.Role) -> str:
    if _is_native(key):
        return "Native"
    if key in OTHER.split():
        return "Other"
    return {"VIEWS": "View", "CONVERTS": "Host", "SHOWS": "Host"}.get(role.name, "Fallback")


def _functions(module: str) -> dict[str, str]:
    found = {}
    for name, value in vars(importlib.import_module(module)).items():
        if callable(value) and not isinstance(value, type) and not name.startswith("_") and name != "test":
            key = value.__name__ if module == "numpy" else f"{module.removeprefix('numpy.')}.{name}"
            found[name] = (
                "Host" if name in _effects.UNCHANGED else _kind(key, _effects.role_of(module, name, value)[0])
            )
    return found


def _methods() -> dict[str, str]:
    names = [name for name, value in vars(numpy.ndarray).items() if callable(value) and name[0] != "_"]
    dispatches = {name: _array.dispatch_of(name) for name in names if name not in ("setflags", "to_device")}
    return {
        name: "Native" if f"ndarray.{name}" in COMPOSED else _kind(*how[:2])
        for name, how in dispatches.items()
    }


def sections() -> dict[str, dict[str, str]]:
    ufuncs = {value.__name__ for value in vars(numpy).values() if isinstance(value, numpy.ufunc)}
    return {
        **{module: _functions(module) for module in ("numpy", "numpy.linalg", "numpy.fft")},
        "Methods of an array": _methods(),
        **{
            f"ufunc.{method}": {name: "Native" for name in ufuncs if _is_native(f"{name}.{method}")}
            for method in UFUNC_METHODS
        },
    }


def page() -> str:
    parts = [OPENING]
    for title, kinds in sections().items():
        rows = [(kind, sorted(name for name in kinds if kinds[name] == kind)) for kind in KINDS]
        table = "".join(f"| {kind} | `{' '.join(names)}` |\n" for kind, names in rows if names)
        parts.append(f"## {title}\n\n| Kind | Names |\n|---|---|\n{table}")
    closing = "All else falls back: the methods of other ufuncs, and the other submodules."
    return "\n".join([*parts, closing + "\n"])


if __name__ == "__main__":
    PAGE.write_text(page())
