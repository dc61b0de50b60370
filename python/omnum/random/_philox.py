"""DeviceRNG: random numbers that are a function of a counter, and so fuse into the kernel that uses them."""

import contextlib
import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy

from omnum import _native
from omnum._composed.registry import np
from omnum._composed.sorted_data import count_before
from omnum._control import use
from omnum._native import Array
from omnum.random._arguments import checked_shape, float_dtype
from omnum.random._generators import Generator

# Weights become integers that add up to about this, so that each device's running sum is the same.
_WEIGHT_SCALE = 2.0**60
# The methods of NumPy's Generator that call others, and that a DeviceRNG does not define.
_CALLERS_OF_OTHERS = ("bytes", "multivariate_normal", "permuted")


def _on_its_device(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def run(self: "DeviceRNG", *arguments: Any, **options: Any) -> Any:
        with use(self._device) if self._device else contextlib.nullcontext():
            return _native.call_recorded(method, (self, *arguments), options)

    return run


def _shape(size: Any, *parameters: Any) -> tuple[int, ...]:
    shapes = map(np.shape, parameters)
    if size is None:
        return numpy.broadcast_shapes(*shapes)
    shape = checked_shape(size)
    if numpy.broadcast_shapes(shape, *shapes) != shape:
        raise ValueError(f"the parameters do not broadcast to the size {shape}")
    return shape


def _parameter(value: Any) -> Any:
    return float(value) if np.ndim(value) == 0 else np.asarray(value, float)


def _scale(value: Any) -> Any:
    scale = _parameter(value)
    if np.any(scale < 0):
        raise ValueError("scale < 0")
    return scale


def _unit(bits: Any, dtype: Any = float) -> Any:
    """In [0, 1), from the top bits."""
    digits, signed = (24, "int32") if dtype == numpy.float32 else (53, "int64")
    return (bits >> (64 - digits)).astype(signed).astype(dtype) * 2.0**-digits


def _result(values: Any, size: Any, out: Any = None) -> Any:
    if out is not None:
        out[...] = values
        return out
    return float(values) if size is None and np.ndim(values) == 0 else np.asarray(values)


def _size_for(out: Any, size: Any, dtype: Any) -> Any:
    if out is None:
        return size
    if out.dtype != dtype:
        raise TypeError(f"out must have the dtype {dtype}, not {out.dtype}")
    if size is not None and checked_shape(size) != out.shape:
        raise ValueError(f"the size {size} is not the shape of out, {out.shape}")
    return out.shape


def _weights(p: Any, count: int) -> Any:
    p = np.asarray(p)
    if p.shape != (count,) or p.dtype.kind not in "biuf":
        raise ValueError(
            f"p must be {count} real numbers, one for each item, but is {p.dtype} of shape {p.shape}"
        )
    tolerance = math.sqrt(numpy.finfo(p.dtype if p.dtype.kind == "f" else float).eps)
    p = p.astype(float)
    if not p.min() >= 0:
        raise ValueError("p must have no negative number and no NaN")
    if not abs(p.sum() - 1) <= tolerance:
        raise ValueError(f"p must sum to 1, but sums to {p.sum()}")
    return p


class DeviceRNG(Generator):
    """A Generator on Philox4x32-10, whose integers and uniforms are the same on every device.

    `device` is where it draws; by default that is chosen as for any other operation. The methods that it
    does not define are NumPy's, on a stream of their own from the same seed.
    """

    def __init__(self, seed: Any = None, device: str | None = None) -> None:
        if device is not None:
            use(device)
        super().__init__(seed if isinstance(seed, numpy.random.BitGenerator) else numpy.random.Philox(seed))
        self._device = device
        plain = Generator(self.bit_generator)
        self._key = int(plain.integers(2**64, dtype="uint64"))
        self._drawn = 0
        # On this object they would draw through our methods.
        for name in _CALLERS_OF_OTHERS:
            if getattr(type(self), name) is getattr(Generator, name):
                vars(self)[name] = getattr(plain, name)

    def __reduce__(self) -> Any:
        return _restore, (type(self), self.bit_generator, self._device, self._key, self._drawn)

    def __repr__(self) -> str:
        return f"DeviceRNG(device={self._device!r})"

    __str__ = __repr__

    def spawn(self, n_children: int) -> list[Any]:
        return [type(self)(bits, self._device) for bits in self.bit_generator.spawn(n_children)]

    def _counters(self, shape: tuple[int, ...]) -> Any:
        """Each number has its own."""
        count = math.prod(shape)
        with self.bit_generator.lock:
            first, self._drawn = self._drawn, self._drawn + count
        return (np.arange(count).astype("uint64") + first).reshape(shape)

    def _bits(self, counters: Any, half: str = "low") -> Any:
        return _native.philox(f"philox_{half}", counters, 0, self._key)

    def _below(self, bound: int, shape: tuple[int, ...]) -> Any:
        return _native.philox("philox_below", self._counters(shape), bound % 2**64, self._key)

    def _units(self, shape: tuple[int, ...], dtype: Any = float) -> Any:
        return _unit(self._bits(self._counters(shape)), dtype)

    def _normals(self, shape: tuple[int, ...], dtype: Any = float) -> Any:
        """By Box and Muller. The radius has all 63 bits even in float32, for the sake of the tails."""
        counters = self._counters(shape)
        above_zero = ((self._bits(counters) >> 1).astype("int64").astype(dtype) + 0.5) * 2.0**-63
        return np.sqrt(-2 * np.log(above_zero)) * np.cos(
            2 * math.pi * _unit(self._bits(counters, "high"), dtype)
        )

    def _exponentials(self, shape: tuple[int, ...], dtype: Any = float) -> Any:
        return 0 - np.log(1 - self._units(shape, dtype))

    def _order(self, count: int) -> Any:
        return np.argsort(self._bits(self._counters((count,))), stable=True)

    def _standard(self, draw: Callable[..., Any], size: Any, dtype: Any, out: Any) -> Any:
        dtype = float_dtype(dtype)
        return _result(draw(_shape(_size_for(out, size, dtype)), dtype), size, out)

    @_on_its_device
    def random(self, size: Any = None, dtype: Any = numpy.float64, out: Any = None) -> Any:
        return self._standard(self._units, size, dtype, out)

    @_on_its_device
    def standard_normal(self, size: Any = None, dtype: Any = numpy.float64, out: Any = None) -> Any:
        return self._standard(self._normals, size, dtype, out)

    @_on_its_device
    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        low = _parameter(low)
        span = _parameter(high) - low
        if not np.all(np.isfinite(span)):
            raise OverflowError("high - low must be finite")
        if np.any(span < 0):
            raise ValueError("high - low < 0")
        return _result(low + span * self._units(_shape(size, span)), size)

    @_on_its_device
    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        loc, scale = _parameter(loc), _scale(scale)
        return _result(loc + scale * self._normals(_shape(size, loc, scale)), size)

    @_on_its_device
    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        scale = _scale(scale)
        return _result(scale * self._exponentials(_shape(size, scale)), size)

    @_on_its_device
    def integers(
        self, low: Any, high: Any = None, size: Any = None, dtype: Any = numpy.int64, endpoint: bool = False
    ) -> Any:
        low, high = (0, low) if high is None else (low, high)
        kind = numpy.dtype(dtype).kind
        if kind not in "biu":
            raise TypeError(f"random integers can't have the dtype {numpy.dtype(dtype)}")
        least, greatest = (0, 1) if kind == "b" else (numpy.iinfo(dtype).min, numpy.iinfo(dtype).max)
        shape = _shape(size, low, high)
        if np.ndim(low) or np.ndim(high):
            return super().integers(low, high, size, dtype, endpoint)
        if 0 in shape:
            return np.empty(shape, dtype)
        low, last = int(low), int(high) - (not endpoint)
        if low > last:
            raise ValueError(f"there is no integer from {low} to {last}")
        if low < least or last > greatest:
            raise ValueError(f"{low} to {last} is out of bounds for {numpy.dtype(dtype)}")
        steps = self._below(last - low + 1, shape)
        values = np.asarray(steps + low if kind == "u" else steps.astype("int64") + numpy.array(low)[()])
        values = values.astype(dtype, copy=False)
        if size is not None:
            return values
        return values.item() if dtype in (int, bool) else values[()]

    @_on_its_device
    def permutation(self, x: Any, axis: int = 0) -> Any:
        if isinstance(x, int | numpy.integer):
            return self._order(max(int(x), 0))
        x = np.asarray(x)
        axis = numpy.lib.array_utils.normalize_axis_index(axis, x.ndim)
        return np.take(x, self._order(x.shape[axis]), axis)

    @_on_its_device
    def shuffle(self, x: Any, axis: int = 0) -> None:
        if type(x) in (Array, numpy.ndarray):
            x[...] = self.permutation(x, axis)
        elif type(x) is list and axis == 0:
            x[:] = [x[i] for i in self._order(len(x)).tolist()]
        else:
            super().shuffle(x, axis)

    def _choose(self, count: int, shape: tuple[int, ...], replace: bool, p: Any) -> Any:
        wanted = math.prod(shape)
        if count <= 0 and wanted > 0:
            raise ValueError("there is nothing to choose from")
        p = None if p is None else _weights(p, count)
        if wanted == 0:
            return np.empty(0, "int64")
        if replace and p is None:
            return self._below(count, (wanted,)).astype("int64")
        if replace:
            ends = np.cumsum((p * _WEIGHT_SCALE).astype("int64"))
            return count_before(ends[:-1], self._below(int(ends[-1]), (wanted,)).astype("int64"), "right")
        possible = count if p is None else int(np.count_nonzero(p))
        if wanted > possible:
            raise ValueError(f"without replacement, {wanted} items can't be chosen from {possible}")
        if p is None:
            return self._order(count)[:wanted].copy()
        # A race of exponential clocks ends in the order of successive weighted draws. An infinity is last.
        with numpy.errstate(all="ignore"):
            times = np.log(self._exponentials((count,))) - np.log(p)
        return np.argsort(times, stable=True)[:wanted].copy()

    @_on_its_device
    def choice(
        self,
        a: Any,
        size: Any = None,
        replace: bool = True,
        p: Any = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> Any:
        shape = _shape(size)
        if np.ndim(a) > 0:
            a = np.asarray(a)
            axis = numpy.lib.array_utils.normalize_axis_index(axis, a.ndim)
            chosen = self._choose(a.shape[axis], shape, replace, p)
            return np.take(a, int(chosen[0]) if size is None else chosen.reshape(shape), axis)
        try:
            count = operator.index(a)
        except TypeError:
            raise ValueError(f"a must be a sequence or an integer, not {type(a).__name__}") from None
        chosen = self._choose(count, shape, replace, p)
        return int(chosen[0]) if size is None else chosen.reshape(shape)


def _restore(cls: type[DeviceRNG], bits: Any, device: str | None, key: int, drawn: int) -> DeviceRNG:
    restored = cls.__new__(cls)
    Generator.__init__(restored, bits)
    restored._device, restored._key, restored._drawn = device, key, drawn
    return restored
