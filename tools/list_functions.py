"""Writes docs/functions.md, and the end of docs/scipy.md, from the table that omnum itself dispatches by."""

import importlib
from collections.abc import Mapping
from pathlib import Path

import numpy

from omnum import _effects, _table

PAGE = Path(__file__).parents[1] / "docs/functions.md"
SCIPY_PAGE, SCIPY_HEAD = PAGE.with_name("scipy.md"), "| Module | Functions |\n"
OPENING = f"""\
# Native and fallback functions

`tools/list_functions.py` writes this page from the code. The names are those of NumPy {numpy.__version__}.

- **Native**: it is deferred, and runs on any device. The [reference](reference.md#what-is-native) lists the
  arguments that NumPy still serves.
- **GPU**: it is native for arrays that are on a GPU. On the CPU, NumPy runs it, and is as quick.
- **Threaded**: NumPy runs it on the host, with a stack of small matrices shared among threads.
- **Compiled**: it calls your function in a [compiled loop](loops.md), on the host.
- **View**: it looks only at a layout, so it computes and moves nothing.
- **Host**: it makes an array, or prints or saves one, which is no fallback.
- **Other**: it does no work on arrays of numbers.
- **Fallback**: NumPy runs it on the host.
"""
KINDS = ("Native", "GPU", "Threaded", "Compiled", "View", "Host", "Other", "Fallback")
OTHER = """
    base_repr binary_repr broadcast_shapes busday_count busday_offset datetime_as_string datetime_data
    einsum_path format_float_positional format_float_scientific frompyfunc get_include get_printoptions
    getbufsize info is_busday isnat mintypecode nested_iters printoptions set_printoptions setbufsize
    show_config show_runtime typename
"""


def kind_of(name: str, original: object) -> str:
    row, last = _table.row(name, original), name.rpartition(".")[2]
    if name == "numpy.apply_along_axis":
        return "Compiled"
    if row.composed:
        return {"ANY": "Native", "GPUS": "GPU", "HOST": "Threaded"}[row.composed.devices.name]
    if row.native:
        return "Native"
    if last in OTHER.split():
        return "Other"
    roles = {"VIEWS": "View", "CONVERTS": "Host", "SHOWS": "Host"}
    is_made_anew = last in _effects.UNCHANGED or name == "numpy.ndarray.resize"
    return "Host" if is_made_anew else roles.get(row.role.name, "Fallback")


def _members(owner: str, names: Mapping[str, object]) -> dict[str, str]:
    return {
        name: kind_of(f"{owner}.{name}", value)
        for name, value in names.items()
        if callable(value) and not isinstance(value, type) and name[0] != "_"
        if name not in ("test", "setflags", "to_device")
    }


def _by_ufuncs(method: str) -> dict[str, str]:
    ufuncs = {value.__name__: value for value in vars(numpy).values() if isinstance(value, numpy.ufunc)}
    kinds = {name: kind_of(f"numpy.{name}.{method}", getattr(each, method)) for name, each in ufuncs.items()}
    return {name: kind for name, kind in kinds.items() if kind != "Fallback"}


def sections() -> dict[str, dict[str, str]]:
    modules = ("numpy", "numpy.linalg", "numpy.fft")
    return {
        **{module: _members(module, vars(importlib.import_module(module))) for module in modules},
        "Methods of an array": _members("numpy.ndarray", vars(numpy.ndarray)),
        **{f"ufunc.{method}": _by_ufuncs(method) for method in _effects.UFUNC_METHODS},
    }


def page() -> str:
    parts = [OPENING]
    for title, kinds in sections().items():
        rows = [(kind, sorted(name for name in kinds if kinds[name] == kind)) for kind in KINDS]
        table = "".join(f"| {kind} | `{' '.join(names)}` |\n" for kind, names in rows if names)
        parts.append(f"## {title}\n\n| Kind | Names |\n|---|---|\n{table}")
    closing = (
        "`numpy.ma` and `numpy.polynomial` have [adapters](ecosystem.md#adapters). "
        "All else falls back: the methods of other ufuncs, and the other submodules."
    )
    return "\n".join([*parts, closing + "\n"])


def scipy_table() -> str:
    """It ends docs/scipy.md."""
    for module in ("fft", "ndimage", "signal", "sparse", "spatial.distance", "special", "stats"):
        importlib.import_module(f"scipy.{module}")
    from omnum._scipy import rows, special

    names = {f"`{module}`": set(listed) for module, listed in rows.rows.items()}
    names["`scipy.sparse`"] = {name.partition(".")[0] + ".__matmul__" for name in rows.rows["scipy.sparse"]}
    names["`scipy.stats`"] = {name.replace("_gen.", ".") for name in rows.rows["scipy.stats"]}
    for title, is_on_gpus in (("`scipy.special`", True), ("`scipy.special`, on the CPU alone", False)):
        names.setdefault(title, set()).update(
            name for name, each in special.ufuncs.items() if each == is_on_gpus
        )
    table = "".join(f"| {title} | `{' '.join(sorted(names[title]))}` |\n" for title in sorted(names))
    return f"{SCIPY_HEAD}|---|---|\n{table}"


if __name__ == "__main__":
    SCIPY_PAGE.write_text(SCIPY_PAGE.read_text().partition(SCIPY_HEAD)[0] + scipy_table())
    PAGE.write_text(page())
