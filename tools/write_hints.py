"""Writes the files by which editors and type checkers know the names that omnum makes as it is imported.

A star import alone would do for mypy and Pyright, and still serves the names of a newer NumPy. Jedi needs
each name.
"""

import importlib
import re
import textwrap
from pathlib import Path

import numpy

import omnum

PACKAGE = Path(__file__).parents[1] / "python/omnum"
MODULES = """
    char ctypeslib dtypes exceptions fft linalg ma rec strings testing typing
    lib lib.array_utils lib.format lib.mixins lib.npyio lib.recfunctions lib.scimath lib.stride_tricks
    polynomial polynomial.chebyshev polynomial.hermite polynomial.hermite_e polynomial.laguerre
    polynomial.legendre polynomial.polynomial
"""
OPENING = """\
# For editors: written by tools/write_hints.py, and never run. _mirror.py makes these names.
# ruff: noqa
# fmt: off
# mypy: ignore-errors
"""


def _imports(module: str, left_out: frozenset[str] = frozenset()) -> str:
    names = [name for name in getattr(importlib.import_module(module), "__all__", ()) if name not in left_out]
    # The marks keep each `as` on one line.
    lines = textwrap.fill(
        " ".join(f"{name}~as~{name}," for name in sorted(names)),
        110,
        initial_indent="    ",
        subsequent_indent="    ",
    )
    return f"from {module} import (\n{lines.replace('~', ' ')}\n)\n" * bool(names)


def files() -> dict[str, str]:
    """By their paths in the package."""
    texts = {"random/__init__.pyi": "from numpy.random import *\n" + _imports("numpy.random")}
    for name in MODULES.split():
        # Not a .pyi, since Pyright warns of hints that have no source.
        path = name.replace(".", "/") + ("/__init__.py" if f"{name}." in MODULES else ".py")
        texts[path] = f"from numpy.{name} import *\n" + _imports(f"numpy.{name}")
    declared = frozenset(re.findall(r"^def (\w+)", (PACKAGE / "__init__.pyi").read_text(), re.MULTILINE))
    on_gpu = " = ".join(f"gpu_{name}" for name in sorted(numpy.__all__) if hasattr(omnum, f"gpu_{name}"))
    rows = "".join(f"{row.strip(' =')} = _function\n" for row in textwrap.wrap(on_gpu, 98))
    function = "from collections.abc import Callable\nfrom typing import Any\n_function: Callable[..., Any]\n"
    texts["_names.pyi"] = _imports("numpy", declared) + function + rows
    return {path: OPENING + text for path, text in texts.items()}


if __name__ == "__main__":
    for path, text in files().items():
        (PACKAGE / path).write_text(text)
