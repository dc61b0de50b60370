"""Runs a library's own Python code on our functions: a copy of it, with its names bound to ours."""

import builtins
import functools
import importlib
import types
from collections.abc import Callable, Mapping
from typing import Any

import numpy

from omnum import _native
from omnum._composed.registry import np
from omnum._native import Array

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


def is_plain(value: Any) -> bool:
    """False for what has a dispatch or a dtype of its own."""
    if type(value) is numpy.ndarray:
        return type(np.asarray(value)) is Array
    return type(value) in _PLAIN_TYPES or isinstance(value, numpy.generic | numpy.dtype)


class _Names(dict[str, Any]):
    """A module's globals, each translated at its first use."""

    def __init__(self, module: types.ModuleType, rebinder: "Rebinder") -> None:
        def imported(*arguments: Any, **options: Any) -> Any:
            return rebinder.translated(builtins.__import__(*arguments, **options))

        super().__init__(
            __name__=module.__name__,
            __package__=module.__package__,
            __builtins__=vars(builtins) | {"__import__": imported},
        )
        self._module, self._rebinder = module, rebinder
        # A module's functions get their wrappers when its mirror is imported.
        if module.__name__.startswith("numpy.") and "._" not in module.__name__:
            importlib.import_module("omnum" + module.__name__.removeprefix("numpy"))

    def __missing__(self, name: str) -> Any:
        if not hasattr(self._module, name):
            raise KeyError(name)
        value, replace = getattr(self._module, name), self._rebinder.replacements.get(name)
        return self.setdefault(name, replace(value) if replace else self._rebinder.translated(value))


class _Module:
    def __init__(self, names: _Names) -> None:
        self._names = names

    def __getattr__(self, name: str) -> Any:
        try:
            return vars(self).setdefault(name, self._names[name])
        except KeyError:
            raise AttributeError(name) from None


class Rebinder:
    """`is_rebound` takes a module's name. By a global's name, `replacements` make ours of its value."""

    def __init__(
        self, is_rebound: Callable[[str], bool], replacements: Mapping[str, Callable[[Any], Any]]
    ) -> None:
        self._is_rebound, self.replacements = is_rebound, replacements
        self.names_of = functools.cache(lambda name: _Names(importlib.import_module(name), self))

    def rebound(self, function: Any) -> Callable[..., Any]:
        names = self.names_of(function.__globals__["__name__"])
        # A decorator's wrapper holds the function that it calls.
        wrapped = getattr(function, "__wrapped__", None)
        closure = function.__closure__ and tuple(
            types.CellType(self.translated(wrapped)) if wrapped and cell == types.CellType(wrapped) else cell
            for cell in function.__closure__
        )
        copy = types.FunctionType(function.__code__, names, None, function.__defaults__, closure)
        copy.__kwdefaults__ = function.__kwdefaults__
        return copy

    def translated(self, value: Any) -> Any:
        if isinstance(value, types.ModuleType):
            return _Module(self.names_of(value.__name__)) if self._is_rebound(value.__name__) else value
        if isinstance(value, type) or not callable(value):
            return value
        if isinstance(owner := getattr(value, "__self__", None), numpy.ufunc):
            return getattr(self.translated(owner), value.__name__)
        if value in _native.wrappers:
            return _native.wrappers[value]
        is_helper = type(value) is types.FunctionType and self._is_rebound(
            str(value.__globals__.get("__name__"))
        )
        return self.rebound(value) if is_helper else value


def is_numpys(module_name: str) -> bool:
    """Masked arrays never come here, and what is asked of that module is only whether one has."""
    parts = module_name.split(".")
    return parts[0] == "numpy" and parts[1:2] != ["ma"]
