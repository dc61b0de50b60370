"""Searching sorted data, and what follows from that: distinct values and histograms."""

import builtins
import functools
from typing import Any

import numpy

from omnum import _native
from omnum._composed.registry import (
    Declined,
    composes,
    integer,
    np,
    ours,
    require,
)
from omnum._native import Growth

_HISTOGRAM_BLOCK = 1 << 19
# So few members of a set are each compared with every element.
_MOST_COMPARED = 12
# Integers are counted, not sorted, if there are so many for each in their range.
_LEAST_REPEATS = 4
# Buckets cost as much as three steps of a search, and to fill one as much as a few keys' searches.
_LEAST_BUCKETED, _KEYS_PER_BUCKETED, _LEAST_NARROWING = 32, 8, 16


def _windows(table: Any, keys: Any) -> tuple[Any, int] | None:
    """Where each key's search may start, and the entries that it must then cover, if those are far fewer.

    Keys and entries are put into even buckets by one rising formula, so only a key's own bucket is in doubt.
    """
    if not _LEAST_BUCKETED <= len(table) <= keys.size // _KEYS_PER_BUCKETED or not _native.is_on_cpu(
        (table, keys)
    ):
        return None
    entries, last = numpy.array(table).astype(float), 2 * len(table)
    with numpy.errstate(all="ignore"):
        low, scale = entries[0], last / (entries[-1] - entries[0])
        if not (0 < scale < numpy.inf and (entries[1:] >= entries[:-1]).all()):
            return None
        filled = numpy.bincount(
            numpy.minimum((entries - low) * scale, last).astype("int64"), minlength=last + 1
        )
        if (width := int(filled.max())) * _LEAST_NARROWING > len(table):
            return None
        # NaNs sort last.
        buckets = np.maximum(np.fmin((keys.astype(float, copy=False) - low) * scale, last), 0).astype("int64")
    starts = np.take(np.array(filled.cumsum() - filled), buckets, mode="clip")
    return np.clip(starts, 0, len(table) - width), width


def count_before(table: Any, keys: Any, side: str) -> Any:
    """A binary search in which each key takes the same steps, so that it is one kernel with no branch."""
    is_right = side == "right"
    is_last = np.isnan(keys) if keys.dtype.kind == "f" else None

    def precedes(entries: Any) -> Any:
        plain = entries <= keys if is_right else entries < keys
        if is_last is None:
            return plain
        return plain | (is_last if is_right else is_last & (entries == entries))

    count, left = _windows(table, keys) or (np.zeros(keys.shape, "int64"), len(table))
    while left > 0:
        step = max(left // 2, 1)
        count = count + precedes(table[step - 1 :][count]) * step
        left -= step
    return count


@composes(
    "searchsorted",
    "ndarray.searchsorted",
    size=lambda a, v, *_, **__: getattr(v, "size", 1),
    growth=Growth.LARGEST,
)
def _searchsorted(a: Any, v: Any, side: Any = "left", sorter: Any = None) -> Any:
    a, v = ours(a, "biuf"), ours(v, "biuf")
    if not _native.repays(v.size, 1) and _native.is_on_cpu((a, v)):
        raise Declined
    require(a.ndim == 1 and side in ("left", "right"))
    if sorter is not None:
        sorter = ours(sorter, "iu")
        require(sorter.shape == a.shape and sorter.min() >= 0)
        a = a[sorter]
    dtype = numpy.promote_types(a.dtype, v.dtype)
    counts = count_before(a.astype(dtype, copy=False), v.astype(dtype, copy=False).reshape(-1), side)
    return counts.reshape(v.shape) if v.ndim else counts[0]


@composes("unique", pays_from=2)
def _unique(
    ar: Any,
    return_index: Any = False,
    return_inverse: Any = False,
    return_counts: Any = False,
    axis: Any = None,
    *,
    equal_nan: Any = True,
) -> Any:
    ar = ours(ar, "biuf")
    require(axis is None and ar.size > 0)
    # NumPy counts short integers, or hashes them. It gets no call if even empty work is to be ours.
    if ar.itemsize <= 2 and _native.is_on_cpu((ar,)) and not _native.repays(0, 1):
        raise Declined
    flat = ar.reshape(-1)
    if ar.dtype.kind == "i" and not (return_index or return_inverse):
        low = flat.min()
        if int(flat.max()) - int(low) < ar.size // _LEAST_REPEATS:
            counts = np.bincount(flat.astype("int64", copy=False) - low)
            present = np.flatnonzero(counts)
            values = (present + low).astype(ar.dtype, copy=False)
            return (values, counts[present]) if return_counts else values
    order = None
    if return_index or return_inverse:
        # Equal floats may differ in the sign of a zero, and the first of them is given.
        takes_any_ties = not return_index and ar.dtype.kind != "f"
        order = (
            _native.argsort_with_any_ties(flat)
            if takes_any_ties
            else np.argsort(flat, stable=bool(return_index))
        )
    ordered = np.sort(flat) if order is None else flat[order]
    differs = ordered[1:] != ordered[:-1]
    if equal_nan and ar.dtype.kind == "f":
        differs &= ~np.isnan(ordered[:-1])
    is_first = np.concatenate([np.ones(1, bool), differs])
    results = [ordered[is_first]]
    if order is not None and return_index:
        results.append(order[is_first])
    if return_inverse:
        inverse = np.empty(ar.size, "int64")
        inverse[order] = np.cumsum(is_first) - 1
        results.append(inverse.reshape(ar.shape))
    if return_counts:
        bounds = np.concatenate([np.flatnonzero(is_first), np.full(1, ar.size)])
        results.append(bounds[1:] - bounds[:-1])
    return tuple(results) if len(results) > 1 else results[0]


@composes("isin", size=lambda element, *_, **__: element.size, growth=Growth.LARGEST, force_deferred=False)
def _isin(element: Any, test_elements: Any, assume_unique: Any = False, invert: Any = False) -> Any:
    a, members = ours(element, "biuf"), ours(test_elements, "biuf").reshape(-1)
    dtype = numpy.promote_types(a.dtype, members.dtype)
    require(
        a.ndim > 0 and members.size > 0 and (dtype.kind != "f" or "f" in (a.dtype.kind, members.dtype.kind))
    )
    flat, members = a.astype(dtype, copy=False).reshape(-1), members.astype(dtype, copy=False)
    if members.size <= _MOST_COMPARED:
        is_member = functools.reduce(np.logical_or, (flat == each for each in numpy.array(members)))
    elif (
        dtype.kind in "iu"
        and (high := int(members.max())) - (low := int(members.min())) < a.size
        and high < 2**63
    ):
        table = np.zeros(high - low + 1, bool)
        table[members.astype("int64") - low] = True
        nearest = np.clip(flat, low, high)
        is_member = np.take(table, nearest.astype("int64") - low, mode="clip") & (nearest == flat)
    else:
        members = np.sort(members)
        is_member = members[count_before(members[:-1], flat, "left")] == flat
    return (~is_member if invert else is_member).reshape(a.shape)


@composes("lexsort", pays_from=2)
def _lexsort(keys: Any, axis: Any = -1) -> Any:
    first, *others = map(ours, keys)
    require(first.ndim == 1 and integer(axis) in (0, -1) and all(key.shape == first.shape for key in others))
    order = np.argsort(first, stable=True)
    for key in others:
        order = order[np.argsort(key[order], stable=True)]
    return order


def _even_bins(a: Any, edges: Any, first: Any, last: Any) -> Any:
    """The quotient may round into a neighbouring bin, so the edges have the last word."""
    count = len(edges) - 1
    guess = np.clip(((a - first) / (last - first) * count).astype("int64"), 0, count - 1)
    return np.clip(guess - (a < edges[guess]) + (a >= edges[1:][guess]), 0, count - 1)


@composes("histogram", pays_from=2, bits_differ_from_numpy=True)
def _histogram(a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None) -> Any:
    a = ours(a, "iuf")
    require(a.size > 0 and a.dtype != "float16")
    is_even = numpy.ndim(bins) == 0
    # NumPy makes the edges, and checks them, from the extremes alone.
    extremes = numpy.array([a.min(), a.max()] if is_even and range is None else [], a.dtype)
    plain = numpy.histogram_bin_edges(
        extremes, integer(bins) if is_even else numpy.array(ours(bins, "iuf")), range
    )
    edges, count, first, last = ours(plain.copy()), len(plain) - 1, plain[0], plain[-1]
    require(count > 0 and first < last and (a.dtype.kind == "f" or max(-float(first), float(last)) < 2**53))
    if weights is not None:
        weights = ours(weights, "iuf")
        # Between given edges NumPy takes differences of a running sum, which a NaN spoils.
        require(weights.shape == a.shape and (is_even or np.isfinite(weights).all()))
        weights = weights.reshape(-1)
    flat, dtype = a.reshape(-1), numpy.promote_types(a.dtype, edges.dtype)
    wanted = numpy.dtype("int64") if weights is None else weights.dtype
    totals = np.zeros(count + 1, "float64" if wanted.kind == "f" else wanted)
    # Each element's bin is stored, so on the host they are found a block at a time.
    block = _HISTOGRAM_BLOCK if _native.is_on_cpu((a,)) else a.size
    for start in builtins.range(0, a.size, block):
        x = flat[start : start + block].astype(dtype, copy=False)
        is_inside = (x >= first) & (x <= last)
        if is_even:
            places = _even_bins(np.where(is_inside, x, first), edges, first, last)
        else:
            places = count_before(edges[1:-1].astype(dtype), x, "right")
        places = np.where(is_inside, places, count)
        if weights is None:
            totals += np.bincount(places, minlength=count + 1)
        else:
            np.add.at(totals, places, weights[start : start + block])
    totals = totals[:count].astype(wanted)
    if density:
        totals = totals / (edges[1:] - edges[:-1]).astype(float) / totals.sum()
    # NumPy gives back the very array of edges that it was given.
    return totals, bins if isinstance(bins, numpy.ndarray) and not is_even else edges
