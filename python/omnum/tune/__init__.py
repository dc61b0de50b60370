"""Finds the fastest way to multiply matrices of a shape on a device, and has `matmul` use it from then on."""

import math
import numbers
from collections.abc import Callable
from typing import Any

import numpy

import omnum
from omnum import _native
from omnum.tune._analysis import analyse
from omnum.tune._tuner import Tuner

__all__ = ["analyze_and_optimize_gemm"]


def _whole(name: str, value: Any, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not 1 <= int(value) <= most:
        limits = "of at least 1" if most == math.inf else f"from 1 to {most}"
        raise ValueError(f"{name} must be a whole number {limits}, not {value!r}")
    return int(value)


def _dtype(name: Any) -> numpy.dtype[Any]:
    try:
        dtype: numpy.dtype[Any] = numpy.dtype(numpy.dtype(name).name)
    except (TypeError, ValueError, SyntaxError):
        raise ValueError(f"{name!r} is not a dtype") from None
    if dtype == "float16":
        raise ValueError("float16 is multiplied in float32: tune that")
    if dtype.kind not in "iu" and dtype.char not in "fdFD":
        raise ValueError(f"{dtype} can't be tuned: use an integer, float32, float64, complex64 or complex128")
    return dtype


def _device(name: Any) -> str:
    if not isinstance(name, str):
        raise ValueError(f"a device is named by a string such as 'cuda', not by {name!r}")
    family, colon, number = name.lower().partition(":")
    if family == "auto":
        return _native.device_name("gpu" if omnum.GPU_AVAILABLE else "cpu")
    try:
        return _native.device_name({"rocm": "hip"}.get(family, family) + colon + number)
    except ValueError:
        raise ValueError(
            f"{name!r} is not a device. Use cuda, rocm, opencl, gpu, cpu, or a name from 'omnum info'."
        ) from None


def analyze_and_optimize_gemm(
    m: int,
    n: int,
    k: int,
    device: str,
    block_size: int | None = None,
    *,
    dtype: Any = "float32",
    budget: float = 30,
    save: bool = True,
    progress: Callable[[float, int, float], None] | None = None,
) -> dict[str, Any]:
    """Tunes the product of an m by k matrix and a k by n one for about `budget` seconds, and analyses it.

    `block_size` fixes the square of the result that a group computes. `progress` is called with the share
    of the budget that is spent, the number of candidates tried, and the best GFLOP/s. docs/tuning.md
    describes the result.

    Raises ValueError for a bad argument, and RuntimeError for a device that is absent. After Ctrl-C the best
    so far is saved, and the KeyboardInterrupt has the result as its `analysis`.
    """
    shape = _whole("m", m), _whole("n", n), _whole("k", k)
    block = None if block_size is None else _whole("the block size", block_size, _native.LARGEST_BLOCK)
    if isinstance(budget, bool) or not isinstance(budget, numbers.Real) or not 0 <= budget < math.inf:
        raise ValueError(f"the budget must be a number of seconds, not {budget!r}")
    tuner = Tuner(shape, _dtype(dtype), _device(device), block, float(budget), progress)
    try:
        tuner.run()
    except KeyboardInterrupt as interrupt:
        if tuner.winner() is not None:
            vars(interrupt)["analysis"] = analyse(tuner, save, interrupted=True)
        raise
    return analyse(tuner, save, interrupted=False)
