"""`einsum`, as matrix products and fused sums."""

import functools
import itertools
import math
from typing import Any, NamedTuple

import numpy
from numpy.lib.stride_tricks import as_strided

from omnum import _native
from omnum._composed.registry import (
    MOST_COPIED,
    composes,
    is_expanded,
    np,
    ours,
    require,
)

# A product with a side under this is bound by memory, and a fused sum needs no copy of its operands.
_LEAST_SIDE = 4
# The work of a step of NumPy's, in an inner loop that is shorter than this and in one that is not.
_LEAST_LONG_LOOP, _SHORT_STEP, _LONG_STEP = 8, 2, 0.25
# They stand for the axes of an ellipsis, from the last.
_SPARE_LABELS = "".join(map(chr, range(0x100, 0x140)))


class _Term(NamedTuple):
    """An array with a label for each axis, all different."""

    array: Any
    labels: str

    def arranged(self, labels: str) -> Any:
        """With an axis of 1 for each label that it lacks."""
        ordered = self.array.transpose([self.labels.index(label) for label in labels if label in self.labels])
        return ordered[(*(slice(None) if label in self.labels else None for label in labels), ...)]

    def cut(self, label: str, part: slice) -> "_Term":
        return _Term(
            self.array[tuple(part if each == label else slice(None) for each in self.labels)], self.labels
        )

    def summed_to(self, needed: str, dtype: Any) -> "_Term":
        axes = tuple(axis for axis, label in enumerate(self.labels) if label not in needed)
        total = self.array.sum(axes, dtype, keepdims=True).squeeze(axes) if axes else self.array
        return _Term(total, _among(self.labels, needed))


def _among(labels: str, others: str, is_in: bool = True) -> str:
    return "".join(label for label in labels if (label in others) == is_in)


def _parse(subscripts: str, ranks: list[int]) -> tuple[list[str], str]:
    """Of subscripts that NumPy has accepted."""
    given, arrow, output = subscripts.replace(" ", "").partition("->")
    inputs = [
        text.replace("...", _SPARE_LABELS[: max(rank + 3 - len(text), 0)][::-1])
        for text, rank in zip(given.split(","), ranks, strict=True)
    ]
    if not arrow:
        output = "..." + "".join(
            sorted(label for label in given if label.isalpha() and given.count(label) == 1)
        )
    return inputs, output.replace("...", _among(_SPARE_LABELS, "".join(inputs))[::-1])


def _term(array: Any, labels: str, extents: dict[str, int]) -> _Term:
    """Repeated labels become a diagonal, and an axis that only broadcasts is dropped."""
    strides: dict[str, int] = {}
    for label, extent, stride in zip(labels, array.shape, array.strides, strict=True):
        require(extent == extents[label] or (extent == 1 and labels.count(label) == 1))
        if extent == extents[label]:
            strides[label] = strides.get(label, 0) + stride
    if len(strides) < len(labels):
        view = _native.make_function(as_strided, "einsum", _native.Role.VIEWS, 1)
        array = view(array, [extents[label] for label in strides], list(strides.values()))
    return _Term(array, "".join(strides))


def _contract(first: _Term, second: _Term, needed: str, extents: dict[str, int], dtype: Any) -> _Term:
    a, b = first.summed_to(needed + second.labels, dtype), second.summed_to(needed + first.labels, dtype)
    shared = _among(a.labels, b.labels)
    stack, summed = _among(shared, needed), _among(shared, needed, False)
    rows, cols = _among(a.labels, shared, False), _among(b.labels, shared, False)
    m, k, n = (math.prod(map(extents.__getitem__, labels)) for labels in (rows, summed, cols))
    # A product copies its operands unless the BLAS can take them, so an expanded one goes a part at a time.
    expanded = max(
        (term for term in (a, b) if is_expanded(term.array)), key=lambda term: term.array.size, default=None
    )
    longest = max(_among(expanded.labels, needed), key=extents.__getitem__, default="") if expanded else ""
    if min(m, k, n) < _LEAST_SIDE or (expanded and extents.get(longest, 1) == 1):
        labels = a.labels + cols
        return _Term(
            np.multiply(a.arranged(labels)[None], b.arranged(labels), dtype=dtype)[0, ...], labels
        ).summed_to(needed, dtype)
    labels = stack + rows + cols
    if expanded:
        whole = _Term(np.empty([extents[label] for label in labels], dtype), labels)
        step = max(MOST_COPIED * extents[longest] // expanded.array.size, 1)
        for start in range(0, extents[longest], step):
            part = slice(start, min(start + step, extents[longest]))
            whole.cut(longest, part).array[...] = _contract(
                a.cut(longest, part),
                b.cut(longest, part),
                needed,
                extents | {longest: part.stop - start},
                dtype,
            ).arranged(labels)
            _native.store(whole.array)
        return whole
    outer = [extents[label] for label in stack]
    left = a.arranged(stack + rows + summed).astype(dtype, copy=False).reshape(*outer, m, k)
    right = b.arranged(stack + summed + cols).astype(dtype, copy=False).reshape(*outer, k, n)
    return _Term((left @ right).reshape([extents[label] for label in labels]), labels)


def _cheapest_pair(terms: list[_Term], extents: dict[str, int]) -> tuple[int, ...]:
    def steps(pair: tuple[int, ...]) -> int:
        return math.prod(extents[label] for label in {label for i in pair for label in terms[i].labels})

    return min(itertools.combinations(range(len(terms)), 2), key=steps)


@functools.lru_cache(256)
def _numpy_layout(subscripts: str, operands: tuple[Any, ...], optimize: Any) -> tuple[Any, list[int]]:
    """NumPy's dtype and order of axes in memory, from tiny operands that lie like the real ones."""
    models = []
    for dtype, shape, strides in operands:
        sizes = sorted({0, *map(abs, strides)})
        steps = [(1 << sizes.index(abs(stride))) // 2 * dtype.itemsize for stride in strides]
        models.append(as_strided(numpy.zeros(1 << len(sizes), dtype), [min(n, 2) for n in shape], steps))
    if optimize:
        shells = [numpy.broadcast_to(0, shape) for _, shape, _ in operands]
        optimize = numpy.einsum_path(subscripts, *shells, optimize=optimize)[0]
    result = numpy.asarray(numpy.einsum(subscripts, *models, optimize=optimize))
    return result.dtype, sorted(range(result.ndim), key=lambda axis: -abs(result.strides[axis]))


@functools.lru_cache(256)
def _numpys_work(subscripts: str, *shapes: tuple[int, ...]) -> float:
    inputs, output = _parse(subscripts, list(map(len, shapes)))
    extents = _extents(inputs, shapes)
    # Its inner loop takes the summed axes in which all operands end, or else a last axis.
    ends = itertools.takewhile(
        lambda labels: len(set(labels)) == 1, zip(*map(reversed, inputs), strict=False)
    )
    run = math.prod(extents[labels[0]] for labels in ends if labels[0] not in output)
    run = max(run, *(extents[labels[-1]] for labels in inputs if labels), 1)
    return math.prod(extents.values()) * (_SHORT_STEP if run < _LEAST_LONG_LOOP else _LONG_STEP)


def _extents(inputs: list[str], shapes: Any) -> dict[str, int]:
    extents: dict[str, int] = {}
    for labels, shape in zip(inputs, shapes, strict=True):
        for label, extent in zip(labels, shape, strict=True):
            extents[label] = max(extent, extents.get(label, 1))
    return extents


@composes(
    "einsum",
    size=lambda subscripts, *operands, **_: _numpys_work(subscripts, *[x.shape for x in operands]),
    pays_from=4,
    bits_differ_from_numpy=True,
)
def _einsum(subscripts: Any, /, *given: Any, optimize: Any = False) -> Any:
    operands = list(map(ours, given))
    require(type(subscripts) is str and all(x.size > 0 and x.dtype != "float16" for x in operands))
    dtype, order = _numpy_layout(subscripts, tuple((x.dtype, x.shape, x.strides) for x in operands), optimize)
    inputs, output = _parse(subscripts, [x.ndim for x in operands])
    extents = _extents(inputs, [x.shape for x in operands])
    terms = [_term(x, labels, extents) for x, labels in zip(operands, inputs, strict=True)]
    if len(terms) == 1 and len(terms[0].labels) == len(output) > 0:
        return terms[0].arranged(output)
    with numpy.errstate(all="ignore"):
        while len(terms) > 1:
            first, second = _cheapest_pair(terms, extents)
            pair = terms.pop(second), terms.pop(first)
            terms.append(
                _contract(pair[1], pair[0], output + "".join(term.labels for term in terms), extents, dtype)
            )
        total = terms[0].summed_to(output, dtype)
    in_memory = "".join(output[axis] for axis in order)
    return _Term(np.asarray(total.arranged(in_memory), order="C"), in_memory).arranged(output)[()]
