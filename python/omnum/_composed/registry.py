"""The table of composed functions, and what they share.

An entry gives NotImplemented to have NumPy run a call as a fallback, which is also how NumPy's own errors
are raised. It gives NUMPY_IS_QUICKER for a call that it could run: that is a choice, and no fallback.
"""

import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy

from omnum import _native
from omnum._native import Array

Function = TypeVar("Function", bound=Callable[..., Any])

COMPOSED: dict[str, Callable[..., Any]] = {}
NUMPY_IS_QUICKER = ...
# For `pays_from`: on the CPU, NumPy is as quick at any size.
ONLY_OFF_THE_CPU = 2**30

# Of an expanded view, so many elements are copied at a time.
MOST_COPIED = 1 << 20

# A call that does not fit the composed function's signature is a TypeError too.
_BAD_ARGUMENTS = (TypeError, ValueError, IndexError, OverflowError)
_PLAIN_TYPES = (numpy.ndarray, list, tuple, bool, int, float, complex)


class _Wrappers:
    """omnum's functions, for the modules that they are made from. A patch of NumPy leaves them be."""

    _originals = vars(numpy).copy()

    def __getattr__(self, name: str) -> Any:
        if name not in self._originals:
            raise AttributeError(name)
        return vars(self).setdefault(name, _native.wrappers[self._originals[name]])


np: Any = _Wrappers()


# What the latest refusal was about, for a fallback's warning: a keyword, or the id of an argument.
_blamed: str | int | None = None


def take_blame() -> str | int | None:
    global _blamed
    blamed, _blamed = _blamed, None
    return blamed


def require(condition: Any, about: Any = None) -> None:
    """`about` is the argument that a warning should name."""
    global _blamed
    if not condition:
        _blamed = None if about is None else id(about)
        raise ValueError("this call is left to NumPy")


def require_only(options: dict[str, Any], *keywords: str) -> None:
    global _blamed
    for keyword in options.keys() - keywords:
        _blamed = keyword
        raise TypeError(f"a call with {keyword}= is left to NumPy")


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


def _is_refusal(error: BaseException) -> bool:
    """False if it passed through the program's own code, such as a signal's handler."""
    step = error.__traceback__
    while step and step.tb_frame.f_globals.get("__name__", "").partition(".")[0] in ("omnum", "numpy"):
        step = step.tb_next
    return step is None


def attempt(
    function: Callable[..., Any], arguments: tuple[Any, ...], options: dict[str, Any], records: bool = True
) -> Any:
    try:
        return (
            _native.call_recorded(function, arguments, options)
            if records
            else function(*arguments, **options)
        )
    except _BAD_ARGUMENTS as error:
        if _is_refusal(error):
            return NotImplemented
        raise


@functools.cache
def _takes_out(name: str) -> bool:
    """Of NumPy's function of that name."""
    original: Any = numpy
    for part in name.removeprefix("ndarray.").split("."):
        if isinstance(original := getattr(original, part, None), numpy.ufunc):
            return True
    code = getattr(getattr(original, "_implementation", None), "__code__", None)
    return code is not None and "out" in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]


def _completed(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    """With `out=`, and with a refusal that names any keyword that it lacks."""
    code = function.__code__
    keywords = code.co_varnames[code.co_posonlyargcount : code.co_argcount + code.co_kwonlyargcount]

    def run(*arguments: Any, **options: Any) -> Any:
        out = options.pop("out", None) if "out" not in keywords and _takes_out(name) else None
        out = out[0] if type(out) is tuple and len(out) == 1 else out
        require(out is None or type(out) is Array, out)
        if not code.co_flags & inspect.CO_VARKEYWORDS:
            require_only(options, *keywords)
        result = function(*arguments, **options)
        if out is None or result is NotImplemented or result is NUMPY_IS_QUICKER:
            return result
        require(result.shape == out.shape and result.dtype == out.dtype, out)
        out[...] = result
        return out

    return run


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
    size: Callable[..., int] | None = None,
    grows: bool = True,
    pays_from: float = 1,
    differs: bool = False,
    records: bool = True,
    creates: bool = False,
) -> Callable[[Function], Function]:
    """Registers a function for large work. `size` measures that from the arguments, if no array does.
    Unless the work `grows`, that is at most the size of the largest array.

    `pays_from` is the multiple of the large size at which it overtook NumPy, on two cores and stored arrays.
    If it `differs` from NumPy's in rounding or in an unspecified order, which of the two runs must not depend
    on whether the arrays are pending. If it `records`, even its small work is deferred. If it `creates`, it
    makes a matrix from numbers alone.
    """

    def register(function: Function) -> Function:
        with_keywords = _completed(function, names[0])

        def entry(*arguments: Any, **options: Any) -> Any:
            given = (*arguments, *options.values()) if options else arguments
            given = leaves(given) if list in map(type, given) or tuple in map(type, given) else given
            # Work on NumPy's own arrays could not be deferred, so it is ours only if a device is asked for.
            if not creates and not has_array(given) and _native.is_small((), 0, 1):
                return NotImplemented
            try:
                work = min(size(*arguments, **options), 2**62) if size else -1
            except (*_BAD_ARGUMENTS, AttributeError) as error:
                if not _is_refusal(error):
                    raise
                work = -1
            if _native.is_small(given, work, pays_from, differs):
                return NUMPY_IS_QUICKER
            return attempt(with_keywords if options else function, arguments, options, records)

        # So the binding leaves out this call where all is plainly small.
        growth = _native.Growth.PRODUCT if size and grows else _native.Growth.LARGEST
        vars(entry).update(growth=_native.Growth.SQUARE if creates else growth, pays_from=pays_from)
        COMPOSED.update(dict.fromkeys(names, entry))
        return function

    return register
