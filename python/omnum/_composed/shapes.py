"""Functions that repeat, extend or cut an array. They move no data until it is read."""

import math
from typing import Any

import numpy

from omnum import _native
from omnum._composed.registry import (
    Declined,
    along,
    checked_axis,
    composes,
    integer,
    np,
    ours,
    require,
    require_only,
)
from omnum._composed.sorted_data import count_before


def _counts(reps: Any) -> tuple[int, ...]:
    return tuple(map(integer, reps if type(reps) in (tuple, list) else (reps,)))


@composes("tile", size=lambda a, reps: a.size * math.prod(_counts(reps)), pays_from=8, gains_by_threads=True)
def _tile(a: Any, /, reps: Any) -> Any:
    a, counts = ours(a), _counts(reps)
    if a.size == 0:
        raise Declined
    if set(counts) <= {1}:
        return np.copy(a[(*[None] * (len(counts) - a.ndim), ...)])
    rank = max(len(counts), a.ndim)
    pairs = list(zip((1,) * (rank - len(counts)) + counts, (1,) * (rank - a.ndim) + a.shape, strict=True))
    spread = a.reshape([n for _, extent in pairs for n in (1, extent)])
    return np.broadcast_to(spread, sum(pairs, ())).copy().reshape([count * extent for count, extent in pairs])


@composes(
    "repeat", "ndarray.repeat", size=lambda a, repeats, axis=None: a.size * integer(repeats), pays_from=4
)
def _repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    a = ours(a).reshape(-1) if axis is None else ours(a)
    axis = checked_axis(axis or 0, a.ndim)
    if type(repeats) is int or isinstance(repeats, numpy.integer):
        before, after = a.shape[: axis + 1], a.shape[axis + 1 :]
        spread = np.broadcast_to(a[along(axis + 1, None)], (*before, int(repeats), *after))
        return spread.copy().reshape(*before[:-1], before[-1] * int(repeats), *after)
    if _native.is_on_cpu((a, repeats)):
        raise Declined
    repeats = ours(repeats, "biu")
    require(repeats.ndim < 2 and numpy.can_cast(repeats.dtype, "int64") and repeats.min() >= 0)
    ends = np.cumsum(np.broadcast_to(repeats, a.shape[axis]), dtype="int64")
    return np.take(a, count_before(ends, np.arange(int(ends[-1])), "right"), axis, mode="clip")


@composes(
    "meshgrid",
    size=lambda *vectors, **options: math.prod(x.size for x in vectors),
    pays_from=4,
    gains_by_threads=True,
)
def _meshgrid(*vectors: Any, copy: Any = True, sparse: Any = False, indexing: Any = "xy") -> Any:
    require(copy is True and indexing in ("xy", "ij"))
    axes = list(range(len(vectors)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    grids = [
        ours(x).reshape([-1 if i == axis else 1 for i in range(len(axes))])
        for x, axis in zip(vectors, axes, strict=True)
    ]
    return tuple(grid.copy() for grid in (grids if sparse else np.broadcast_arrays(*grids)))


def _triangle(m: Any, k: Any, is_upper: bool) -> Any:
    m = ours(m)
    rows, cols = m.shape[-2:] if m.ndim > 1 else m.shape * 2
    is_lower = np.arange(rows)[:, None] + (integer(k) - is_upper) >= np.arange(cols)
    require(abs(k) < 2**31)
    zero = m.dtype.type(0)
    return np.where(is_lower, zero, m) if is_upper else np.where(is_lower, m, zero)


@composes("triu", pays_from=2)
def _triu(m: Any, k: Any = 0) -> Any:
    return _triangle(m, k, True)


@composes("tril", pays_from=2)
def _tril(m: Any, k: Any = 0) -> Any:
    return _triangle(m, k, False)


@composes("trim_zeros")
def _trim_zeros(filt: Any, trim: Any = "fb") -> Any:
    require(type(filt) is _native.Array and filt.ndim == 1 and filt.size > 0, filt)
    require(trim in ("f", "b", "fb"), trim)
    is_kept = filt != 0
    if not is_kept.any():
        raise Declined
    start = int(is_kept.argmax()) if "f" in trim else 0
    return filt[start : len(filt) - (int(is_kept[::-1].argmax()) if "b" in trim else 0)]


def _with_extent(a: Any, axis: int, extent: int) -> tuple[int, ...]:
    return (*a.shape[:axis], extent, *a.shape[axis + 1 :])


@composes("diff", pays_from=3, gains_by_threads=True)
def _diff(a: Any, n: Any = 1, axis: Any = -1, **ends: Any) -> Any:
    require(integer(n) > 0 and ends.keys() <= {"prepend", "append"})
    a = ours(a)
    axis = checked_axis(axis, a.ndim)
    if ends:
        parts = {name: ours(end) for name, end in ends.items()} | {"a": a}
        ordered = [parts[name] for name in ("prepend", "a", "append") if name in parts]
        a = np.concatenate(
            [x if x.ndim else np.broadcast_to(x, _with_extent(a, axis, 1)) for x in ordered], axis
        )
    difference = np.not_equal if a.dtype.kind == "b" else np.subtract
    for _ in range(n):
        a = difference(a[along(axis, slice(1, None))], a[along(axis, slice(-1))])
    return a


def _borders(a: Any, axis: int, widths: Any, mode: str, constants: Any) -> list[Any] | None:
    """What goes before and after the array. None if that is more than one image of it."""
    before, after = map(int, widths)
    shapes = [_with_extent(a, axis, width) for width in (before, after)]
    if mode == "constant":
        blocks = [np.empty(shape, a.dtype) for shape in shapes]
        for block, constant in zip(blocks, constants, strict=True):
            block[...] = constant
        return blocks
    if mode == "edge":
        edges = (a[along(axis, slice(1))], a[along(axis, slice(-1, None))])
        return list(map(np.broadcast_to, edges, shapes))
    image = a if mode == "wrap" else np.flip(a, axis)
    skipped = int(mode == "reflect")
    end = a.shape[axis] - skipped
    if max(before, after) > end:
        return None
    return [image[along(axis, slice(end - before, end))], image[along(axis, slice(skipped, skipped + after))]]


@composes("pad", pays_from=32, gains_by_threads=True)
def _pad(array: Any, pad_width: Any, mode: Any = "constant", **options: Any) -> Any:
    a, widths = ours(array), numpy.asarray(pad_width)
    require(a.ndim > 0 and a.size > 0 and widths.dtype.kind == "i" and widths.min() >= 0)
    require(mode in ("constant", "edge", "wrap", "reflect", "symmetric"), mode)
    require_only(options, *["constant_values"] * (mode == "constant"))
    constants = numpy.broadcast_to(numpy.asarray(options.get("constant_values", 0)), (a.ndim, 2))
    # NumPy's answer to a constant that the dtype can't hold depends on how it was given.
    with numpy.errstate(all="ignore"):
        require(constants.dtype.kind in "biuf" + "c" * (a.dtype.kind == "c"), options.get("constant_values"))
        require(
            a.dtype.kind not in "iu" or (constants.astype(a.dtype) == constants).all(),
            options.get("constant_values"),
        )
    order = "F" if a.flags.fnc else "C"
    for axis, pair in enumerate(numpy.broadcast_to(widths, (a.ndim, 2))):
        borders = _borders(a, axis, pair, mode, constants[axis])
        if borders is None:
            a = np.take(a, numpy.pad(numpy.arange(a.shape[axis]), pair, mode), axis)
        elif pair.any():
            a = np.concatenate([borders[0], a, borders[1]], axis)
    return a.copy(order)
