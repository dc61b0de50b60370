"""Numba: compiled functions take our arrays, and may call our functions."""

from typing import Any

from numba.core import cgutils, dispatcher, pythonapi, types
from numba.core.typing.context import BaseContext

from omnum import _native


def _convert_arguments() -> None:
    """Serves functions that were compiled, or cached on disk, without us."""
    base: Any = dispatcher._DispatcherBase
    base.__call__ = _native.make_function(base.__call__, "numba", _native.Role.LENDS)


def _extend_unboxer() -> None:
    """Serves arrays in lists and named tuples."""
    unbox = pythonapi._unboxers.functions[types.Array]

    def unbox_or_convert(array_type: Any, value: Any, context: Any) -> Any:
        builder, python = context.builder, context.pyapi
        first = unbox(array_type, value, context)
        result = cgutils.alloca_once_value(builder, first.value)
        failed = cgutils.alloca_once_value(builder, first.is_error)
        with builder.if_then(first.is_error, likely=False):
            python.err_clear()
            host = python.call_method(value, "__array__")
            with builder.if_then(cgutils.is_not_null(builder, host)):
                second = unbox(array_type, host, context)
                python.decref(host)
                builder.store(second.value, result)
                builder.store(second.is_error, failed)
        return pythonapi.NativeValue(builder.load(result), is_error=builder.load(failed))

    pythonapi._unboxers.functions[types.Array] = unbox_or_convert


def _type_stand_ins() -> None:
    """Has `np.exp` in compiled code mean NumPy's."""
    resolve = BaseContext.resolve_value_type

    def resolve_original(context: Any, value: Any) -> Any:
        is_stand_in = type(value).__module__ == _native.__name__ and callable(value)
        return resolve(context, value.__wrapped__ if is_stand_in else value)

    BaseContext.resolve_value_type = resolve_original


def attach() -> None:
    import numba.core.boxing  # noqa: F401  It registers the unboxer that we extend.

    _convert_arguments()
    _extend_unboxer()
    _type_stand_ins()
