"""The helpers of numpy.fft. The transforms themselves are native."""

from collections.abc import Callable
from typing import Any

import numpy

from omnum._composed.registry import (
    checked_axis,
    composes,
    np,
    ours,
    require,
)
from omnum._native import Growth


def _register_shift(name: str, direction: int) -> None:
    @composes(name, pays_from=0)
    def shift(x: Any, axes: Any = None) -> Any:
        require((x := ours(x)).ndim > 0)
        named = range(x.ndim) if axes is None else axes if type(axes) in (list, tuple) else [axes]
        found = tuple(checked_axis(axis, x.ndim) for axis in named)
        require(found, axes)
        return np.roll(x, tuple(direction * (x.shape[axis] // 2) for axis in found), found)


def _register_frequencies(name: str, numbers: Callable[[int], Any]) -> None:
    @composes(name, size=lambda n, *_, **__: n, growth=Growth.DRAW, force_deferred=False)
    def frequencies(n: Any, d: Any = 1.0) -> Any:
        require(type(n) is int and 0 < n < 2**53 and type(d) in (int, float, numpy.float64) and d != 0)
        return numbers(n) * (1.0 / (n * d))


def _signed(n: int) -> Any:
    numbers = np.arange(n)
    return np.where(numbers > (n - 1) // 2, numbers - n, numbers)


_register_shift("fft.fftshift", 1)
_register_shift("fft.ifftshift", -1)
_register_frequencies("fft.fftfreq", _signed)
_register_frequencies("fft.rfftfreq", lambda n: np.arange(n // 2 + 1))
