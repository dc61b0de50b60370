"""Factorisations of large matrices on a GPU, by halves. Nearly all of their work is then in matrix products.

Each function takes stacks with one leading axis, in float64 or complex128.
"""

from typing import Any

import numpy

from omnum import _native
from omnum._composed.registry import np
from omnum._native import Factorisation

# The routine takes up to so many columns at once.
WIDEST = 1024
# As in `least_margin` of src/ir/factorisation.h.
_LEAST_SHARE, _LEAST_PIVOT = 2.0**-48, 2.0**-960


def launches(size: int) -> float:
    """A matrix of that side keeps a GPU for as long as so many launches: each pivot takes about one."""
    return size if size <= WIDEST else 3 * size


def _half(size: int) -> int:
    return -(-size // (2 * WIDEST)) * WIDEST


def _rows(matrices: Any, order: Any) -> Any:
    # The clip changes nothing, but shows that no index has to be checked on the host.
    return matrices[np.arange(len(matrices))[:, None], np.clip(order, 0, matrices.shape[1] - 1)]


def _joined(top_left: Any, top_right: Any, bottom_left: Any, bottom_right: Any) -> Any:
    rows = (top_left, top_right), (bottom_left, bottom_right)
    return np.concatenate([np.concatenate(row, 2) for row in rows], 1)


def _substituted(matrices: Any, sides: Any, is_lower: bool, is_unit: bool = False) -> Any:
    """Solves with one triangle of the matrices."""
    size = matrices.shape[1]
    if size <= WIDEST:
        offsets = np.arange(size) - np.arange(size)[:, None]
        triangle = np.where(offsets <= 0 if is_lower else offsets >= 0, matrices, 0)
        triangle = np.where(offsets == 0, 1, triangle) if is_unit else triangle
        # The routine would swap a lower triangle's rows, and lose accuracy. Reversed, it is an upper one.
        way = slice(None, None, -1 if is_lower else 1)
        return _native.factorise(Factorisation.SOLVE, triangle[:, way, way], sides[:, way])[0][:, way]
    first, second = (slice(_half(size)), slice(_half(size), None))[:: 1 if is_lower else -1]
    known = _substituted(matrices[:, first, first], sides[:, first], is_lower, is_unit)
    rest = sides[:, second] - matrices[:, second, first] @ known
    others = _substituted(matrices[:, second, second], rest, is_lower, is_unit)
    return np.concatenate([known, others] if is_lower else [others, known], 1)


def _lu(matrices: Any) -> tuple[Any, Any, Any]:
    """L and U in one matrix, where each row came from, and the sign of that permutation."""
    if matrices.shape[2] <= WIDEST:
        factors, order, sign = _native.factorise(Factorisation.LU, matrices)
        return factors, order.real.astype("int64"), sign
    half = _half(matrices.shape[2])
    left, order, sign = _lu(matrices[:, :, :half])
    right = _rows(matrices[:, :, half:], order)
    upper = _substituted(left[:, :half], right[:, :half], True, True)
    rest, later, later_sign = _lu(right[:, half:] - left[:, half:] @ upper)
    factors = _joined(left[:, :half], upper, _rows(left[:, half:], later), rest)
    return factors, np.concatenate([order[:, :half], _rows(order[:, half:], later)], 1), sign * later_sign


def _diagonals(matrices: Any) -> Any:
    return matrices.diagonal(0, 1, 2)


def _is_doubtful(pivots: Any, scales: Any, least_margin: float) -> Any:
    return ~(pivots > scales * least_margin + _LEAST_PIVOT).all(1)


def _is_lu_doubtful(factors: Any, matrices: Any) -> Any:
    return _is_doubtful(
        abs(_diagonals(factors)), abs(matrices).mean(1), _LEAST_SHARE * (matrices.shape[1] ** 2 + 256)
    )


def _solve(matrices: Any, sides: Any) -> list[Any]:
    factors, order, _ = _lu(matrices)
    if sides is None:
        permuted = (order[:, :, None] == np.arange(order.shape[1])).astype(matrices.dtype)
    else:
        permuted = _rows(sides, order)
    solutions = _substituted(factors, _substituted(factors, permuted, True, True), False)
    return [solutions, _is_lu_doubtful(factors, matrices)]


def _pivots(matrices: Any) -> list[Any]:
    factors, _, sign = _lu(matrices)
    pivots = _diagonals(factors)
    return [
        np.concatenate([pivots[:, :1] * sign[:, None], pivots[:, 1:]], 1),
        _is_lu_doubtful(factors, matrices),
    ]


def _root(matrices: Any) -> Any:
    if matrices.shape[1] <= WIDEST:
        return _native.factorise(Factorisation.CHOLESKY, matrices)[0]
    half = _half(matrices.shape[1])
    corner = _root(matrices[:, :half, :half])
    beside = _substituted(corner, matrices[:, half:, :half].mT.conj(), True)
    below = beside.mT.conj()
    return _joined(corner, np.zeros_like(beside), below, _root(matrices[:, half:, half:] - below @ beside))


def _cholesky(matrices: Any) -> list[Any]:
    root = _root(matrices)
    return [
        root,
        _is_doubtful(
            _diagonals(root).real ** 2, abs(_diagonals(matrices).real), _LEAST_SHARE * (root.shape[1] + 32)
        ),
    ]


def factorise(kind: Factorisation, matrices: Any, sides: Any = None) -> list[Any]:
    """As the routine does."""
    with numpy.errstate(all="ignore"):
        if kind == Factorisation.SOLVE:
            return _solve(matrices, sides)
        return _pivots(matrices) if kind == Factorisation.PIVOTS else _cholesky(matrices)
