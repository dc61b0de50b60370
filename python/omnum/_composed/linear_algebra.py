"""The factorisations of numpy.linalg. As there, all is computed in double precision.

A matrix that is singular or nearly so goes to NumPy, so our rounding never decides whether a call raises, or
whether a determinant is 0.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy

from omnum import _native
from omnum._composed import blocked
from omnum._composed.registry import (
    MOST_COPIED,
    Declined,
    Devices,
    composes,
    is_expanded,
    np,
    ours,
    require,
)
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
# Up to this side, to factorise a matrix again for each right side takes less time than to gather those.
_WIDEST_REPEATED = 16
# Of a stack's elements, for each thread. It takes a tenth of their time to start.
_LEAST_PART = 8192
# NumPy's own, whatever a program patches.
_NUMPYS = {name: getattr(numpy.linalg, name) for name in ("solve", "inv", "cholesky", "det", "slogdet")}
# The routine finds an upper root as the lower one of the transpose. LAPACK rounds the two differently.
_NUMPYS["cholesky of the transpose"] = lambda a: _NUMPYS["cholesky"](a.mT, upper=True).mT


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


def _is_ours(a: Any, count: int) -> bool:
    """Else NumPy is quicker for so many factorisations of that size."""
    if _native.is_on_cpu((a,)):
        return a.shape[-1] <= _WIDEST_ON_CPU and count >= _LEAST_STACK
    return _native.repays_staying(a, count * a.shape[-1] ** 3, blocked.launches(a.shape[-1]))


# Makes a function's results from the routine's first.
_Finish = Callable[[Any], tuple[Any, ...]]


def _on_stacks(name: str, kind: Factorisation, finish: _Finish, *stacks: Any) -> list[Any] | None:
    """Each has one leading axis. None if most matrices are in doubt."""
    factorise = _native.factorise if stacks[0].shape[-1] <= blocked.WIDEST else blocked.factorise
    factors, status = factorise(kind, *stacks)
    if not status.any():
        return list(finish(factors))
    if len(status) == 1 or 2 * len(doubtful := np.flatnonzero(status)) > len(status):
        return None
    theirs = _NUMPYS[name](*(numpy.asarray(each[doubtful]) for each in stacks))
    factors[doubtful] = 1  # Our own for those must not warn.
    results = list(finish(factors))
    for result, values in zip(results, theirs if isinstance(theirs, tuple) else [theirs], strict=True):
        result[doubtful] = values
    return results


def _computed(name: str, kind: Factorisation, finish: _Finish, *operands: Any) -> list[Any] | None:
    """The results in double precision, with the operands' leading axes.

    None if NumPy should have the call.
    """
    stack = numpy.broadcast_shapes(*(each.shape[:-2] for each in operands))
    count, dtype = math.prod(stack), numpy.promote_types(_result_dtype(*operands), "float64")
    require(all(map(_is_in_c_order, operands)) and count > 0)
    if not _is_ours(operands[0], count):
        return None
    wholes = [
        each if each.shape[:-2] == stack else np.broadcast_to(each, stack + each.shape[-2:])
        for each in operands
    ]

    def of_part(*parts: Any) -> list[Any] | None:
        stacks = [each.astype(dtype, copy=False).reshape(-1, *each.shape[-2:]) for each in parts]
        found = _on_stacks(name, kind, finish, *stacks)
        return found and [
            each if len(stack) == 1 else each.reshape(parts[0].shape[:-2] + each.shape[1:]) for each in found
        ]

    # The routine takes one leading axis with any stride. To get that from more, or another dtype, takes a
    # copy.
    is_copied = len(stack) > 1 or wholes[0].dtype != dtype
    if not (is_copied and is_expanded(wholes[0])):
        return of_part(*wholes)
    results = None
    for index in _blocks(stack, max(MOST_COPIED // wholes[0].shape[-1] ** 2, 1)):
        if (found := of_part(*(each[index] for each in wholes))) is None:
            return None
        results = results or [np.empty(stack + each.shape[len(stack) :], each.dtype) for each in found]
        for result, each in zip(results, found, strict=True):
            result[index] = each
            _native.store(result)
    return results


def _blocks(shape: tuple[int, ...], most: int) -> list[tuple[slice, ...]]:
    """They cover the shape, and each has at most so many elements."""
    if math.prod(shape) <= most:
        return [()]
    step = max(most // math.prod(shape[1:]), 1)
    return [
        (slice(i, i + step), *rest) for i in range(0, shape[0], step) for rest in _blocks(shape[1:], most)
    ]


def _factorised(name: str, kind: Factorisation, *operands: Any) -> Any:
    results = _computed(name, kind, lambda factors: (factors,), *operands)
    return results and results[0]


def _finished(result: Any, *given: Any) -> Any:
    if result is None:
        raise Declined
    return result.astype(_result_dtype(*given), "C", copy=False)


def _solutions(a: Any, sides: Any) -> Any:
    """Right sides that share a matrix become its columns, so that it is factorised once."""
    stack = numpy.broadcast_shapes(a.shape[:-2], sides.shape[:-2])
    rank, whole = len(stack), np.broadcast_to(a, stack + a.shape[-2:]) if a.shape[:-2] != stack else a
    shared = [axis for axis, extent in enumerate(stack) if extent > 1 and whole.strides[axis] == 0]
    if not shared or a.shape[-1] <= _WIDEST_REPEATED:
        return _factorised("solve", Factorisation.SOLVE, a, sides)
    require(_is_in_c_order(a) and _is_in_c_order(sides))
    order = [*(axis for axis in range(rank + 1) if axis not in shared), *shared, rank + 1]
    columns = np.broadcast_to(sides, stack + sides.shape[-2:]).transpose(order)
    matrices = whole[tuple(0 if axis in shared else slice(None) for axis in range(rank))]
    joined = columns.reshape(*matrices.shape[:-1], -1)
    if (solutions := _factorised("solve", Factorisation.SOLVE, matrices, joined)) is None:
        dtype = numpy.promote_types(_result_dtype(a, sides), "float64")
        solutions = np.asarray(_NUMPYS["solve"](*(numpy.asarray(each, dtype) for each in (matrices, joined))))
    return solutions.reshape(columns.shape).transpose(sorted(range(rank + 2), key=order.__getitem__)).copy()


@composes("linalg.solve", pays_from=_PAYS_FROM, bits_differ_from_numpy=True)
def _solve(a: Any, b: Any) -> Any:
    a, b = _square(a), ours(b)
    sides = b[:, None] if b.ndim == 1 else b
    require(sides.shape[-2] == a.shape[-1] and sides.size > 0, b)
    solutions = _solutions(a, sides)
    return _finished(solutions[..., 0] if solutions is not None and b.ndim == 1 else solutions, a, b)


@composes("linalg.inv", pays_from=_PAYS_FROM, bits_differ_from_numpy=True)
def _inv(a: Any) -> Any:
    return _finished(_factorised("inv", Factorisation.SOLVE, a := _square(a)), a)


@composes("linalg.cholesky", pays_from=_PAYS_FROM, bits_differ_from_numpy=True)
def _cholesky(a: Any, /, *, upper: Any = False) -> Any:
    root = _factorised(
        "cholesky" + " of the transpose" * bool(upper),
        Factorisation.CHOLESKY,
        _square(a).mT if upper else _square(a),
    )
    return _finished(root.mT if upper and root is not None else root, ours(a))


def _sign_and_logarithm(pivots: Any) -> tuple[Any, Any]:
    """None of them is 0."""
    with numpy.errstate(all="ignore"):
        sizes = abs(pivots)
        signs = pivots / sizes if pivots.dtype.kind == "c" else np.where(pivots < 0, -1.0, 1.0)
        return signs.prod(-1), np.log(sizes).sum(-1)


def _determinant(pivots: Any) -> tuple[Any]:
    sign, logarithm = _sign_and_logarithm(pivots)
    return (sign * np.exp(logarithm),)


def _scalar_if_single(values: Any, dtype: Any) -> Any:
    values = values.astype(dtype, copy=False)
    return values if values.ndim else values[()]


@composes("linalg.slogdet", pays_from=_PAYS_FROM, bits_differ_from_numpy=True)
def _slogdet(a: Any) -> Any:
    if (parts := _computed("slogdet", Factorisation.PIVOTS, _sign_and_logarithm, a := _square(a))) is None:
        raise Declined
    dtype = _result_dtype(a)
    return _slogdet_result()(
        _scalar_if_single(parts[0], dtype), _scalar_if_single(parts[1], numpy.finfo(dtype).dtype)
    )


@functools.cache
def _slogdet_result() -> Any:
    return type(numpy.linalg.slogdet([[1.0]]))


@composes("linalg.det", pays_from=_PAYS_FROM, bits_differ_from_numpy=True)
def _det(a: Any) -> Any:
    if (parts := _computed("det", Factorisation.PIVOTS, _determinant, a := _square(a))) is None:
        raise Declined
    return _scalar_if_single(parts[0], _result_dtype(a))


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

    @composes(
        f"linalg.{name}",
        pays_from=1 / 2,
        devices=Devices.HOST,
        bits_differ_from_numpy=True,
        force_deferred=False,
    )
    def spread(a: Any, /, *arguments: Any, **options: Any) -> Any:
        """A stack is shared among threads, which each run NumPy's own code."""
        require(ours(a).ndim > 2 and _native.is_on_cpu((a,)), a)
        a = ours(a)
        threads = min(_native.thread_count(), _native.MOST_BLAS_CALLERS, len(a), a.size // _LEAST_PART)
        if (
            threads < 2
            or max(a.shape[-2:]) > _WIDEST_SPREAD
            or not _is_in_c_order(a)
            or "raw" in (*arguments, *options.values())
        ):
            raise Declined
        return on_host(threads, a, *arguments, **options)


for _name in ("eig", "eigh", "eigvals", "eigvalsh", "qr", "svd", "svdvals"):
    _register_spread(_name)
