"""A window that slides over an array, reduced by a weighted sum, an extreme or a rank.

Each place of the window is a shifted view of one padded array. So the work is an ordinary stencil, which
fuses with its neighbours, joins pipelines, and runs on any device.
"""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy

from omnum._composed.registry import along, np

Margins = Sequence[tuple[int, int]]
Place = tuple[int, ...]

# A larger window is left to the library that was called.
MOST_PLACES = 4096
# Up to this length a window is reduced place by place. A longer one is made of its halves.
_LONGEST_DIRECT = 7


def _edges(x: Any, axis: int, before: int, after: int, mode: str, value: Any) -> tuple[Any, Any]:
    n = x.shape[axis]
    if mode in ("constant", "edge"):
        first, last = (x[along(axis, end)] for end in (slice(1), slice(-1, None)))
        sources = (first, last) if mode == "edge" else (np.full((), value, x.dtype),) * 2
        shapes = ((*x.shape[:axis], width, *x.shape[axis + 1 :]) for width in (before, after))
        return tuple(map(np.broadcast_to, sources, shapes))
    if max(before, after) >= n:
        places = numpy.pad(numpy.arange(n), (before, after), mode)  # type: ignore[call-overload]
        return np.take(x, places[:before], axis), np.take(x, places[before + n :], axis)
    if mode == "wrap":
        return x[along(axis, slice(n - before, n))], x[along(axis, slice(after))]
    backwards, skipped = x[along(axis, slice(None, None, -1))], int(mode == "reflect")
    return (
        backwards[along(axis, slice(n - before - skipped, n - skipped))],
        backwards[along(axis, slice(skipped, after + skipped))],
    )


def padded(x: Any, margins: Margins, mode: str, value: Any = 0) -> Any:
    """The modes have `numpy.pad`'s names."""
    for axis, (before, after) in enumerate(margins):
        if before or after:
            first, last = _edges(x, axis, before, after, mode, value)
            x = np.concatenate([each for each in (first, x, last) if each.size], axis)
    return x


def margins_along(axis: int, before: int, after: int) -> Margins:
    return [*[(0, 0)] * axis, (before, after)]


class Window:
    """Indexed by a place within the window, it gives what lies there at each of the window's positions."""

    def __init__(self, x: Any, shape: Sequence[int]) -> None:
        self._x = x
        self._counts = [extent - width + 1 for extent, width in zip(x.shape, shape, strict=False)]

    def __getitem__(self, place: Place) -> Any:
        return self._x[tuple(slice(i, i + count) for i, count in zip(place, self._counts, strict=True))]


def line_of(x: Any, axis: int, length: int) -> Callable[[int], Any]:
    """A window along one axis."""
    count = x.shape[axis] - length + 1
    return lambda i: x[along(axis, slice(i, i + count))]


def weighted_sum(terms: Iterable[tuple[Any, Any]]) -> Any:
    """Of arrays and their weights, in the given order. As a compiled filter does, it never warns."""
    total = None
    with numpy.errstate(all="ignore"):
        for term, weight in terms:
            product = term if weight == 1 and total is not None and term.dtype.kind != "c" else term * weight
            total = product if total is None else total + product
    return total


def reduced_along(ufunc: Any, x: Any, axis: int, length: int) -> Any:
    """Each window of that length by `add`, `minimum` or `maximum`, in steps that grow as its logarithm."""
    if length <= _LONGEST_DIRECT:
        return functools.reduce(ufunc, map(line_of(x, axis, length), range(length)))
    part, left = divmod(length, 4)
    parts = line_of(reduced_along(ufunc, x, axis, part), axis, length - part + 1)
    rest = map(line_of(x, axis, length), range(length - left, length))
    return functools.reduce(ufunc, [*(parts(i * part) for i in range(4)), *rest])


def _merge_exchanges(count: int) -> Iterable[tuple[int, int]]:
    """Batcher's sorting network, as in Knuth's Algorithm 5.2.2M."""
    top = 1 << (count - 1).bit_length() >> 1
    for bit in (top >> shift for shift in range(top.bit_length())):
        distance, wanted, reach = bit, 0, top
        while distance:
            yield from ((i, i + distance) for i in range(count - distance) if i & bit == wanted)
            distance, wanted, reach = reach - bit, bit, reach // 2


@functools.cache
def _selection(count: int, rank: int) -> list[tuple[int, int, bool, bool]]:
    """The exchanges that bear on that rank, each with whether its lesser and its greater result do."""
    needed, kept = {rank}, []
    for low, high in reversed(list(_merge_exchanges(count))):
        if needed & {low, high}:
            kept.append((low, high, low in needed, high in needed))
            needed |= {low, high}
    return kept[::-1]


def of_rank(terms: list[Any], rank: int) -> Any:
    for low, high, needs_low, needs_high in _selection(len(terms), rank):
        a, b = terms[low], terms[high]
        terms[low] = np.minimum(a, b) if needs_low else None
        terms[high] = np.maximum(a, b) if needs_high else None
    return terms[rank]
