"""The filters of scipy.ndimage's compiled module, with its parameters.

They compute in float64 and in its order of operations, so that a result that is cut to an integer is its own.
"""

import functools
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy

from omnum import _native
from omnum._composed import windows
from omnum._composed.registry import Declined, np, ours, require

# By SciPy's codes.
MODES = ("edge", "wrap", "symmetric", "reflect", "constant", "wrap", "constant")
# The selection network of a larger window takes longer to plan than it saves.
_MOST_RANKED = 125
# The network of more places is cut into several kernels, which store a value for each place in between. So
# it takes a strip of so many elements at a time.
_MOST_FUSED, _STRIP = 36, 1 << 16


def readable(x: Any) -> Any:
    require((x := ours(x, "biuf")).ndim > 0 and x.size > 0 and x.dtype != "float16", x)
    return x


def _store(output: Any, result: Any) -> None:
    """By C's cast from a double, in which SciPy holds each result."""
    kind, size = output.dtype.kind, output.dtype.itemsize
    require(output.dtype != "float16")
    with numpy.errstate(all="ignore"):
        if result.dtype != output.dtype or (size == 8 and kind != "f"):
            require(kind in "if" or (kind == "u" and size < 8))
            result = result.astype(float, copy=False)
        is_narrow = kind == "u" or (kind == "i" and size < 4)
        output[...] = result.astype(numpy.int64) if is_narrow and result.dtype.kind == "f" else result


def _margins(shape: Sequence[int], origins: Sequence[int]) -> windows.Margins:
    margins = [(n // 2 + origin, (n - 1) // 2 - origin) for n, origin in zip(shape, origins, strict=True)]
    require(min(map(min, margins)) >= 0)
    return margins


def _padded_along(x: Any, axis: int, length: int, origin: int, mode: int, value: Any) -> Any:
    return windows.padded(
        x, windows.margins_along(axis, *_margins([length], [origin])[0]), MODES[mode], value
    )


def _picked(x: Any, footprint: Any, origins: Sequence[int], mode: int, value: Any) -> Iterator[Any]:
    """What lies at each place that the footprint has, in C's order."""
    margins, places = _margins(footprint.shape, origins), numpy.argwhere(footprint).tolist()
    # SciPy extends an array past its own length in a way of its own.
    require(all(max(each) < extent or not any(each) for each, extent in zip(margins, x.shape, strict=True)))
    require(0 < len(places) <= windows.MOST_PLACES)
    window = windows.Window(windows.padded(x, margins, MODES[mode], value), footprint.shape)
    return (window[tuple(place)] for place in places)


def _comparable(x: Any, mode: int, value: float) -> Any:
    """What SciPy makes of a NaN depends on the order in which it compares, so it is left those."""
    x = readable(x)
    with numpy.errstate(all="ignore"):
        require(MODES[mode] != "constant" or numpy.float64(value).astype(x.dtype) == value)
    if x.dtype.kind == "f" and np.isnan(x).any():
        raise Declined
    return x


def correlate_along(
    x: Any, weights: Any, axis: int, output: Any, mode: int, value: float, origin: int
) -> None:
    taps, middle = weights.tolist(), len(weights) // 2
    require(len(taps) <= windows.MOST_PLACES)
    line = _padded_along(readable(x).astype(float, copy=False), axis, len(taps), origin, mode, value)
    at = windows.line_of(line, axis, len(taps))

    def is_mirrored(sign: int) -> bool:
        gaps = (abs(taps[i] - sign * taps[-1 - i]) for i in range(middle))
        return len(taps) % 2 == 1 and not any(gap > sys.float_info.epsilon for gap in gaps)

    def terms() -> Iterator[tuple[Any, float]]:
        if pair := np.add if is_mirrored(1) else np.subtract if is_mirrored(-1) else None:
            yield at(middle), taps[middle]
            yield from ((pair(at(i), at(len(taps) - 1 - i)), taps[i]) for i in range(middle))
        else:
            yield from ((at(i), taps[i]) for i in (len(taps) - 1, *range(len(taps) - 1)))

    _store(output, windows.weighted_sum(terms()))


def correlate(x: Any, weights: Any, output: Any, mode: int, value: float, origins: Sequence[int]) -> None:
    weights = numpy.array(weights)
    footprint = abs(weights) > sys.float_info.epsilon
    terms = _picked(readable(x).astype(float, copy=False), footprint, origins, mode, value)
    # SciPy's sum starts from a positive zero.
    _store(output, windows.weighted_sum(zip(terms, weights[footprint].tolist(), strict=True)) + 0.0)


def average_along(x: Any, length: int, axis: int, output: Any, mode: int, value: float, origin: int) -> None:
    x = readable(x)
    # SciPy keeps a running sum. That is exact only for integers, and a NaN spoils the rest of its line.
    is_exact = x.dtype.kind != "f" and x.dtype.itemsize < 8 and float(value).is_integer()
    require(is_exact or output.dtype.kind == "f")
    if not numpy.isfinite(value) or (x.dtype.kind == "f" and not np.isfinite(x).all()):
        raise Declined
    line = _padded_along(x.astype(float, copy=False), axis, length, origin, mode, value)
    with numpy.errstate(all="ignore"):
        _store(output, windows.reduced_along(np.add, line, axis, int(length)) / length)


def extreme_along(
    x: Any, length: int, axis: int, output: Any, mode: int, value: float, origin: int, is_least: int
) -> None:
    line = _padded_along(_comparable(x, mode, value), axis, length, origin, mode, value)
    _store(output, windows.reduced_along(np.minimum if is_least else np.maximum, line, axis, int(length)))


def extreme(
    x: Any, footprint: Any, heights: Any, output: Any, mode: int, value: float, origins: Any, is_least: int
) -> None:
    x, footprint = _comparable(x, mode, value), numpy.array(footprint)
    terms = _picked(x, footprint, origins, mode, value)
    if heights is not None:
        # SciPy adds the first height in float64 and the others in the array's dtype, where integers wrap.
        heights = numpy.array(heights)
        require(x.dtype.kind == "f" and heights.shape == footprint.shape and numpy.isfinite(heights).all())
        first, *others = (-heights if is_least else heights)[footprint].tolist()
        terms = iter([next(terms).astype(float) + first, *map(np.add, terms, others)])
    _store(output, functools.reduce(np.minimum if is_least else np.maximum, terms))


def _of_rank(terms: list[Any], place: int) -> Any:
    if len(terms) <= _MOST_FUSED:
        return windows.of_rank(terms, place)
    result = np.empty(terms[0].shape, terms[0].dtype)
    rows = max(_STRIP * len(result) // result.size, 1)
    for first in range(0, len(result), rows):
        result[first : first + rows] = windows.of_rank([each[first : first + rows] for each in terms], place)
        _native.store(result)
    return result


def rank(x: Any, place: int, footprint: Any, output: Any, mode: int, value: float, origins: Any) -> None:
    if (footprint := numpy.array(footprint)).sum() > _MOST_RANKED:
        raise Declined
    terms = _picked(_comparable(x, mode, value), footprint, origins, mode, value)
    _store(output, _of_rank(list(terms), int(place)))


def rank_along(x: Any, place: int, length: int, output: Any, mode: int, value: Any, origin: int) -> None:
    """SciPy's keeps two heaps, which is quicker for a long window. It does not go by way of float64."""
    if length > _MOST_FUSED:
        raise Declined
    terms = _picked(_comparable(x, mode, value), numpy.ones(length), [origin], mode, value)
    require(output.dtype == x.dtype)
    output[...] = windows.of_rank(list(terms), int(place))


def erode(
    x: Any, structure: Any, mask: Any, output: Any, border: int, origins: Any, dilates: int, *_: Any
) -> None:
    require(type(border) in (int, bool))
    x = readable(x).astype(bool, copy=False)
    terms = _picked(x, numpy.array(structure), origins, MODES.index("constant"), bool(border))
    result = functools.reduce(np.logical_or if dilates else np.logical_and, terms)
    output[...] = result if mask is None else np.where(readable(mask), result, x)
