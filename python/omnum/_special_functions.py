"""SciPy's special functions on large arrays: its own loops, with a part of the array for each thread."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy

from omnum import _native
from omnum._threads import in_threads

# They keep no state between calls, in any version of SciPy that takes NumPy 2.
_NAMES = """
    beta betaln cbrt cosdg dawsn ellipe ellipk entr erf erfc erfcinv erfcx erfinv exp10 exp2 expit exprel
    gamma gammainc gammaincc gammaln i0 i0e i1 i1e j0 j1 k0 k0e k1 k1e kl_div log_expit log_ndtr logit ndtr
    ndtri psi rel_entr rgamma sindg spence wofz xlog1py xlogy y0 y1
"""
# In multiples of the large size. A new thread may wait half a millisecond for a core of its own.
_LEAST_PART = 6


def _in_parts(ufunc: Any, *operands: Any) -> Any:
    arrays = [each for each in operands if type(each) is numpy.ndarray and each.ndim > 0]
    threads = sum(
        _native.repays(arrays[0].size, _LEAST_PART * (n + 1)) for n in range(_native.thread_count())
    )
    if (
        threads < 2
        or len(operands) != ufunc.nin
        or not all(each.flags.c_contiguous and each.shape == arrays[0].shape for each in arrays)
        or sum(isinstance(each, int | float | numpy.number) for each in operands) + len(arrays) != ufunc.nin
        # SciPy keeps these settings for each thread.
        or any(
            how != "ignore" for what, how in sys.modules["scipy.special"].geterr().items() if what != "memory"
        )
    ):
        return ufunc(*operands)

    def cut(part: slice) -> list[Any]:
        return [each.reshape(-1)[part] if numpy.ndim(each) else each for each in operands]

    result = numpy.empty(arrays[0].shape, ufunc(*cut(slice(0))).dtype)
    parts = [slice(result.size * i // threads, result.size * (i + 1) // threads) for i in range(threads)]
    in_threads([functools.partial(ufunc, *cut(part), out=result.reshape(-1)[part]) for part in parts])
    return result


def threaded(ufunc: Any) -> Callable[..., Any]:
    """Takes any library's ufunc, and gives what to call in its place, on ndarrays and with no `out`."""
    name = getattr(ufunc, "__name__", "")
    is_known = name in _NAMES.split() and getattr(sys.modules.get("scipy.special"), name, None) is ufunc
    return functools.partial(_in_parts, ufunc) if is_known else ufunc
