"""Stops `shuffle`, on a generator that NumPy made, from duplicating the rows of an Array.

Its compiled code does not see an ndarray, and swaps rows as `x[i], x[j] = x[j], x[i]`. The only thing that it
asks first is whether `x` is a `Sequence`, by a name that we can rebind.
"""

import sys
from collections.abc import Sequence
from typing import Any

from omnum._native import Array


class _Check(type):
    def __instancecheck__(cls, x: Any) -> bool:
        if type(x) is not Array:
            return isinstance(x, Sequence)
        if x.ndim > 1:
            raise TypeError(
                "NumPy's own generators can't shuffle the rows of an omnum array: "
                "use a generator from omnum.random, or pass numpy.asarray(x)"
            )
        return True


def attach() -> None:
    for name in ("numpy.random.mtrand", "numpy.random._generator"):
        attributes = vars(sys.modules[name])
        if attributes["Sequence"] is Sequence:
            attributes["Sequence"] = _Check("Sequence", (), {})
