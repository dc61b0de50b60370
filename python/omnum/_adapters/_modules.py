"""Libraries that are handed `np` or `np.random` itself, and know NumPy's by identity or by name."""

import sys
from typing import Any

import numpy

import omnum


def attach_networkx() -> None:
    """It would take `np.random` for just any RandomState, from which it draws in another way."""
    misc = sys.modules["networkx.utils.misc"]

    def __new__(cls: type, rng: Any = None) -> Any:
        if rng is not None and rng is sys.modules.get("omnum.random"):
            return misc.create_py_random_state(numpy.random)
        return object.__new__(cls)

    misc.PythonRandomInterface.__new__ = staticmethod(__new__)


def attach_sympy() -> None:
    """`lambdify(modules=np)` then prints NumPy's spellings, and calls our functions."""
    attributes = vars(sys.modules["sympy.utilities.lambdify"])
    is_present = attributes["_module_present"]
    attributes["_module_present"] = lambda name, modules: is_present(
        name, [numpy if each is omnum else each for each in modules]
    )
