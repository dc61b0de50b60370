"""Subclasses of NumPy's generators.

Each passes its calls to a plain generator on the same bits. NumPy's compiled methods call one another
through `self`, and must get real ndarrays when they do.
"""

import functools
from typing import Any

import numpy

from omnum import _native
from omnum.random import _mt19937, _pcg64


class _Forwarded:
    """A method of the plain generator. The instance keeps it after the first use."""

    def __init__(self, base: type, name: str) -> None:
        self._label = f"random.{base.__name__}.{name}"
        self._name = name
        self._unbound = functools.wraps(getattr(base, name))(
            lambda this, *args, **options: self._bind(this)(*args, **options)
        )

    def _bind(self, instance: Any) -> Any:
        plain = instance._plain
        return _native.make_function(
            getattr(plain, self._name),
            self._label,
            _native.Role.WRITES,
            composed=_pcg64.method(plain, self._name) or _mt19937.method(plain, self._name),
        )

    def __get__(self, instance: Any, owner: type) -> Any:
        if instance is None:
            return self._unbound
        method = self._bind(instance)
        # In a user's subclass this may be a call through `super()`, which must not hide the override.
        if owner.__module__ == __name__:
            vars(instance)[self._name] = method
        return method


class _Face(type):
    """NumPy's own generators count as instances too."""

    def __init__(cls, name: str, bases: tuple[type, ...], attributes: dict[str, Any]) -> None:
        super().__init__(name, bases, attributes)
        if cls.__module__ != __name__:
            return
        for method in dir(bases[0]):
            if not method.startswith("_") and method != "spawn" and callable(getattr(bases[0], method)):
                setattr(cls, method, _Forwarded(bases[0], method))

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
        self._plain = numpy.random.Generator(bit_generator)


class RandomState(numpy.random.RandomState, metaclass=_Face):
    __doc__ = numpy.random.RandomState.__doc__

    def __init__(self, seed: Any = None) -> None:
        self._plain: Any = numpy.random.RandomState(seed)
        super().__init__(self._plain._bit_generator)

    def __reduce__(self) -> Any:
        return self._plain.__reduce__()


# Whoever replaces NumPy's replaces ours too, and may then call ours.
_numpys_default_rng = numpy.random.default_rng


@functools.wraps(numpy.random.default_rng, assigned=("__doc__",))
def default_rng(seed: Any = None) -> numpy.random.Generator:
    plain = _numpys_default_rng(seed)
    return plain if plain is seed else Generator(plain.bit_generator)
