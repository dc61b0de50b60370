"""The factorisations of numpy.linalg. As there, all is computed in double precision.

A matrix that is singular or nearly so goes to NumPy, so our rounding never decides whether a call raises.
"""

import functools
import math
from typing import Any

import numpy

from omnum import _native
from omnum._composed import blocked
from omnum._composed.registry import NUMPY_IS_QUICKER, composes, np, ours, require
from omnum._native import Factorisation
from omnum._threads import in_threads

# LAPACK takes a microsecond for each tiny matrix, so a stack pays from this share of the large size on.
_PAYS_FROM = 1 / 16
# The CPU has a matrix in each lane of a vector, and fewer would leave most lanes idle.
_LEAST_STACK = 8
# Above this side, LAPACK may start threads of its own.
_WIDEST_SPREAD = 48
# The CPU's routine has a matrix in each lane of a vector, and LAPACK beats that on wider ones.
_WIDEST_ON_CPU = 32
# Of a stack's elements, for each thread. It takes a tenth of their time to start.
_LEAST_PART = 8192


def _square(a: Any) -> Any:
    matrices = ours(a)
    require(matrices.ndim >= 2 and matrices.shape[-1] == matrices.shape[-2] and matrices.size > 0, a)
    return matrices


def _result_dtype(*arrays: Any) -> numpy.dtype[Any]:
    require(all(each.dtype != "float16" for each in arrays))
    return numpy.result_type(*(each.dtype if each.dtype.kind in "fc" else "float64" for each in arrays))


def _is_in_c_order(array: Any) -> bool:
    """Of the stack's axes. NumPy's result would keep any other order."""
    strides = [abs(s) for s, n in zip(array.strides[:-2], array.shape, strict=False) if n > 1 and s != 0]
    return strides == sorted(strides, reverse=True)


def _factorised(kind: Factorisation, *operands: Any) -> Any:
    """The first result, with the operands' leading axes. None if NumPy should have the call."""
    stack, size = numpy.broadcast_shapes(*(each.shape[:-2] for each in operands)), operands[0].shape[-1]
    count, dtype = math.prod(stack), numpy.promote_types(_result_dtype(*operands), "float64")
    require(all(map(_is_in_c_order, operands)) and count > 0)
    if _native.is_on_cpu(operands):
        if size > _WIDEST_ON_CPU or count < _LEAST_STACK:
            return None
    elif not _native.repays_staying(operands[0], count * size**3, blocked.launches(size)):
        return None
    stacks = [each.astype(dtype, copy=False) for each in operands]
    stacks = [
        each if each.shape[:-2] == stack else np.broadcast_to(each, stack + each.shape[-2:])
        for each in stacks
    ]
    factorise = _native.factorise if size <= blocked.WIDEST else blocked.factorise
    result, *status = factorise(kind, *(each.reshape(count, *each.shape[-2:]) for each in stacks))
    if status and status[0].any():
        return None
    return result if len(stack) == 1 else result.reshape(stack + result.shape[1:])


def _finished(result: Any, *given: Any) -> Any:
    return NUMPY_IS_QUICKER if result is None else result.astype(_result_dtype(*given), "C", copy=False)


@composes("linalg.solve", pays_from=_PAYS_FROM, differs=True)
def _solve(a: Any, b: Any) -> Any:
    a, b = _square(a), ours(b)
    sides = b[:, None] if b.ndim == 1 else b
    require(sides.shape[-2] == a.shape[-1] and sides.size > 0, b)
    solutions = _factorised(Factorisation.SOLVE, a, sides)
    return _finished(solutions[..., 0] if solutions is not None and b.ndim == 1 else solutions, a, b)


@composes("linalg.inv", pays_from=_PAYS_FROM, differs=True)
def _inv(a: Any) -> Any:
    return _finished(_factorised(Factorisation.SOLVE, a := _square(a)), a)


@composes("linalg.cholesky", pays_from=_PAYS_FROM, differs=True)
def _cholesky(a: Any, /, *, upper: Any = False) -> Any:
    root = _factorised(Factorisation.CHOLESKY, _square(a).mT if upper else _square(a))
    return _finished(root.mT if upper and root is not None else root, ours(a))


def _sign_and_logarithm(a: Any) -> Any:
    if (pivots := _factorised(Factorisation.PIVOTS, a)) is None:
        return None
    with numpy.errstate(all="ignore"):
        sizes = abs(pivots)
        signs = pivots / sizes if pivots.dtype.kind == "c" else np.where(pivots < 0, -1.0, 1.0)
        is_singular = (sizes == 0).any(-1)
        return np.where(is_singular, 0, signs.prod(-1)), np.where(
            is_singular, -math.inf, np.log(sizes).sum(-1)
        )


def _scalar_if_single(values: Any, dtype: Any) -> Any:
    values = values.astype(dtype, copy=False)
    return values if values.ndim else values[()]


@composes("linalg.slogdet", pays_from=_PAYS_FROM, differs=True)
def _slogdet(a: Any) -> Any:
    if (parts := _sign_and_logarithm(a := _square(a))) is None:
        return NUMPY_IS_QUICKER
    dtype = _result_dtype(a)
    return _slogdet_result()(
        _scalar_if_single(parts[0], dtype), _scalar_if_single(parts[1], numpy.finfo(dtype).dtype)
    )


@functools.cache
def _slogdet_result() -> Any:
    return type(numpy.linalg.slogdet([[1.0]]))


@composes("linalg.det", pays_from=_PAYS_FROM, differs=True)
def _det(a: Any) -> Any:
    if (parts := _sign_and_logarithm(a := _square(a))) is None:
        return NUMPY_IS_QUICKER
    return _scalar_if_single(parts[0] * np.exp(parts[1]), _result_dtype(a))


def _in_parts(function: Any, threads: int, a: Any, /, *arguments: Any, **options: Any) -> Any:
    tasks = [
        functools.partial(function, part, *arguments, **options) for part in numpy.array_split(a, threads)
    ]
    results = in_threads(tasks)
    if not isinstance(results[0], tuple):
        return numpy.concatenate(results)
    joined = [numpy.concatenate(parts) for parts in zip(*results, strict=True)]
    return type(results[0])(*joined) if hasattr(results[0], "_fields") else tuple(joined)


def _register_spread(name: str) -> None:
    function = getattr(numpy.linalg, name)
    on_host = _native.make_function(functools.partial(_in_parts, function), name, _native.Role.CONVERTS)

    @composes(f"linalg.{name}", pays_from=1 / 2, differs=True, records=False)
    def spread(a: Any, /, *arguments: Any, **options: Any) -> Any:
        """A stack is shared among threads, which each run NumPy's own code."""
        require(ours(a).ndim > 2 and _native.is_on_cpu((a,)), a)
        a = ours(a)
        threads = min(_native.engine()["threads"], len(a), a.size // _LEAST_PART)
        if (
            threads < 2
            or max(a.shape[-2:]) > _WIDEST_SPREAD
            or not _is_in_c_order(a)
            or "raw" in (*arguments, *options.values())
        ):
            return NUMPY_IS_QUICKER
        return on_host(threads, a, *arguments, **options)


for _name in ("eig", "eigh", "eigvals", "eigvalsh", "qr", "svd", "svdvals"):
    _register_spread(_name)
