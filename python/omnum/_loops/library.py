"""Functions that a compiled loop inlines, in place of Python's and NumPy's own.

The interpreter never runs them. Each takes the very steps of the function that it stands for, so that its
result has the same type and bits. A `raise` hands the iteration to the interpreter, which calls the real one.
"""

import math
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import omnum as np

_F = TypeVar("_F", bound=Callable[..., Any])
_functions: dict[str, Callable[..., Any]] = {}
find = _functions.get

_SUM_COMPENSATES = sys.version_info >= (3, 12)
_LONGEST_INSERTED = 100
_RADIANS_PER_DEGREE, _DEGREES_PER_RADIAN = math.pi / 180, 180 / math.pi


def _stands_for(*names: str) -> Callable[[_F], _F]:
    """The names are those of names.py. With none, the compiler calls it by its own."""

    def add(function: _F) -> _F:
        _functions.update(dict.fromkeys(names or [function.__name__], function))
        return function

    return add


# Python's operators on sequences.


@_stands_for()
def contains(items: Any, wanted: Any) -> bool:
    # A NaN is found by its identity.
    if wanted != wanted:
        raise ValueError
    for item in items:  # noqa: SIM110
        if item == wanted:
            return True
    return False


@_stands_for()
def are_equal(a: Any, b: Any) -> bool:
    for x, y in zip(a, b, strict=False):
        if x != x:
            raise ValueError
        if not x == y:  # noqa: SIM201
            return False
    return len(a) == len(b)


@_stands_for("list.extend", "list_extend")
def extend(items: Any, more: Any, /) -> None:
    for i in range(len(more)):
        items.append(more[i])


@_stands_for()
def concatenated(a: Any, b: Any) -> Any:
    both = new_list(a)
    extend(both, b)
    return both


@_stands_for()
def repeated(items: Any, count: int) -> Any:
    return [item for _ in range(count) for item in items]


@_stands_for()
def list_slice(items: Any, first: int, count: int, step: int) -> Any:
    return [items[first + i * step] for i in range(count)]


@_stands_for("list", "list.copy")
def new_list(items: Any = (), /) -> Any:
    return [item for item in items]  # noqa: C416


@_stands_for("list.index")
def index(items: Any, wanted: Any, /) -> int:
    for i, item in enumerate(items):
        if item == wanted:
            return i
    raise ValueError


@_stands_for("list.insert")
def insert(items: Any, position: int, item: Any, /) -> None:
    size = len(items)
    if not 0 <= position <= size:
        raise ValueError
    items.append(item)
    for i in range(size, position, -1):
        items[i] = items[i - 1]
    items[position] = item


@_stands_for("list.pop")
def pop(items: Any, position: int, /) -> Any:
    item = items[position]
    for i in range(position % len(items), len(items) - 1):
        items[i] = items[i + 1]
    items.pop()
    return item


# Python's built-in functions.


@_stands_for("min")
def least(items: Any, /) -> Any:
    best = items[0]
    for i in range(1, len(items)):
        best = min(best, items[i])
    return best


@_stands_for("max")
def greatest(items: Any, /) -> Any:
    best = items[0]
    for i in range(1, len(items)):
        best = max(best, items[i])
    return best


@_stands_for("any")
def has_any(items: Any, /) -> bool:
    for item in items:  # noqa: SIM110
        if item:
            return True
    return False


@_stands_for("all")
def has_all(items: Any, /) -> bool:
    for item in items:  # noqa: SIM110
        if not item:
            return False
    return True


@_stands_for("sum")
def total_of(items: Any, /, start: Any = 0) -> Any:
    total = start
    if not _SUM_COMPENSATES:
        for item in items:
            total = total + item
        return total
    # Python adds integers, then floats by Neumaier's method, and plainly once it meets another type.
    is_counting, is_compensating, error = type(total) is int, type(total) is float, 0.0
    for item in items:
        if type(item) is complex or (is_compensating and type(item) in (int, bool)):
            raise ValueError
        if is_compensating and type(item) is float:
            x, y = float(total), float(item)
            total = x + y
            error += (x - (x + y)) + y if abs(x) >= abs(y) else (y - (x + y)) + x
            continue
        total = _corrected(total, error) + item
        is_compensating = is_counting and type(total) is float
        is_counting, error = is_counting and type(total) is int, 0.0
    return _corrected(total, error)


def _corrected(total: Any, error: float) -> Any:
    return float(total) + error if error and math.isfinite(error) else total


@_stands_for("sorted")
def in_order(items: Any, /) -> Any:
    """By insertion, which is stable too."""
    result = new_list(items)
    for i, item in enumerate(result):
        if item != item or i > _LONGEST_INSERTED:
            raise ValueError
        place = i
        while place > 0 and item < result[place - 1]:
            result[place] = result[place - 1]
            place -= 1
        result[place] = item
    return result


@_stands_for("random.sample")
def sample(self: Any, population: Any, k: int) -> Any:
    count, chosen = len(population), []
    if not (0 <= k <= min(count, 5) and isinstance(population, (list, tuple, range, str))):
        raise ValueError
    # Python draws from a pool that shrinks if the population is small, and else until it gets a new item.
    if count <= 21:
        pool = new_list(population)
        for i in range(k):
            j = self._randbelow(count - i)
            chosen.append(pool[j])
            pool[j] = pool[count - i - 1]
        return chosen
    taken: list[int] = []
    while len(chosen) < k:
        j = self._randbelow(count)
        if not (len(taken) and j in taken):
            taken.append(j)
            chosen.append(population[j])
    return chosen


@_stands_for("divmod")
def quotient_and_remainder(a: Any, b: Any, /) -> Any:
    return a // b, a % b


@_stands_for("math.radians")
def radians(angle: Any, /) -> float:
    return float(angle) * _RADIANS_PER_DEGREE


@_stands_for("math.degrees")
def degrees(angle: Any, /) -> float:
    return float(angle) * _DEGREES_PER_RADIAN


# NumPy's functions.


@_stands_for("np.linalg.norm")
def norm(x: Any, ord: Any = None, axis: Any = None) -> Any:
    if ord is not None and not (ord == 2 and (axis is not None or x.ndim == 1)):
        raise ValueError
    if axis is not None:
        return np.sqrt(np.sum(_floats(x) * _floats(x), axis))
    flat = _floats(np.array(x)).reshape(-1)
    return np.sqrt(np.dot(flat, flat))


def _floats(x: Any) -> Any:
    if x.dtype is _FLOAT64 or x.dtype is _FLOAT32:
        return x
    if x.dtype is not _INT64:
        raise ValueError
    return x.astype(float)


_FLOAT32, _FLOAT64, _INT64 = np.dtype("f4"), np.dtype("f8"), np.dtype("i8")


@_stands_for("np.flip")
def flip(m: Any) -> Any:
    if m.ndim != 1:
        raise ValueError
    return np.asarray(m)[::-1]


@_stands_for("np.copy")
def copy(a: Any) -> Any:
    return np.array(a)


@_stands_for("np.transpose")
def transpose(a: Any) -> Any:
    return np.asarray(a).T


@_stands_for("array.transpose")
def transposed(a: Any, /) -> Any:
    return a.T


@_stands_for("array.ravel")
def ravel(a: Any, /) -> Any:
    return a.reshape(-1)


@_stands_for("array.flatten")
def flatten(a: Any, /) -> Any:
    return a.copy().reshape(-1)


@_stands_for("array.fill")
def fill(a: Any, value: Any, /) -> None:
    if isinstance(value, (list, tuple, np.ndarray)):
        raise ValueError
    a[...] = value


@_stands_for("array.tolist")
def tolist(a: Any, /) -> Any:
    return [item.item() for item in a]


@_stands_for("np.shape")
def shape(a: Any) -> Any:
    return a.shape


@_stands_for("np.size")
def size(a: Any) -> Any:
    return a.size


@_stands_for("np.real")
def real(val: Any) -> Any:
    return np.asarray(val).real if isinstance(val, np.ndarray) else val.real


@_stands_for("np.imag")
def imag(val: Any) -> Any:
    return np.asarray(val).imag if isinstance(val, np.ndarray) else val.imag


@_stands_for("array.conj", "array.conjugate")
def conjugate(a: Any, /) -> Any:
    if a.dtype is not _COMPLEX128:
        raise ValueError
    return np.conjugate(np.asarray(a))


_COMPLEX128 = np.dtype("c16")


@_stands_for("np.count_nonzero")
def count_nonzero(a: Any) -> Any:
    count = np.sum(np.not_equal(a, 0))
    return int(count) if _COUNT_IS_PYTHONS else count


_COUNT_IS_PYTHONS = isinstance(np.count_nonzero([1]), int)


@_stands_for("np.clip")
def clip(a: Any, a_min: Any, a_max: Any) -> Any:
    clipped = np.minimum(np.maximum(a, a_min), a_max)
    # Which of two zeros NumPy gives for numbers differs between its versions.
    if not isinstance(a, np.ndarray) and a == 0 and math.copysign(1, a) < 0:
        raise ValueError
    return clipped


@_stands_for("np.round", "np.around")
def round_to_integer(a: Any) -> Any:
    rounded = np.rint(a)
    if (a.dtype if isinstance(a, np.ndarray) else np.array([a]).dtype) is not _FLOAT64:
        raise ValueError
    return rounded


@_stands_for("np.cross")
def cross(a: Any, b: Any) -> Any:
    (a0, a1, a2), (b0, b1, b2) = np.array(a), np.array(b)
    if type(a0) is not np.float64 or type(b0) is not np.float64:
        raise ValueError
    return np.array([a1 * b2 - a2 * b1, a2 * b0 - a0 * b2, a0 * b1 - a1 * b0])


@_stands_for("np.inner", "np.vdot")
def inner(a: Any, b: Any, /) -> Any:
    if a.ndim != 1 or b.ndim != 1 or a.dtype is not _FLOAT64 or b.dtype is not _FLOAT64:
        raise ValueError
    return np.dot(a, b)


@_stands_for("np.diff")
def diff(a: Any) -> Any:
    if a.dtype is _BOOL or a.shape[-1] == 0:
        raise ValueError
    return np.subtract(a[..., 1:], a[..., :-1])


_BOOL = np.dtype(bool)


@_stands_for("np.arange")
def arange(first: Any, second: Any = None, /) -> Any:
    if type(first) is not int or (second is not None and type(second) is not int):
        raise ValueError
    start, stop = (0, first) if second is None else (first, second)
    numbers = np.empty(max(stop - start, 0), int)
    for i in range(len(numbers)):
        numbers[i] = start + i
    return numbers


@_stands_for("np.eye", "np.identity")
def eye(n: int, /) -> Any:
    matrix = np.zeros((n, n))
    for i in range(n):
        matrix[i, i] = 1
    return matrix


@_stands_for("np.concatenate", "np.hstack")
def concatenate(arrays: Any, /) -> Any:
    length = 0
    for each in arrays:
        if each.ndim != 1 or each.dtype is not arrays[0].dtype:
            raise ValueError
        length += len(each)
    joined, start = np.empty(length, arrays[0].dtype), 0
    for each in arrays:
        joined[start : start + len(each)] = each
        start += len(each)
    return joined


@_stands_for("np.roll")
def roll(a: Any, shift: int) -> Any:
    if a.ndim != 1:
        raise ValueError
    kept = len(a) - shift % len(a)
    return concatenate((a[kept:], a[:kept]))


@_stands_for("np.cumsum")
def cumsum(a: Any) -> Any:
    sums = np.array(a)
    if sums.ndim != 1 or not (sums.dtype is _INT64 or sums.dtype is _FLOAT64):
        raise ValueError
    for i in range(1, len(sums)):
        sums[i] += sums[i - 1]
    return sums


@_stands_for("np.searchsorted")
def searchsorted(a: Any, v: Any, side: str = "left") -> Any:
    if a.ndim != 1 or a.dtype is not _FLOAT64 or side not in ("left", "right") or v != v:
        raise ValueError
    low, high, wanted = 0, len(a), float(v)
    while low < high:
        middle = (low + high) // 2
        if a[middle] < wanted or (side == "right" and a[middle] == wanted):
            low = middle + 1
        else:
            high = middle
    return np.int64(low)


@_stands_for("np.median")
def median(a: Any) -> Any:
    ranked = np.sort(np.array(a).reshape(-1))
    middle = ranked[(len(ranked) - 1) // 2 : len(ranked) // 2 + 1]
    if ranked[-1] != ranked[-1]:
        raise ValueError
    return np.mean(middle)


@_stands_for("np.trace", "array.trace")
def trace(a: Any, /) -> Any:
    rows, columns = np.asarray(a).shape
    return np.sum(np.array([a[i, i] for i in range(min(rows, columns))]))


@_stands_for("np.var", "array.var")
def variance(a: Any) -> Any:
    if a.dtype is not _FLOAT64:
        raise ValueError
    away = np.asarray(a) - a.mean()
    return np.sum(away * away) / a.size


@_stands_for("np.std", "array.std")
def deviation(a: Any) -> Any:
    return np.sqrt(variance(a))


@_stands_for()
def weighted_choice(count: int, weights: Any, unit: float) -> Any:
    """NumPy lets the weights' sum be off by 1e-8."""
    weights = np.array(weights, float)
    bounds = cumsum(weights)
    if len(bounds) != count or not abs(bounds[-1] - 1) < 1e-9 or weights.min() < 0:
        raise ValueError
    return searchsorted(bounds / bounds[-1], unit, "right")
