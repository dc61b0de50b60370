"""A matrix of compressed rows times a dense vector or matrix, on all cores and with SciPy's bits."""

import sys
from typing import Any

import numpy

from omnum import _native
from omnum._composed.registry import Declined, Devices, np, ours
from omnum._scipy import rows

_MODULE = "scipy.sparse"


def _multiply(matrix: Any, dense: Any) -> Any:
    dense = ours(dense)
    dtype = numpy.promote_types(matrix.dtype, dense.dtype)
    if matrix.ndim != 2 or dtype.char not in "fd" or matrix.dtype != dtype:
        raise Declined
    factor = np.ascontiguousarray(dense, dtype).reshape(matrix.shape[1], -1)
    product = _native.sparse_product(*map(ours, (matrix.indptr, matrix.indices, matrix.data)), factor)
    return product.reshape(matrix.shape[0], *dense.shape[1:])


def _products(matrix: Any, dense: Any) -> float:
    return float(matrix.data.size * (dense.size // len(dense)))


def attach() -> None:
    sparse = sys.modules[_MODULE]
    for kind in (sparse.csr_array, sparse.csr_matrix):
        for name in ("_matmul_vector", "_matmul_multivector"):
            rows.add_row(
                _MODULE, name, _multiply, _products, 4, Devices.HOST, growth=_native.Growth.SQUARE, owner=kind
            )
