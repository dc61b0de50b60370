"""Matrices of a given pattern: diagonal, triangular and Vandermonde's."""

from typing import Any

import numpy

from omnum._composed.registry import (
    Devices,
    composes,
    integer,
    np,
    ours,
    require,
)
from omnum._native import Array, Growth


def _diagonal_of(matrix: Any, k: int) -> Any:
    """A view that can be written, of a matrix in C order."""
    rows, cols = matrix.shape
    count = max(min(rows + min(k, 0), cols - max(k, 0)), 0)
    return matrix.reshape(-1)[k if k >= 0 else -k * cols :: cols + 1][:count]


def _area(N: Any, M: Any = None, *_: Any, **__: Any) -> int:
    return integer(N) * integer(N if M is None else M)


@composes("eye", size=_area, devices=Devices.GPUS, growth=Growth.SQUARE)
def _eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Any:
    matrix = ours(np.zeros((N, N if M is None else M), dtype))
    _diagonal_of(matrix, integer(k))[...] = 1
    return matrix


@composes("identity", size=lambda n, dtype=None: _area(n), devices=Devices.GPUS, growth=Growth.SQUARE)
def _identity(n: Any, dtype: Any = None) -> Any:
    return _eye(n, dtype=dtype)


@composes("tri", size=_area, pays_from=4, growth=Growth.SQUARE)
def _tri(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Any:
    require(abs(integer(k)) < 2**31, k)
    rows, cols = np.arange(integer(N)), np.arange(integer(N if M is None else M))
    return (rows[:, None] + int(k) >= cols).astype(dtype, copy=False)


@composes("diagflat", size=lambda v, k=0: v.size**2, devices=Devices.GPUS)
def _diagflat(v: Any, k: Any = 0) -> Any:
    values = ours(v).reshape(-1)
    matrix = np.zeros((len(values) + abs(integer(k)),) * 2, values.dtype)
    _diagonal_of(matrix, int(k))[...] = values
    return matrix


@composes("diag", size=lambda v, k=0: v.size ** (3 - v.ndim), pays_from=4)
def _diag(v: Any, k: Any = 0) -> Any:
    require(ours(v).ndim in (1, 2), v)
    return ours(v).diagonal(k) if ours(v).ndim == 2 else _diagflat(v, k)


@composes("fill_diagonal")
def _fill_diagonal(a: Any, val: Any) -> None:
    require(type(a) is Array and a.ndim == 2 and (a.flags.c_contiguous or a.flags.f_contiguous), a)
    diagonal = _diagonal_of(a if a.flags.c_contiguous else a.T, 0)
    require(numpy.isscalar(val) or (ours(val).shape == diagonal.shape and ours(val).dtype == a.dtype), val)
    diagonal[...] = val


@composes("vander", devices=Devices.GPUS)
def _vander(x: Any, N: Any = None, increasing: Any = False) -> Any:
    x = ours(x)
    count = len(x) if N is None else integer(N)
    require(x.ndim == 1 and count > 1, x)
    x = x.astype(numpy.promote_types(x.dtype, int), copy=False)[:, None]
    powers = np.concatenate([np.ones_like(x), np.cumprod(np.broadcast_to(x, (len(x), count - 1)), 1)], 1)
    return powers if increasing else powers[:, ::-1].copy()
