"""The common draws of NumPy's default generator, in parallel: PCG64 can jump to any of its outputs."""

import functools
import math
from typing import Any

import numpy

from omnum import _native
from omnum._composed.registry import (
    Composed,
    np,
    ours,
    require,
)
from omnum._native import Array
from omnum.random import _draws, _ziggurat
from omnum.random._arguments import checked_shape, float_dtype
from omnum.random._draws import Draw

# As for a composed function.
_PAYS_FROM, _ZIGGURAT_PAYS_FROM = 2, 0.5
# In large sizes. With fewer numbers, the host draws and uploads them in less time than a ziggurat's launches
# take.
_LEAST_FOR_GPU_ZIGGURAT = 3


def _halves(wide: int) -> tuple[int, int]:
    return wide % 2**64, wide >> 64


def _outputs(state: Any, count: int, gives_floats: bool) -> Any:
    require(count > 0)
    return _native.pcg64(
        _halves(state["state"]["state"]), _halves(state["state"]["inc"]), count, gives_floats
    )


def _words(state: Any, count: int) -> Any:
    """Of 32 bits. Each is half of an output, and the state may have kept a half."""
    kept = state["has_uint32"]
    words = _outputs(state, (count - kept + 1) // 2, False).view("uint32")
    return (np.concatenate([np.full(1, state["uinteger"], "uint32"), words]) if kept else words)[:count]


def _after(state: Any, count: int, takes_halves: bool) -> Any:
    count -= takes_halves and state["has_uint32"]
    require(count > 0)
    later = numpy.random.PCG64(0)
    later.state = state
    last = int(later.advance(((count + 1) // 2 if takes_halves else count) - 1).random_raw())
    kept = {"has_uint32": count % 2, "uinteger": last >> 32} if takes_halves else {}
    return state | {"state": later.state["state"]} | kept


def _draw(bits: numpy.random.PCG64, count: int, is_single: bool) -> Any:
    with bits.lock:
        before = bits.state
        if is_single:
            drawn = (_words(before, count) >> 8).astype("int32").astype("float32") * 2.0**-24
        else:
            drawn = _outputs(before, count, True)
        bits.state = _after(before, count, is_single)
    return drawn


def _random(bits: Any, size: Any = None, dtype: Any = numpy.float64, out: Any = None) -> Any:
    shape = checked_shape(ours(out).shape if size is None else size)
    dtype = float_dtype(dtype)
    require(shape and 0 not in shape)
    if out is not None:
        require(type(out) is Array and (out.shape, out.dtype) == (shape, dtype) and out.flags.carray)
    drawn = _draw(bits, math.prod(shape), dtype == "float32").reshape(shape)
    return drawn if out is None else np.positive(drawn, out=out)


def _integers(plain: Any, low: Any, high: Any = None, size: Any = None, dtype: Any = numpy.int64) -> Any:
    """By Lemire's method: the high half of a product, unless its low half is one that would bias it."""
    low, span, dtype = _draws.integer_range(low, high, dtype)
    count, least = math.prod(shape := checked_shape(size)), 2**32 % span
    before = plain.bit_generator.state
    words, tries = _words(before, _draws.enough_for(count, 1 - least / 2**32)), count
    if least > 0 and (words[:count] * span).min() < least:
        is_fair = words * span >= least
        words = words[is_fair]
        tries = _draws.tries_until(is_fair, count, len(words))
    plain.bit_generator.state = _after(before, tries, True)
    return (((words[:count].astype("uint64") * span) >> 32).astype(dtype) + low).reshape(shape)


def _units(plain: Any, size: Any) -> Any:
    shape = checked_shape(size)
    return _draw(plain.bit_generator, math.prod(shape), False).reshape(shape)


def _choice(plain: Any, a: Any, size: Any = None, replace: Any = True, p: Any = None) -> Any:
    return _draws.chosen(plain, a, size, replace, p, _integers, _units)


def _binomial(plain: Any, n: Any, p: Any, size: Any = None) -> Any:
    return _draws.bernoulli(plain, n, p, size, _units)


def _standard(name: str, plain: Any, size: Any) -> Any:
    count, bits = math.prod(checked_shape(size)), plain.bit_generator
    if _native.is_bound_for_gpu() and _native.repays(count, _LEAST_FOR_GPU_ZIGGURAT):
        before = bits.state
        if found := _ziggurat.drawn(name, functools.partial(_outputs, before, gives_floats=False), count):
            bits.state = _after(before, found[1], False)
            return found[0].reshape(size)
    sampler = _ziggurat.host_sampler(name)
    require(sampler)
    before = bits.state
    numbers, (low, high) = sampler(
        _halves(before["state"]["state"]), _halves(before["state"]["inc"]), checked_shape(size)
    )
    bits.state = before | {"state": before["state"] | {"state": high << 64 | low}}
    return numbers


_numpys_default_rng = numpy.random.default_rng
_DRAWS = _draws.with_families(
    {
        "random": Draw(_units, (999,), _PAYS_FROM, lambda: False),
        "integers": Draw(_integers, (-3, 3 << 30, 999)),
        "choice": Draw(_choice, (100, 999)),
        "binomial": Draw(_binomial, (1, 0.7, 999)),
        **{
            name: Draw(
                functools.partial(_standard, name), (9999,), _ZIGGURAT_PAYS_FROM, _native.is_bound_for_gpu
            )
            for name in ("standard_normal", "standard_exponential")
        },
    },
    _numpys_default_rng,
)


def method(generator: Any, name: str) -> Composed | None:
    """What to try before the generator's method of that name."""
    bits = generator.bit_generator
    if type(bits) is not numpy.random.PCG64:
        return None
    if name != "random":
        return _draws.entry(generator, name, _DRAWS.get(name), _numpys_default_rng)
    return _draws.composed(name, functools.partial(_random, bits), _PAYS_FROM, force_deferred=True)
