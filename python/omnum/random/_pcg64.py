"""`random` and `uniform` of NumPy's default generator, in parallel: PCG64 can jump to any of its outputs."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy

from omnum import _native
from omnum._composed.registry import NUMPY_IS_QUICKER, attempt, np, ours, require
from omnum._native import Array
from omnum.random._arguments import checked_shape, float_dtype

# As for a composed function.
_PAYS_FROM = 2


def _halves(number: int) -> tuple[int, int]:
    return number % 2**64, number >> 64


def _draw(bits: numpy.random.PCG64, count: int, is_single: bool) -> Any:
    """Leaves `bits` as NumPy would. A float32 takes half of an output, and the other half is kept."""
    with bits.lock:
        before: Any = bits.state
        has_half = is_single and before["has_uint32"]
        words = (count - has_half + 1) // 2 if is_single else count
        require(words > 0)
        drawn = _native.pcg64(
            _halves(before["state"]["state"]), _halves(before["state"]["inc"]), words, not is_single
        )
        later = numpy.random.PCG64(0)
        later.state = before
        last = int(later.advance(words - 1).random_raw())
        after: Any = {**before, "state": later.state["state"]}
        if is_single:
            drawn = drawn.view("uint32")
            if has_half:
                drawn = np.concatenate([np.full(1, before["uinteger"], "uint32"), drawn])
            drawn = (drawn[:count] >> 8).astype("int32").astype("float32") * 2.0**-24
            after.update(has_uint32=(count - has_half) % 2, uinteger=last >> 32)
        bits.state = after
    return drawn


def _random(bits: Any, size: Any = None, dtype: Any = numpy.float64, out: Any = None) -> Any:
    shape = checked_shape(ours(out).shape if size is None else size)
    dtype = float_dtype(dtype)
    if _native.is_small((out,), math.prod(shape), _PAYS_FROM):
        return NUMPY_IS_QUICKER
    if out is not None:
        require(type(out) is Array and (out.shape, out.dtype) == (shape, dtype) and out.flags.carray)
    drawn = _draw(bits, math.prod(shape), dtype == "float32").reshape(shape)
    return drawn if out is None else np.positive(drawn, out=out)


@functools.cache
def _rounds_twice() -> bool:
    """False where NumPy's compiler has contracted `low + span * u`, which we never do."""
    units = numpy.random.default_rng(0).random(64)
    return bool((numpy.random.default_rng(0).uniform(0.25, 3.25, 64) == 0.25 + 3.0 * units).all())


def _uniform(bits: Any, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
    low, high = (float(x) if type(x) in (int, float) else ours(x, "biuf").astype(float) for x in (low, high))
    bounds = numpy.broadcast_shapes(numpy.shape(low), numpy.shape(high))
    shape = bounds if size is None else checked_shape(size)
    if _native.is_small((low, high), math.prod(shape), _PAYS_FROM) or not (shape and _rounds_twice()):
        return NUMPY_IS_QUICKER
    span = high - low
    require(numpy.broadcast_shapes(bounds, shape) == shape and np.all(np.isfinite(span) & (span >= 0)))
    return np.ascontiguousarray(low + span * _draw(bits, math.prod(shape), False).reshape(shape))


def method(plain: Any, name: str) -> Callable[..., Any] | None:
    """What to try before the plain generator's method of that name."""
    function = {"random": _random, "uniform": _uniform}.get(name)
    bits = getattr(plain, "bit_generator", None)
    if function is None or type(bits) is not numpy.random.PCG64:
        return None
    size_position = 0 if name == "random" else 2

    def entry(*arguments: Any, **options: Any) -> Any:
        size = arguments[size_position] if len(arguments) > size_position else options.get("size")
        if type(size) is int and 0 <= size < 2**62 and _native.is_small(arguments, size, _PAYS_FROM):
            return NUMPY_IS_QUICKER
        return attempt(function, (bits, *arguments), options)

    return entry
