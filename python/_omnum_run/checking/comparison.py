"""Whether omnum's value for a part is NumPy's, within rounding.

Each number is judged by its own size first. Where that fails, as for a residual, the measure is how far
NumPy's own result moves in the probes, which round in other directions.
"""

import collections
import enum
import itertools
import re
import time
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple

import numpy

from _omnum_run.checking.conditions import POISONS
from _omnum_run.checking.values import Windows

_NUMBER = re.compile(r"((?:(?<![\w.])-)?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3}(?!\d))?)")
_STAMP = re.compile(r"(\d{4}-\d\d-\d\d)?[ T]?\b(\d\d):(\d\d):(\d\d)([.,]\d+)?")
_ADDRESS = re.compile(r"(?<= at )0x[0-9a-fA-F]{6,}")
_START = time.time()
# Printed numbers do not say their dtype. One with so many digits must be a float64.
_DOUBLE_DIGITS = 10
# With fewer digits, the last one is too much of a number to pass for rounding.
_LEAST_ROUNDED_DIGITS = 3
# Another order of operations may move a result so many times as far as a probe did.
_REACH = 16
# A result that rounding moves has been compared if this share of its usual size is still known. It is a
# residual if it moves by less than these, in single and in double precision. Else it is chaotic.
_KNOWN_SHARE, _SINGLE_RESIDUAL, _DOUBLE_RESIDUAL = 1e-3, 1e-4, 1e-9
# What a probe moves by so much may have been computed from its poison.
_POISONED = 1e6
_CHUNK = 1 << 21
_NO_LINE: tuple[Any, list[str]] = None, []


class Digest(NamedTuple):
    """Of a file that can't be read."""

    value: bytes


class Kind(enum.IntEnum):
    LEFT_OUT = 0
    RESIDUAL = 1  # It is all rounding error, in both.
    UNSURE = 2  # NumPy's own moves as much.
    DIFFERS = 3


class Finding(NamedTuple):
    kind: Kind
    where: str
    text: str


def tolerance(dtype: Any) -> float:
    """Half of the digits may go, as errors grow over a long computation."""
    return float(numpy.finfo(dtype).eps ** 0.5)


def _distance(a: Any, b: Any) -> Any:
    """It is 0 between NaNs, and infinite between unlike elements that are no numbers."""
    is_same = (a == b) | ((a != a) & (b != b))
    if a.dtype.kind not in "iufc":
        return numpy.where(is_same, 0, numpy.inf)
    wide = numpy.result_type(a.dtype, float)
    distance = abs(a.astype(wide) - b.astype(wide))
    # Large integers that differ may be equal as floats.
    return numpy.where(
        is_same, 0, numpy.where(distance > 0, distance, numpy.inf if a.dtype.kind in "fc" else 1)
    )


def _judge(expected: Any, error: Any, allowed: Any, noise: Any, largest_residual: Any) -> dict[Kind, Any]:
    """Masks of the elements that are further off than is allowed.

    `noise` is how far each moved in the probes. The largest residual is 0 for what must be exact.
    """
    is_off, is_exact = error > allowed, numpy.broadcast_to(largest_residual == 0, error.shape)
    if not is_off.any():
        return {}
    is_noisy = noise > allowed
    noise = numpy.where(is_noisy & (noise > _POISONED), numpy.inf, noise)
    # A probe may move an element little or not at all by chance, so each is granted the noise of those like
    # it.
    pooled = [
        noise[is_noisy & (is_exact == each) & (numpy.isfinite(noise) | each)].max(initial=0)
        for each in (False, True)
    ]
    is_alike = (noise > 0) | (abs(expected) <= pooled[0])
    noise = numpy.maximum(noise, numpy.where(is_exact, pooled[1], pooled[0] * is_alike))
    is_explained = is_off & (error <= _REACH * noise)
    sizes = abs(expected[numpy.isfinite(expected)])
    is_known = ~is_exact & (_REACH * noise <= _KNOWN_SHARE * (numpy.median(sizes) if sizes.size else 0))
    is_residual = ~is_exact & (noise <= largest_residual)
    return {
        Kind.DIFFERS: is_off & ~is_explained,
        Kind.UNSURE: is_explained & ~is_known & ~is_residual,
        Kind.RESIDUAL: is_explained & ~is_known & is_residual,
    }


def _chunks(array: Any) -> Iterator[Any]:
    flat = array.reshape(-1) if array.flags.c_contiguous else array.flat
    return (flat[start : start + _CHUNK] for start in range(0, array.size, _CHUNK))


def _is_poison(elements: Any, byte: int) -> Any:
    return (elements.view("uint8").reshape(len(elements), -1) == byte).all(1)


def _masks(a: Any, b: Any, probes: dict[int, Any]) -> dict[Kind, Any]:
    error, allowed, largest_residual = _distance(a, b), numpy.zeros(a.shape), 0.0
    if a.dtype.kind in "fc":
        precision = numpy.finfo(a.dtype)
        largest_residual = _DOUBLE_RESIDUAL if precision.bits > 32 else _SINGLE_RESIDUAL
        sizes = numpy.where(numpy.isfinite(a), abs(a), 0).astype(float)
        # Where NumPy's terms cancel exactly, those of another order need not.
        usual = numpy.median(sizes[sizes > 0]) if sizes.any() and not sizes.all() else 0
        allowed = numpy.where(
            a == 0, min(_REACH * precision.eps * usual, largest_residual), tolerance(a.dtype) * sizes
        )
    noise, is_unwritten = numpy.zeros(a.shape), numpy.zeros(a.shape, bool)
    for number, probe in probes.items() if (error > allowed).any() else ():
        is_unwritten |= _is_poison(probe, POISONS[number]) & ~_is_poison(a, POISONS[number])
        noise = numpy.maximum(noise, _distance(a, probe))
    error[is_unwritten] = noise[is_unwritten] = 0
    numbers = a if a.dtype.kind in "iufc" else allowed
    return _judge(numbers, error, allowed, noise, largest_residual) | {Kind.LEFT_OUT: is_unwritten}


def _compare_arrays(name: str, expected: Any, got: Any, probes: dict[int, Any]) -> Iterator[Finding]:
    alike = {
        number: each
        for number, each in probes.items()
        if (each.dtype, each.shape) == (expected.dtype, expected.shape)
    }
    if (got.dtype, got.shape) != (expected.dtype, expected.shape):
        kind = Kind.DIFFERS if len(alike) == len(probes) else Kind.UNSURE
        yield Finding(kind, name, f"is {got.dtype} {got.shape}, not {expected.dtype} {expected.shape}")
        return
    counts: collections.Counter[Kind] = collections.Counter()
    firsts: dict[Kind, int] = {}
    for number, (a, b, *others) in enumerate(
        zip(*map(_chunks, (expected, got, *alike.values())), strict=True)
    ):
        for kind, mask in (
            _masks(a, b, dict(zip(alike, others, strict=True))).items() if a.tobytes() != b.tobytes() else ()
        ):
            if mask.any():
                counts[kind] += int(mask.sum())
                firsts.setdefault(kind, number * _CHUNK + int(mask.argmax()))
    for kind, first in firsts.items():
        place, share = (
            numpy.unravel_index(first, expected.shape),
            f"{counts[kind]:,} of {expected.size:,} elements",
        )
        if kind == Kind.LEFT_OUT:
            yield Finding(kind, name, f"{share} were never written")
        elif expected.ndim > 0:
            index = ", ".join(str(i) for i in place)
            yield Finding(
                kind, name, f"has {got[place]} at [{index}], not {expected[place]} ({share} differ)"
            )
        else:
            yield Finding(kind, name, f"is {got}, not {expected}")


def _unless_present(stamp: re.Match[str]) -> str:
    """Nothing for a moment of this check, by the local clock or in UTC. Any other is data."""
    for convert in time.localtime, time.gmtime:
        first, last = (time.strftime("%F %T", convert(each)) for each in (_START - 1, time.time()))
        for day in {stamp[1] or first[:10], stamp[1] or last[:10]}:
            if first <= f"{day} {':'.join(stamp.group(2, 3, 4))}" <= last:
                return ""
    return stamp[0]


class _Line(NamedTuple):
    number: int
    text: str

    def split(self) -> tuple[str, list[str]]:
        """Its words, and its numbers. Spaces do not count, since NumPy pads numbers to one width."""
        pieces = _NUMBER.split(_STAMP.sub(_unless_present, _ADDRESS.sub("", self.text)))
        return "".join("#".join(pieces[::2]).split()), pieces[1::2]


def _lines_of(text: str) -> list[_Line]:
    """A printed array is one line, since its numbers' widths decide where it is wrapped."""
    pieces: list[tuple[int, list[str]]] = []
    depth = 0
    for number, line in enumerate(text.splitlines(), 1):
        if depth <= 0 or line[:1].strip():
            pieces.append((number, []))
            depth = 0
        pieces[-1][1].append(line)
        depth += line.count("[") - line.count("]")
    return [_Line(number, " ".join(lines)) for number, lines in pieces]


def _is_whole(number: str) -> bool:
    """A full stop after it may end a sentence."""
    return number.strip("-").removesuffix(".").isdigit()


def _printed_error(expected: str, got: str) -> tuple[float, float, float]:
    """How far apart they are, how far they may be, and the largest residual."""
    a, b = Decimal(expected), Decimal(got)
    if _is_whole(expected) and _is_whole(got):
        return float(abs(a - b)), 0, 0
    digits = max(len(x.as_tuple().digits) for x in (a, b))
    last_place = Decimal(10) ** min(int(x.as_tuple().exponent) for x in (a, b)) * (
        digits >= _LEAST_ROUNDED_DIGITS
    )
    share = tolerance("float64") if digits >= _DOUBLE_DIGITS else _REACH * float(numpy.finfo("float32").eps)
    allowed = max(last_place, Decimal(share) * max(abs(a), abs(b)))
    return float(abs(a - b)), float(allowed), _SINGLE_RESIDUAL


def _compare_texts(name: str, expected: str, got: str, probes: list[str]) -> Iterator[Finding]:
    def finding(kind: Kind, a: _Line | None, b: _Line | None) -> Finding:
        where = (
            f"line {(a or b or _Line(1, '')).number} of {name}"
            if len(rows) > 1 or name == "the output"
            else name
        )
        return Finding(
            kind,
            where,
            "is {}, not {}".format(*(repr(line.text[:200]) if line else "missing" for line in (b, a))),
        )

    rows = list(itertools.zip_longest(*map(_lines_of, (expected, got, *probes))))
    # The numbers of lines with the same words are judged together, like the elements of an array.
    groups: dict[str, list[tuple[float, ...]]] = collections.defaultdict(list)
    found: dict[int, Kind] = {}
    for row, lines in enumerate(rows):
        if len({line and line.text for line in lines}) == 1 or lines[:2] == (None, None):
            continue
        (words, numbers), ours, *others = (line.split() if line else _NO_LINE for line in lines)
        if words is None or ours[0] != words:
            found[row] = Kind.DIFFERS if all(each[0] == words for each in others) else Kind.UNSURE
            continue
        for i, (a, b) in enumerate(zip(numbers, ours[1], strict=True)):
            noise = max(
                (abs(float(each[1][i]) - float(a)) if each[0] == words else numpy.inf for each in others),
                default=0,
            )
            groups[words].append((row, float(a), noise, *_printed_error(a, b)))
    for group in groups.values():
        places, values, noises, errors, allowed, largest_residuals = numpy.array(group).T
        for kind, mask in _judge(values, errors, allowed, noises, largest_residuals).items():
            for place in places[mask]:
                found.setdefault(int(place), kind)
    yield from (finding(kind, *rows[row][:2]) for row, kind in sorted(found.items()))


def compare(name: str, expected: Any, got: Any, probes: list[Any]) -> list[Finding]:
    """Of one part, which is None in a run that lacks it. Empty if it agrees."""
    expected, got, *probes = (
        each.array() if isinstance(each, Windows) else each for each in (expected, got, *probes)
    )
    alike = {number: each for number, each in enumerate(probes) if type(each) is type(expected)}
    if type(got) is not type(expected):
        text = "is missing" if got is None else "is only there" if expected is None else "is of another kind"
        return [Finding(Kind.DIFFERS if len(alike) == len(probes) else Kind.UNSURE, name, text)]
    with numpy.errstate(all="ignore"):
        if isinstance(expected, numpy.ndarray):
            return list(_compare_arrays(name, expected, got, alike))
        if expected == got:
            return []
        if isinstance(expected, str):
            return list(_compare_texts(name, expected, got, list(alike.values())))
    is_steady = all(each == expected for each in probes)
    return [
        Finding(
            Kind.DIFFERS if is_steady else Kind.UNSURE,
            name,
            "has other bytes, in a format that can't be read here",
        )
    ]
