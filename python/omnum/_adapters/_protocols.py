"""NumPy's protocol methods in the program's own classes, where `np` is omnum.

NumPy demands a real ndarray of `__array__`. And it passes its own functions to the others, where
`ufunc is np.add` would be false. Each class is adapted as its statement makes it.
"""

import functools
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy

from _omnum_run.packages import namespace_gets_omnum
from omnum import _native

Method = Callable[..., Any]


def _giving_ndarrays(method: Method) -> Method:
    @functools.wraps(method)
    def __array__(*arguments: Any, **options: Any) -> Any:
        result = method(*arguments, **options)
        return numpy.asarray(result) if type(result) is _native.Array else result

    return __array__


def _taking_our_function(method: Method) -> Method:
    @functools.wraps(method)
    def override(self: Any, function: Any, /, *arguments: Any, **options: Any) -> Any:
        return method(self, _native.wrappers.get(function, function), *arguments, **options)

    return override


def _taking_our_context(method: Method) -> Method:
    @functools.wraps(method)
    def __array_wrap__(self: Any, *arguments: Any, **options: Any) -> Any:
        if len(arguments) > 1 and type(context := arguments[1]) is tuple and context:
            ours = (_native.wrappers.get(context[0], context[0]), *context[1:])
            arguments = (arguments[0], ours, *arguments[2:])
        return method(self, *arguments, **options)

    return __array_wrap__


_TRANSLATORS = {
    "__array_ufunc__": _taking_our_function,
    "__array_function__": _taking_our_function,
    "__array_wrap__": _taking_our_context,
}


def _is_ours(value: Any) -> bool:
    if issubclass(type(value), ModuleType):
        return str(vars(value).get("__name__")).partition(".")[0] == "omnum"
    return type(value).__module__ == _native.__name__


def _scope_of(function: FunctionType) -> dict[str, Any]:
    scope = dict(function.__globals__)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            scope[name] = cell.cell_contents
        except ValueError:
            continue
    return scope


def _is_programs(function: Any) -> bool:
    return type(function) is FunctionType and (
        namespace_gets_omnum(function.__globals__) or any(map(_is_ours, _scope_of(function).values()))
    )


def _compared_by_identity(code: CodeType, scope: dict[str, Any]) -> Iterator[Any]:
    """The values of the dotted names that stand beside an `is`."""
    import dis

    recent: list[Any] = [None, None]
    for step in dis.get_instructions(code):
        if step.opname == "IS_OP":
            yield from recent
        elif step.opname == "LOAD_ATTR":
            recent[1] = vars(recent[1]).get(step.argval) if issubclass(type(recent[1]), ModuleType) else None
        elif step.opname != "EXTENDED_ARG":
            recent = [
                recent[1],
                scope.get(step.argval) if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF") else None,
            ]
        if type(step.argval) is CodeType:
            yield from _compared_by_identity(step.argval, scope)


def _compares_our_functions(cls: type) -> bool:
    """In its methods, or the functions that they call. Any other class may need NumPy's own."""
    methods = [each for each in vars(cls).values() if type(each) is FunctionType]
    helpers = [method.__globals__.get(name) for method in methods for name in method.__code__.co_names]
    return any(
        callable(value) and _is_ours(value)
        for function in methods + [each for each in helpers if type(each) is FunctionType]
        for value in _compared_by_identity(function.__code__, _scope_of(function))
    )


def _adapt(cls: type) -> None:
    own = {name: vars(cls).get(name) for name in ("__array__", *_TRANSLATORS)}
    own = {name: method for name, method in own.items() if _is_programs(method)}
    translators = _TRANSLATORS if own.keys() - {"__array__"} and _compares_our_functions(cls) else {}
    for name, wrap in {"__array__": _giving_ndarrays, **translators}.items():
        if method := own.get(name):
            type.__setattr__(cls, name, wrap(method))


def install() -> None:
    _native.watch_new_classes(("__array__", *_TRANSLATORS), _adapt)
