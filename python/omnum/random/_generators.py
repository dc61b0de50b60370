"""Subclasses of NumPy's generators, whose methods give omnum arrays.

NumPy's compiled methods call one another through `self`, so a program's overrides are heeded. Such a call
gets an ndarray, as all compiled code does.
"""

import functools
from typing import Any

import numpy

from omnum import _native
from omnum.random import _mt19937, _pcg64


def _has_overrides(instance: Any, ours: type) -> bool:
    """Our quicker draws call no method, where NumPy's may."""
    if type(instance) is ours:
        return False
    names = [
        name for cls in type(instance).__mro__[: type(instance).__mro__.index(ours)] for name in vars(cls)
    ]
    # The methods that the instance merely keeps are bound to it.
    names += [
        name for name, value in vars(instance).items() if getattr(value, "__self__", None) is not instance
    ]
    return any(type(vars(ours).get(name)) is _Method for name in names)


def _forget_methods(instance: Any, ours: type) -> None:
    """Those that it keeps know its earlier bit generator."""
    for name in [name for name in vars(instance) if type(vars(ours).get(name)) is _Method]:
        del vars(instance)[name]


class _Method:
    """NumPy's method, behind our quicker draws. The instance keeps it after the first use."""

    def __init__(self, ours: type, name: str) -> None:
        self._ours, self._name = ours, name
        self._numpys = getattr(ours.__bases__[0], name)
        self._label = f"random.{ours.__name__}.{name}"

    def __get__(self, instance: Any, owner: type) -> Any:
        if instance is None:
            return self._numpys
        quicker = None
        if is_plain := not _has_overrides(instance, self._ours):
            draws = _pcg64 if self._ours is Generator else _mt19937
            quicker = draws.method(instance, self._name)
        method = _native.make_function(
            self._numpys.__get__(instance, owner), self._label, _native.Role.WRITES, composed=quicker
        )
        # Else this may be a call through `super()`, which must not hide the override.
        if is_plain:
            vars(instance)[self._name] = method
        return method


class _Face(type):
    """NumPy's own generators count as instances too."""

    def __init__(cls, name: str, bases: tuple[type, ...], attributes: dict[str, Any]) -> None:
        super().__init__(name, bases, attributes)
        if cls.__module__ != __name__ or not _native.has_trampolines:
            return
        for method in dir(bases[0]):
            if not method.startswith("_") and method != "spawn" and callable(getattr(bases[0], method)):
                setattr(cls, method, _Method(cls, method))

    def __instancecheck__(cls, instance: Any) -> bool:
        return (
            isinstance(instance, cls.__bases__[0])
            if cls.__module__ == __name__
            else super().__instancecheck__(instance)
        )


class Generator(numpy.random.Generator, metaclass=_Face):
    __doc__ = numpy.random.Generator.__doc__

    def __init__(self, bit_generator: numpy.random.BitGenerator) -> None:
        super().__init__(bit_generator)
        _forget_methods(self, Generator)


class RandomState(numpy.random.RandomState, metaclass=_Face):
    __doc__ = numpy.random.RandomState.__doc__

    def __init__(self, seed: Any = None) -> None:
        super().__init__(seed)
        _forget_methods(self, RandomState)


# Whoever replaces NumPy's replaces ours too, and may then call ours.
_numpys_default_rng = numpy.random.default_rng


@functools.wraps(numpy.random.default_rng, assigned=("__doc__",))
def default_rng(seed: Any = None) -> numpy.random.Generator:
    plain = _numpys_default_rng(seed)
    return plain if plain is seed else Generator(plain.bit_generator)
