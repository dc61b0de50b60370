"""`outer` for each native ufunc of two operands, and `reduce` for those that the core does not reduce by."""

from typing import Any

import numpy

from omnum import _native
from omnum._composed.registry import (
    Declined,
    Devices,
    along,
    checked_axes,
    composes,
    np,
    ours,
    require,
)

# They are associative and commutative. With each, the kinds that it takes.
_REDUCIBLE = {
    **dict.fromkeys(("bitwise_and", "bitwise_or", "bitwise_xor"), "biu"),
    **dict.fromkeys(("fmin", "fmax"), "biuf"),
    "logical_xor": "b",
    "logaddexp": "f",
}
# From NumPy 2.6 on, a Python number does not widen the result of `outer`.
_KEEPS_NUMBERS_WEAK = numpy.add.outer(numpy.ones(1, "uint8"), 1).dtype == "uint8"


def _outer(name: str) -> None:
    @composes(f"{name}.outer", size=lambda a, b: a.size * b.size)
    def outer(a: Any, b: Any, /) -> Any:
        if _KEEPS_NUMBERS_WEAK and {type(a), type(b)} & {int, float, complex}:
            return getattr(np, name)(*(x if type(x) in (int, float, complex) else ours(x) for x in (a, b)))
        a, b = ours(a), ours(b)
        return getattr(np, name)(a[(..., *[None] * b.ndim)], b)


def _halved(ufunc: Any, a: Any, axis: int) -> Any:
    """Down to one element. An odd one out waits for the end."""
    leftovers = []
    while a.shape[axis] > 1:
        half, is_odd = divmod(a.shape[axis], 2)
        if is_odd:
            leftovers.append(a[along(axis, slice(-1, None))])
        a = ufunc(a[along(axis, slice(half))], a[along(axis, slice(half, 2 * half))])
    for leftover in leftovers:
        a = ufunc(a, leftover)
    return a


def _reduce(name: str, kinds: str) -> None:
    # On the CPU, one pass on one thread beats a pass for each halving.
    @composes(f"{name}.reduce", devices=Devices.GPUS)
    def reduce(array: Any, axis: Any = 0, *, keepdims: Any = False) -> Any:
        if _native.is_on_cpu((array,)):
            raise Declined
        a = ours(array, kinds)
        axes = checked_axes(axis, a.ndim)
        require(a.size > 0 and a.dtype != "float16")
        for each in axes:
            a = _halved(getattr(np, name), a, each)
        return np.copy(a) if keepdims else np.copy(a.squeeze(axes))[()]


for _ufunc in vars(numpy).values():
    if (
        isinstance(_ufunc, numpy.ufunc)
        and _ufunc.nin == 2
        and not _ufunc.signature
        and _native.has_native(_ufunc.__name__)
    ):
        _outer(_ufunc.__name__)
for _name, _kinds in _REDUCIBLE.items():
    _reduce(_name, _kinds)
