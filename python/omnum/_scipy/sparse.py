"""A matrix of compressed rows or columns times a dense vector or matrix, on all cores."""

import sys
from typing import Any

import numpy

from omnum import _native
from omnum._composed.registry import Declined, Devices, np, ours
from omnum._scipy import rows

_MODULE = "scipy.sparse"
# A part of the columns has a result of its own, which takes so many entries for each of its rows to repay.
_ENTRIES_PER_ROW = 6
_MOST_PARTS = 16


def _parts(matrix: Any) -> int:
    """It does not depend on the count of threads, which may change no bit."""
    most = min(matrix.data.size // (_ENTRIES_PER_ROW * max(matrix.shape[0], 1)), _MOST_PARTS)
    return 0 if matrix.format == "csr" else 1 << max(most.bit_length() - 1, 0)


def _multiply(matrix: Any, dense: Any) -> Any:
    dense = ours(dense)
    dtype = numpy.promote_types(matrix.dtype, dense.dtype)
    if matrix.ndim != 2 or dtype.char not in "fd" or matrix.dtype != dtype:
        raise Declined
    factor = np.ascontiguousarray(dense, dtype).reshape(matrix.shape[1], -1)
    starts, places, values = map(ours, (matrix.indptr, matrix.indices, matrix.data))
    product = _native.sparse_product(starts, places, values, factor, matrix.shape[0], _parts(matrix))
    return product.reshape(matrix.shape[0], *dense.shape[1:])


def _products(matrix: Any, dense: Any) -> float:
    """Or 0 where only one thread would work, since SciPy is then as quick. By rows, the bits are SciPy's."""
    parts = _parts(matrix)
    is_serial = parts == 1 or (parts == 0 and _native.thread_count() == 1)
    return 0.0 if is_serial else float(matrix.data.size * (dense.size // len(dense)))


def attach() -> None:
    sparse = sys.modules[_MODULE]
    for kind in (sparse.csc_array, sparse.csc_matrix, sparse.csr_array, sparse.csr_matrix):
        for name in ("_matmul_vector", "_matmul_multivector"):
            rows.add_row(
                _MODULE, name, _multiply, _products, 8, Devices.HOST, growth=_native.Growth.SQUARE, owner=kind
            )
