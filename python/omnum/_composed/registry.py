"""The composed functions, by their qualified names, and what they share.

One raises `Refused` to have NumPy run a call as a fallback, and `Declined` where NumPy is quicker. Any other
error is a bug of ours and shows, unless NumPy too raises for that call: then the program gets NumPy's error.
"""

import enum
import functools
import sys
import warnings
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

import numpy

from omnum import _native
from omnum._native import Array, Growth
from omnum._native import Declined as Declined
from omnum._native import Refused as Refused

Function = TypeVar("Function", bound=Callable[..., Any])


class Devices(enum.Enum):
    """Where a composed function takes NumPy's place."""

    ANY = enum.auto()
    GPUS = enum.auto()  # On the CPU, NumPy is as quick at any size.
    HOST = enum.auto()  # It runs NumPy's own code on several threads, or the user's own function.


class Composed(NamedTuple):
    """What src/binding/functions/composed.cpp needs to decide on a call, and to make it."""

    run: Callable[..., Any]
    growth: Growth = Growth.ANY
    # The work of a call, in elements. Without it, or where it is negative, that is the largest array's size.
    estimate: Callable[..., float] | None = None
    # The multiple of the large size at which it overtook NumPy, on two cores and stored arrays.
    pays_from: float = 1
    # It only moves memory, as NumPy's does, so the size from which it pays follows from the count of threads.
    # That count may change no bit, so this excludes the next.
    gains_by_threads: bool = False
    # In rounding, or in an unspecified order.
    bits_differ_from_numpy: bool = False
    # Even its small steps are recorded, so that they fuse.
    force_deferred: bool = False
    devices: Devices = Devices.ANY
    # It is tried first, at any size, and gives NotImplemented for what it leaves.
    compiled: Callable[..., Any] | None = None
    # It stands for another library's function, which gets each call that is too small just as it came.
    is_foreign: bool = False


COMPOSED: dict[str, Composed] = {}

# Of an expanded view, so many elements are copied at a time.
MOST_COPIED = 1 << 20

# What bad arguments lead to.
_ERRORS = (TypeError, ValueError, IndexError, OverflowError, AttributeError, ZeroDivisionError)
_PLAIN_TYPES = (numpy.ndarray, list, tuple, bool, int, float, complex)


class _Wrappers:
    """omnum's functions, for the modules that they are made from. A patch of NumPy leaves them be."""

    _originals = vars(numpy).copy()

    def __getattr__(self, name: str) -> Any:
        if name not in self._originals:
            raise AttributeError(name)
        return vars(self).setdefault(name, _native.wrappers[self._originals[name]])


np: Any = _Wrappers()


def require(condition: Any, about: Any = None) -> None:
    """`about` is the argument that a warning should name."""
    if not condition:
        raise Refused(about)


def decline(*_: Any, **__: Any) -> None:
    """It takes the place of a function that rebound code must leave to its own library."""
    raise Declined


def warn(message: str) -> None:
    """As NumPy's function would, at its caller's line. Nothing may be refused afterwards.

    Once is enough: under a filter that would show repeats, NumPy is given the call.
    """
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("omnum."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, RuntimeWarning, stacklevel=level)


def require_only(options: dict[str, Any], *keywords: str) -> None:
    for keyword in options:
        require(keyword in keywords, keyword)


def ours(value: Any, kinds: str = "biufc") -> Any:
    """As an Array of one of those kinds. Subclasses and other libraries' arrays have rules of their own."""
    if type(value) is not Array:
        require(type(value) in _PLAIN_TYPES or isinstance(value, numpy.generic), value)
    array = value if type(value) is Array else np.asarray(value)
    require(type(array) is Array and array.dtype.kind in kinds, value)
    return array


def integer(value: Any) -> int:
    require(type(value) is int or isinstance(value, numpy.integer), value)
    return int(value)


def checked_axis(axis: Any, rank: int) -> int:
    require(-rank <= integer(axis) < rank)
    return int(axis) % rank


def checked_axes(axes: Any, rank: int) -> tuple[int, ...]:
    if axes is None:
        return tuple(range(rank))
    found = tuple(checked_axis(axis, rank) for axis in (axes if type(axes) is tuple else (axes,)))
    require(len(set(found)) == len(found))
    return found


def along(axis: int, entry: Any) -> tuple[Any, ...]:
    return (*[slice(None)] * axis, entry)


def forward(function: Callable[..., Any], arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Passes on the program's arguments. It refuses those that do not fit the function's signature."""
    try:
        return function(*arguments, **options)
    except TypeError as error:
        if error.__traceback__ and error.__traceback__.tb_next:
            raise
    require_only(options, *_keywords_of(function, options))
    raise Refused


def _keywords_of(function: Any, default: Iterable[str] = ()) -> Iterable[str]:
    code = getattr(function, "__code__", None)
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount] if code else default


def _is_the_programs(error: BaseException) -> bool:
    """True if it passed through the program's own code, such as a callback or a signal's handler."""
    step = error.__traceback__
    while step and step.tb_frame.f_globals.get("__name__", "").partition(".")[0] in ("omnum", "numpy"):
        step = step.tb_next
    return step is not None


def judged(function: Callable[..., Any]) -> Callable[..., Any]:
    """With NumPy to judge whether an error is the arguments' fault."""

    def run(*arguments: Any, **options: Any) -> Any:
        try:
            return forward(function, arguments, options)
        except _ERRORS as error:
            if _is_the_programs(error):
                raise
            raise Refused from error

    return run


def estimating(size: Callable[..., float]) -> Callable[..., float]:
    """`size` need only know the usual arguments."""

    def estimate(*arguments: Any, **options: Any) -> float:
        try:
            return min(size(*arguments, **options), 2**62)
        except (*_ERRORS, Refused) as error:
            if _is_the_programs(error):
                raise
            return -1

    return estimate


@functools.cache
def _takes_out(name: str) -> bool:
    """Of NumPy's function of that name."""
    original: Any = numpy
    for part in name.removeprefix("ndarray.").split("."):
        if isinstance(original := getattr(original, part, None), numpy.ufunc):
            return True
    code = getattr(getattr(original, "_implementation", None), "__code__", None)
    return code is not None and "out" in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]


def _with_out(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    def run(*arguments: Any, **options: Any) -> Any:
        out = options.pop("out", None) if options and _takes_out(name) else None
        out = out[0] if type(out) is tuple and len(out) == 1 else out
        require(out is None or type(out) is Array, out)
        result = forward(function, arguments, options)
        if out is None:
            return result
        require(not isinstance(result, tuple) and (result.shape, result.dtype) == (out.shape, out.dtype), out)
        out[...] = result
        return out

    return function if "out" in _keywords_of(function) else run


def leaves(values: Any, depth: int = 4) -> tuple[Any, ...]:
    """With the items of each list of arrays in its place. A list of numbers is not looked into."""
    found: list[Any] = []
    for value in values:
        is_open = depth and type(value) in (list, tuple) and value and type(value[0]) not in (int, float)
        found += leaves(value, depth - 1) if is_open else (value,)
    return tuple(found)


def has_array(values: Iterable[Any]) -> bool:
    """Of ours. By `in` its type would equal ndarray."""
    return id(Array) in map(id, map(type, values))


def is_expanded(array: Any) -> bool:
    """True for a large view that overlaps itself or is broadcast, so that a copy would dwarf its memory."""
    span = sum((extent - 1) * abs(stride) for extent, stride in zip(array.shape, array.strides, strict=True))
    return bool(array.size > MOST_COPIED and array.nbytes > 2 * span)


def is_ready_on_host(*arrays: Any) -> bool:
    """Then one compiled pass of NumPy's has nothing to wait for, and nothing to fetch."""
    return _native.is_small(arrays, -1, 2**40)


def composes(
    *names: str,
    package: str = "numpy",
    size: Callable[..., float] | None = None,
    growth: Growth | None = None,
    pays_from: float = 1,
    gains_by_threads: bool = False,
    bits_differ_from_numpy: bool = False,
    force_deferred: bool = True,
    devices: Devices = Devices.ANY,
) -> Callable[[Function], Function]:
    """Registers a function under those names of the package. `Composed` explains the options."""

    def register(function: Function) -> Function:
        composed = Composed(
            judged(_with_out(function, names[0])),
            (Growth.PRODUCT if size else Growth.LARGEST) if growth is None else growth,
            size and estimating(size),
            2**30 if devices == Devices.GPUS else pays_from,
            gains_by_threads,
            bits_differ_from_numpy,
            force_deferred,
            devices,
        )
        COMPOSED.update({f"{package}.{name}": composed for name in names})
        return function

    return register
