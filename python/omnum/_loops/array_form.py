"""A vectorised function of plain arithmetic and branches, as work on whole arrays, which fuses on any device.

Both arms of a branch are computed, and `where` picks. Python raises or warns only where some value is not
finite, so the result counts only if every value that an element really takes is.
"""

import functools
import math
import operator
from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple

import numpy

from omnum import _native
from omnum._composed.registry import np
from omnum._loops import names, reading

# Each has Python's very bits on any device.
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "add": operator.add, "subtract": operator.sub, "multiply": operator.mul, "divide": operator.truediv,
    "negative": operator.neg,
}  # fmt: skip
_COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
_FUNCTIONS = {"abs": "absolute", "math.fabs": "absolute", "math.sqrt": "sqrt"}
# These have a card's own last bits, as its `np.exp` has.
_ON_A_CARD = {
    **{f"math.{name}": name for name in ("exp", "log", "sin", "cos", "tan", "tanh", "hypot", "log1p")},
    "math.atan": "arctan", "math.atan2": "arctan2", "math.pow": "power",
}  # fmt: skip


class _Unfit(Exception):
    """The function is not of that kind."""


class _Number(NamedTuple):
    values: Any  # floats, in an array or alone
    may_be_int: bool = False  # for some elements, where Python has an integer with that value


def _constant(value: Any) -> Any:
    if type(value) is int and abs(value) < 2**53:
        return _Number(float(value), True)
    return _Number(value) if type(value) is float else value


def _floats(value: Any) -> Any:
    if type(value) is not _Number:
        raise _Unfit
    return value.values


def _picked(condition: Any, a: Any, b: Any) -> _Number:
    return _Number(np.where(condition, _floats(a), _floats(b)), a.may_be_int or b.may_be_int)


class _Evaluation:
    """One call. `taken` is the mask of the elements that get to a node."""

    def __init__(self, function: Any, doubts: list[Any], depth: int = 0) -> None:
        self._function, self._doubts, self._depth = function, doubts, depth
        self._is_on_card = _native.is_bound_for_gpu()

    def call(self, arguments: list[Any], taken: Any) -> _Number:
        function = self._function
        found = type(function) is FunctionType and reading.read_function(_native.running_code(function))
        if not isinstance(found, reading.Definition) or self._depth > 3 or found.variadic:
            raise _Unfit
        missing, defaults = len(found.parameters) - len(arguments), function.__defaults__ or ()
        if not 0 <= missing <= len(defaults) or found.positional != len(found.parameters):
            raise _Unfit
        self._free = dict(zip(found.free_names, function.__closure__ or (), strict=True))
        given = [*arguments, *map(_constant, defaults[len(defaults) - missing :])]
        return self._run([found.body], dict(zip(found.parameters, given, strict=True)), taken)

    def _run(self, statements: list[Any], variables: dict[str, Any], taken: Any) -> _Number:
        """What follows a branch is run after each of its arms."""
        while statements:
            (kind, _, payload, *parts), *statements = statements
            if kind == "block":
                statements = parts + statements
            elif kind == "return":
                return self._checked(self._value(parts[0], variables, taken), taken)
            elif kind == "assign" and all(target[0] == "local" for target in parts[1:]):
                value = self._value(parts[0], variables, taken)
                variables = variables | {target[2]: self._checked(value, taken) for target in parts[1:]}
            elif kind == "update":
                statements.insert(0, ("assign", 0, None, ("operator", 0, payload, *parts), parts[0]))
            elif kind == "if" and len(self._doubts) < 100:
                test = self._test(parts[0], variables, taken)
                yes = self._run([parts[1], *statements], variables, taken & test)
                return _picked(test, yes, self._run([parts[2], *statements], variables, taken & ~test))
            else:
                break
        raise _Unfit

    def _checked(self, number: Any, taken: Any) -> _Number:
        values = _floats(number)
        if type(values) is not float or not math.isfinite(values):
            self._doubts.append(taken & ~np.isfinite(values))
        return number  # type: ignore[no-any-return]

    def _test(self, node: Any, variables: dict[str, Any], taken: Any) -> Any:
        kind, _, payload, *parts = node
        if kind == "not":
            return ~self._test(parts[0], variables, taken)
        if kind in ("and", "or"):
            first = self._test(parts[0], variables, taken)
            second = self._test(parts[1], variables, taken & (first if kind == "and" else ~first))
            return first & second if kind == "and" else first | second
        if kind != "operator" or payload not in _COMPARISONS:
            raise _Unfit
        return getattr(np, payload)(*[self._operand(each, variables, taken) for each in parts])

    def _operand(self, node: Any, variables: dict[str, Any], taken: Any) -> Any:
        """For work after which an infinity might no longer show."""
        return self._checked(self._value(node, variables, taken), taken).values

    def _value(self, node: Any, variables: dict[str, Any], taken: Any) -> Any:
        kind, _, payload, *parts = node
        if kind == "constant":
            return _constant(payload)
        if kind == "local" and payload in variables:
            return variables[payload]
        if kind in ("global", "free"):
            return _constant(self._look_up(kind, payload))
        if kind == "attribute" and (module := self._value(parts[0], variables, taken)) is math:
            return _constant(getattr(module, payload, None))
        if kind == "do" and parts[0][0] == "assign" and parts[1][2].startswith("%"):
            variables[parts[1][2]] = self._value(parts[0][3], variables, taken)
            return variables[parts[1][2]]
        if kind == "choose":
            test = self._test(parts[0], variables, taken)
            yes = self._value(parts[1], variables, taken & test)
            return _picked(test, yes, self._value(parts[2], variables, taken & ~test))
        if kind == "operator":
            return self._operate(payload, [self._value(each, variables, taken) for each in parts], taken)
        if kind == "call":
            callee, *arguments = [self._value(each, variables, taken) for each in parts]
            return self._call(callee, [self._checked(each, taken) for each in arguments], taken)
        raise _Unfit

    def _look_up(self, kind: str, name: str) -> Any:
        try:
            if kind == "free":
                return self._free[name].cell_contents
            scope = self._function.__globals__
            return scope[name] if name in scope else self._function.__builtins__[name]
        except (KeyError, ValueError):
            raise _Unfit from None

    def _operate(self, name: str, operands: list[Any], taken: Any) -> _Number:
        values = [numpy.float64(each) if type(each) is float else each for each in map(_floats, operands)]
        # Integers are exact at any size, and have no negative zero.
        if all(each.may_be_int for each in operands) and name != "divide":
            raise _Unfit
        if name == "power" and self._is_on_card:
            return _Number(np.power(*[self._checked(each, taken).values for each in operands]))
        if name not in _ARITHMETIC:
            raise _Unfit
        if name == "divide":
            self._checked(operands[1], taken)
        return _Number(_ARITHMETIC[name](*values))

    def _call(self, callee: Any, arguments: list[_Number], taken: Any) -> _Number:
        if type(callee) is FunctionType:
            return _Evaluation(callee, self._doubts, self._depth + 1).call(arguments, taken)
        name = names.name_of(callee)
        if name in ("min", "max") and len(arguments) > 1:
            wins: Callable[..., Any] = np.less if name == "min" else np.greater
            return functools.reduce(lambda best, x: _picked(wins(x.values, best.values), x, best), arguments)
        ufunc = getattr(
            np, (_FUNCTIONS | _ON_A_CARD if self._is_on_card else _FUNCTIONS).get(name, "?"), None
        )
        if ufunc is None or ufunc.nin != len(arguments):
            raise _Unfit
        return _Number(ufunc(*map(_floats, arguments)), name == "abs" and arguments[0].may_be_int)


def evaluate(function: Any, arrays: list[Any], shape: tuple[int, ...], dtype: str) -> Any:
    """None if the function is not of that kind, or if some element would have raised or warned."""
    is_large = _native.is_bound_for_gpu() or _native.repays(math.prod(shape), 1)
    if dtype != "d" or not is_large or any(each.dtype.kind != "f" and each.ndim for each in arrays):
        return None
    arguments = [
        _Number(each.astype(float, copy=False)) if each.ndim else _constant(each.item()) for each in arrays
    ]
    doubts: list[Any] = []
    try:
        with numpy.errstate(all="ignore"):
            values = _Evaluation(function, doubts).call(arguments, numpy.True_).values
            result = np.array(np.broadcast_to(values, shape), order="C")
            is_doubtful = functools.reduce(operator.or_, doubts, numpy.False_)
    except _Unfit:
        return None
    return None if np.any(is_doubtful) else result
