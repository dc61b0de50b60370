"""Numba: compiled functions may call omnum's functions, and those that it makes get ndarrays."""

import sys
from types import ModuleType
from typing import Any

from numba import _dynfunc
from numba.core.typing.context import BaseContext

from omnum import _native


def _original(value: Any) -> Any:
    if type(value).__module__ == _native.__name__ and callable(value):
        return value.__wrapped__
    # It passes for a RandomState, which Numba would refuse.
    is_random = issubclass(type(value), ModuleType) and value is sys.modules.get("omnum.random")
    return sys.modules["numpy.random"] if is_random else value


def attach() -> None:
    make = _dynfunc.make_function

    def make_function(*arguments: Any, **options: Any) -> Any:
        """A stencil calls what this makes directly, past the dispatcher."""
        _native.intercept(function := make(*arguments, **options))
        return function

    _dynfunc.make_function = make_function
    resolve = BaseContext.resolve_value_type
    BaseContext.resolve_value_type = lambda context, value: resolve(context, _original(value))
