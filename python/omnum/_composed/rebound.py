"""NumPy's functions that are themselves Python on arrays. Their own code runs, with its names bound to ours.

So they have the installed NumPy's meaning to the last argument, and fuse as any program does.
"""

import functools
import sys
from typing import Any

from omnum._composed.order_statistics import Wanted, wanted
from omnum._composed.rebinding import Rebinder, is_numpys, is_plain
from omnum._composed.registry import (
    Devices,
    composes,
    leaves,
    ours,
    require,
)

# By the multiple of the large size from which each pays: see `composes`.
_NAMES = {
    1: """
        angle cov cumulative_prod cumulative_sum digitize histogram2d histogramdd i0 intersect1d median
        percentile piecewise polyval quantile select setdiff1d setxor1d sinc trapezoid union1d unique_all
        unique_counts unique_inverse unique_values unwrap histogram_bin_edges sort_complex
        linalg.diagonal linalg.matmul linalg.matrix_power linalg.matrix_transpose linalg.tensorinv
        linalg.tensorsolve linalg.vecdot
    """,
    4: """
        array_equiv corrcoef cross gradient iscomplex isneginf isposinf isreal kron nan_to_num real_if_close
        linalg.cross
    """,
    8: "average block linalg.matrix_norm linalg.vector_norm",
    16: "ediff1d fix linalg.outer linalg.tensordot",
    32: "delete ptp",
    64: "insert",
}
_ONLY_FOR_GPUS = "resize linalg.multi_dot linalg.trace"
_ABSENT = object()


class _Converter:
    """For NumPy's `_array_converter`, which would make ndarrays. No argument here is of a subclass."""

    def __init__(self, *values: Any) -> None:
        self._arrays = tuple(map(ours, values))

    def __getitem__(self, index: int) -> Any:
        return self._arrays[index]

    def as_arrays(self, subok: bool = True) -> tuple[Any, ...]:
        return self._arrays

    def wrap(self, array: Any, to_scalar: bool | None = None) -> Any:
        require(array.ndim > 0)
        return array


def _unwrap(*arguments: Any, signature: Any, axis: Any) -> Any:
    return binder.names_of("numpy.lib._function_base_impl")["_unwrap_fallback"](*arguments, axis)


# NumPy's helpers that make ndarrays, wrap a result as a subclass, or are compiled.
binder = Rebinder(
    is_numpys,
    {
        "_array_converter": lambda _: _Converter,
        "_makearray": lambda _: lambda a: (ours(a), ours),
        "_unwrap": lambda _: _unwrap,
    },
)


def _wanted_by(name: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> Wanted:
    if name not in ("median", "percentile", "quantile"):
        return Wanted.NUMPYS_ORDER
    # With `overwrite_input`, which may be the fourth argument, the program's array keeps the partition.
    return Wanted.ANY_ORDER if len(arguments) > 3 or options.get("overwrite_input") else Wanted.PLACES


def register(name: str, **how: Any) -> None:
    """The name is within `numpy`, and its module has been imported. It may be one that this NumPy lacks."""
    module, _, last = f"numpy.{name}".rpartition(".")
    if (original := vars(sys.modules[module]).get(last)) is None:
        return
    implementation = functools.cache(lambda: binder.rebound(getattr(original, "_implementation", original)))

    @composes(name, bits_differ_from_numpy=True, force_deferred=False, **how)
    def run(*arguments: Any, out: Any = _ABSENT, **options: Any) -> Any:
        options |= {} if out is _ABSENT else {"out": out}
        for value in leaves((*arguments, *options.values())):
            require(is_plain(value) or callable(value), value)
        token = wanted.set(_wanted_by(name, arguments, options))
        try:
            return implementation()(*arguments, **options)
        finally:
            wanted.reset(token)


for _pays_from, _text in _NAMES.items():
    for _name in _text.split():
        register(_name, pays_from=_pays_from)
for _name in _ONLY_FOR_GPUS.split():
    register(_name, devices=Devices.GPUS)
