"""Evaluating and fitting NumPy's polynomials on large arrays. NumPy's own code runs, on our functions."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy

from omnum import _native
from omnum._composed import rebound
from omnum._composed.rebinding import is_plain
from omnum._wrappers import wrapper_for

# By the module of `numpy.polynomial`: what the names of its functions start with.
_PREFIXES = {
    "polynomial": "poly",
    "chebyshev": "cheb",
    "legendre": "leg",
    "laguerre": "lag",
    "hermite": "herm",
    "hermite_e": "herme",
}
_FUNCTIONS = "val val2d val3d grid2d grid3d vander vander2d vander3d fit weight"
# The classes' methods call these.
_UTILITIES = "as_series getdomain mapdomain mapparms"
# As for a composed function.
_PAYS_FROM = 1


class _WithOurFunctions:
    """A polynomial or its class, as its rebound methods see it: `_val` and `_fit` are our wrappers."""

    def __init__(self, owner: Any) -> None:
        self._owner = owner

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._owner, name)
        is_numpys = name in ("_val", "_fit") and value.__module__.startswith("numpy.")
        return wrapper_for(value.__module__, value.__name__, value) if is_numpys else value

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self._owner(*arguments, **options)


def _taking_arrays(method: Callable[..., Any]) -> Callable[..., Any]:
    """The method, but rebound where its first argument is a large array of ours."""
    ours = functools.cache(lambda: rebound.binder.rebound(method))

    @functools.wraps(method)
    def run(owner: Any, /, *arguments: Any, **options: Any) -> Any:
        if (
            arguments
            and type(arguments[0]) is _native.Array
            and _native.repays(arguments[0].size, _PAYS_FROM)
            and all(map(is_plain, (*arguments, *options.values())))
        ):
            return ours()(_WithOurFunctions(owner), *arguments, **options)
        return method(owner, *arguments, **options)

    return run


def attach_poly1d() -> None:
    numpy.poly1d.__call__ = _taking_arrays(numpy.poly1d.__call__)  # type: ignore[method-assign]


def attach() -> None:
    names = [
        f"{module}.{prefix}{each}" for module, prefix in _PREFIXES.items() for each in _FUNCTIONS.split()
    ]
    for name in names + [f"polyutils.{each}" for each in _UTILITIES.split()]:
        rebound.register(f"polynomial.{name}", pays_from=_PAYS_FROM)
    base = sys.modules["numpy.polynomial._polybase"].ABCPolyBase
    base.__call__ = _taking_arrays(base.__call__)
    base.fit = classmethod(_taking_arrays(base.fit.__func__))
