"""The metaclass under which `omnum.Array` passes for `numpy.ndarray`, in any test of a type but `is`.

So a table or a cache that is keyed by types has one entry for both. omnum's own code tells them apart by
`is`.
"""

import copyreg
import sys
from typing import Any

import numpy

from _omnum_run import packages, type_tests
from omnum import _native
from omnum._array import adopted


def _is_asked_by_unchanged_program() -> bool:
    """Such code knows only NumPy's names. A library gets ours, by which it may import the type."""
    caller = sys._getframe(1).f_back
    return (
        bool(type_tests.is_rewriting)
        and caller is not None
        and packages.namespace_gets_omnum(caller.f_globals)
    )


class ArrayType(_native.EqualToNdarray):
    def __call__(cls, *arguments: Any, **options: Any) -> Any:
        return adopted(lambda: numpy.ndarray(*arguments, **options))

    def __getattribute__(cls, name: str) -> Any:
        # A library that looks for a handler along a type's bases finds the one for ndarray.
        if name == "__mro__":
            return cls, numpy.ndarray, object
        is_renamed = name in ("__name__", "__qualname__", "__module__") and _is_asked_by_unchanged_program()
        return type.__getattribute__(numpy.ndarray if is_renamed else cls, name)

    def __repr__(cls) -> str:
        return type.__repr__(numpy.ndarray if _is_asked_by_unchanged_program() else cls)

    def mro(cls) -> list[type]:
        return list(cls.__mro__)


def _reduce(_: type) -> Any:
    import pkgutil

    return pkgutil.resolve_name, ("omnum:Array",)


def install() -> None:
    _native.set_metaclass(ArrayType)
    _native.let_type_pass_for_ndarray()
    copyreg.pickle(ArrayType, _reduce)
