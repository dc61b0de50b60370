"""For `omnum run --check`: whether two outputs, or two arrays, are the same within rounding."""

import itertools
import re
from decimal import Decimal
from typing import Any

import numpy

_NUMBER = re.compile(r"((?:(?<![\w.])-)?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3}(?!\d))?)")
# Printed numbers do not say their dtype. One with so many digits must be a float64.
_DOUBLE_DIGITS = 10
# What is left where sums of ordinary float64 should cancel, as in a residual. It may differ by any factor.
_NOISE = (1e-20, 1e-12)


def tolerance(dtype: Any) -> float:
    """Half of the digits may go, as errors grow over a long computation."""
    return float(numpy.finfo(dtype).eps ** 0.5)


def _numbers_agree(first: str, second: str) -> bool:
    a, b = Decimal(first), Decimal(second)
    if a == b or not set(first + second) & set(".eE"):
        return a == b
    if all(x == 0 or _NOISE[0] < abs(x) < _NOISE[1] for x in (a, b)):
        return True
    last_place = Decimal(10) ** min(int(x.as_tuple().exponent) for x in (a, b))
    digits = max(len(x.as_tuple().digits) for x in (a, b))
    share = Decimal(tolerance("float64" if digits >= _DOUBLE_DIGITS else "float32"))
    # "1." and "2." are floats in NumPy's print, but no rounding of each other.
    return abs(a - b) <= max(last_place if last_place < 1 else Decimal(0), share * max(abs(a), abs(b)))


def _lines_agree(first: str, second: str) -> bool:
    """Spaces do not count, since NumPy pads numbers to one width."""
    a, b = _NUMBER.split(first), _NUMBER.split(second)
    return len(a) == len(b) and all(
        _numbers_agree(x, y) if i % 2 else "".join(x.split()) == "".join(y.split())
        for i, (x, y) in enumerate(zip(a, b, strict=True))
    )


def differing_lines(first: list[str], second: list[str]) -> list[int]:
    pairs = enumerate(itertools.zip_longest(first, second))
    return [i for i, (a, b) in pairs if a != b and (a is None or b is None or not _lines_agree(a, b))]


def array_difference(first: Any, second: Any) -> str:
    """Empty if there is none. A float's error is taken relative to the array's largest element."""
    if first is None or second is None:
        return "is no array" if second is None else "is an array only there"
    if (first.dtype, first.shape) != (second.dtype, second.shape):
        return f"is {second.dtype} {second.shape}, not {first.dtype} {first.shape}"
    if first.dtype.names:
        found = ((name, array_difference(first[name], second[name])) for name in first.dtype.names)
        return next((f"{text} in field {name!r}" for name, text in found if text), "")
    is_wrong = (first != second) & ((first == first) | (second == second))
    if first.dtype.kind in "fc":
        with numpy.errstate(all="ignore"):
            scale = abs(first[numpy.isfinite(first)]).max(initial=0)
            is_wrong &= ~(abs(first - second) <= tolerance(first.dtype) * scale)
    if not is_wrong.any():
        return ""
    place = numpy.unravel_index(is_wrong.argmax(), first.shape)
    index = ", ".join(str(i) for i in place)
    count = f"{is_wrong.sum():,} of {first.size:,} elements differ"
    return f"has {second[place]} at [{index}], not {first[place]} ({count})"
