"""NumPy's functions that are themselves Python on arrays. Their own code runs, with its names bound to ours.

So they have the installed NumPy's meaning to the last argument, and fuse as any program does.
"""

import builtins
import functools
import importlib
import types
from collections.abc import Callable
from typing import Any

import numpy

from omnum import _native
from omnum._composed.order_statistics import Wanted, wanted
from omnum._composed.registry import (
    Devices,
    composes,
    leaves,
    np,
    ours,
    require,
)
from omnum._native import Array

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
    8: "average block dstack linalg.matrix_norm linalg.vector_norm",
    16: "ediff1d fix linalg.outer linalg.tensordot",
    32: "delete ptp",
    64: "insert",
}
_ONLY_FOR_GPUS = "resize linalg.multi_dot linalg.trace"
_ABSENT = object()
_PLAIN_TYPES = (
    Array,
    numpy.ndarray,
    list,
    tuple,
    bool,
    int,
    float,
    complex,
    str,
    slice,
    type,
    types.NoneType,
)


def _is_numpys(module_name: Any) -> bool:
    """Masked arrays never come here, and what is asked of that module is only whether one has."""
    parts = module_name.split(".") if isinstance(module_name, str) else []
    return parts[:1] == ["numpy"] and parts[1:2] != ["ma"]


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
    return _names_of("numpy.lib._function_base_impl")["_unwrap_fallback"](*arguments, axis)


# NumPy's helpers that make ndarrays, wrap a result as a subclass, or are compiled.
_REPLACED = {"_array_converter": _Converter, "_makearray": lambda a: (ours(a), ours), "_unwrap": _unwrap}


def _imported(*arguments: Any, **options: Any) -> Any:
    return _translated(builtins.__import__(*arguments, **options))


class _Names(dict[str, Any]):
    """A module's globals, each translated at its first use."""

    def __init__(self, module: types.ModuleType) -> None:
        super().__init__(
            __name__=module.__name__,
            __package__=module.__package__,
            __builtins__=vars(builtins) | {"__import__": _imported},
        )
        self._module = module

    def __missing__(self, name: str) -> Any:
        if not hasattr(self._module, name):
            raise KeyError(name)
        return self.setdefault(
            name, _REPLACED[name] if name in _REPLACED else _translated(getattr(self._module, name))
        )


class _Module:
    def __init__(self, names: _Names) -> None:
        self._names = names

    def __getattr__(self, name: str) -> Any:
        try:
            return vars(self).setdefault(name, self._names[name])
        except KeyError:
            raise AttributeError(name) from None


@functools.cache
def _names_of(module_name: str) -> _Names:
    return _Names(importlib.import_module(module_name))


def _rebound(function: Any) -> Callable[..., Any]:
    names = _names_of(function.__globals__["__name__"])
    copy = types.FunctionType(function.__code__, names, None, function.__defaults__, function.__closure__)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def _translated(value: Any) -> Any:
    if isinstance(value, types.ModuleType):
        return _Module(_names_of(value.__name__)) if _is_numpys(value.__name__) else value
    if isinstance(value, type) or not callable(value):
        return value
    if isinstance(owner := getattr(value, "__self__", None), numpy.ufunc):
        return getattr(_translated(owner), value.__name__)
    if value in _native.wrappers:
        return _native.wrappers[value]
    is_helper = isinstance(value, types.FunctionType) and _is_numpys(value.__globals__.get("__name__"))
    return _rebound(value) if is_helper else value


def _is_plain(value: Any) -> bool:
    """False for what has a dispatch or a dtype of its own."""
    if type(value) is numpy.ndarray:
        return type(np.asarray(value)) is Array
    return type(value) in _PLAIN_TYPES or isinstance(value, numpy.generic | numpy.dtype) or callable(value)


def _wanted_by(name: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> Wanted:
    if name not in ("median", "percentile", "quantile"):
        return Wanted.NUMPYS_ORDER
    # With `overwrite_input`, which may be the fourth argument, the program's array keeps the partition.
    return Wanted.ANY_ORDER if len(arguments) > 3 or options.get("overwrite_input") else Wanted.PLACES


def _register(name: str, **how: Any) -> None:
    home = numpy.linalg if name.startswith("linalg.") else numpy
    if (original := vars(home).get(name.removeprefix("linalg."))) is None:
        return
    implementation = functools.cache(lambda: _rebound(getattr(original, "_implementation", original)))

    @composes(name, bits_differ_from_numpy=True, force_deferred=False, **how)
    def run(*arguments: Any, out: Any = _ABSENT, **options: Any) -> Any:
        options |= {} if out is _ABSENT else {"out": out}
        for value in leaves((*arguments, *options.values())):
            require(_is_plain(value), value)
        token = wanted.set(_wanted_by(name, arguments, options))
        try:
            return implementation()(*arguments, **options)
        finally:
            wanted.reset(token)


for _pays_from, _text in _NAMES.items():
    for _name in _text.split():
        _register(_name, pays_from=_pays_from)
for _name in _ONLY_FOR_GPUS.split():
    _register(_name, devices=Devices.GPUS)
