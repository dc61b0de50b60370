"""The helpers of numpy.fft. The transforms themselves are native."""

from collections.abc import Callable
from typing import Any

import numpy

from omnum import _native
from omnum._composed.registry import COMPOSED, checked_axis, composes, np, ours, require


def _register_shift(name: str, direction: int) -> None:
    @composes(name, pays_from=0)
    def shift(x: Any, axes: Any = None) -> Any:
        require((x := ours(x)).ndim > 0)
        named = range(x.ndim) if axes is None else axes if type(axes) in (list, tuple) else [axes]
        found = tuple(checked_axis(axis, x.ndim) for axis in named)
        require(found, axes)
        return np.roll(x, tuple(direction * (x.shape[axis] // 2) for axis in found), found)


def _frequencies(numbers: Callable[[int], Any]) -> Callable[..., Any]:
    def frequencies(n: Any = None, d: Any = 1.0, *others: Any, **options: Any) -> Any:
        is_plain = type(n) is int and 0 < n < 2**53 and type(d) in (int, float, numpy.float64) and d != 0
        if not is_plain or others or options or _native.is_small((), n, 1):
            return NotImplemented
        return numbers(n) * (1.0 / (n * d))

    vars(frequencies)["growth"] = _native.Growth.DRAW
    return frequencies


def _signed(n: int) -> Any:
    numbers = np.arange(n)
    return np.where(numbers > (n - 1) // 2, numbers - n, numbers)


_register_shift("fft.fftshift", 1)
_register_shift("fft.ifftshift", -1)
COMPOSED["fft.fftfreq"] = _frequencies(_signed)
COMPOSED["fft.rfftfreq"] = _frequencies(lambda n: np.arange(n // 2 + 1))
