"""`lstsq` and `polyfit` of tall matrices, whose work is then a few matrix products.

The Cholesky factor of `a.T @ a` makes the columns nearly orthonormal. The normal equations of those columns
are well conditioned, so the solution is as accurate as one by Householder's QR. A matrix that is too badly
conditioned for the first step goes to NumPy, so our rounding never decides a rank.
"""

import types
from typing import Any

import numpy

from omnum import _native
from omnum._composed.rebinding import Rebinder, is_numpys
from omnum._composed.registry import Declined, composes, decline, np, ours, require

# Of the matrix, once its columns have one length. Its square times the epsilon must stay small.
_WORST_CONDITION = 1e6
# On the CPU, LAPACK is as quick for a matrix that is not so many times as tall as it is wide.
_LEAST_ASPECT = 4


def _on_host(*arrays: Any) -> list[Any]:
    found = [numpy.array(each) for each in arrays]
    if not all(numpy.isfinite(each).all() for each in found):
        raise Declined
    return found


def _preconditioner(gram: Any) -> tuple[Any, Any]:
    """The upper Cholesky factor, and its inverse."""
    lengths = numpy.sqrt(gram.diagonal().real)
    if lengths.min() < numpy.finfo(float).tiny ** 0.25:
        raise Declined
    scaled = gram / lengths / lengths[:, None]
    eigenvalues = numpy.linalg.eigvalsh(scaled)
    if eigenvalues[0] * _WORST_CONDITION**2 < eigenvalues[-1]:
        raise Declined
    factor = numpy.linalg.cholesky(scaled, upper=True)
    return factor * lengths, numpy.linalg.inv(factor) / lengths[:, None]


@composes("linalg.lstsq", bits_differ_from_numpy=True, force_deferred=False)
def _lstsq(a: Any, b: Any, rcond: Any = None) -> tuple[Any, ...]:
    a, b = ours(a), ours(b)
    require(a.ndim == 2 and b.ndim in (1, 2) and len(a) == len(b) and a.size > 0 and b.size > 0)
    require(
        all(each.dtype != "float16" for each in (a, b))
        and isinstance(rcond, int | float | numpy.floating | None)
    )
    rows, columns = a.shape
    if rows < columns * (_LEAST_ASPECT if _native.is_on_cpu((a,)) else 1):
        raise Declined
    dtype = numpy.result_type(*(each.dtype if each.dtype.kind in "fc" else float for each in (a, b)))
    # As in NumPy, all is computed in double precision.
    a, b = (each.astype(numpy.promote_types(dtype, float), copy=False) for each in (a, b))
    with numpy.errstate(all="ignore"):
        first, inverse = _preconditioner(*_on_host(_adjoint(a) @ a))
        basis = a @ np.array(inverse)
        gram, projections = _on_host(_adjoint(basis) @ basis, _adjoint(basis) @ b)
        singular = numpy.linalg.svdvals(numpy.linalg.cholesky(gram, upper=True) @ first)
        if singular[-1] <= 2 * singular[0] * max(rcond or 0, numpy.finfo(float).eps * rows):
            raise Declined
        x = np.array(inverse @ numpy.linalg.solve(gram, projections))
        residuals = (abs(b - a @ x) ** 2).sum(0, keepdims=b.ndim == 1) if rows > columns else np.zeros(0)
        real = numpy.finfo(dtype).dtype
        return x.astype(dtype), residuals.astype(real), numpy.intc(columns), np.array(singular, real)


def _adjoint(a: Any) -> Any:
    return a.conj().T if a.dtype.kind == "c" else a.T


def _powers(x: Any, count: int) -> Any:
    """NumPy's `vander`, but with each power in one run of memory."""
    powers = [np.ones_like(x)]
    for _ in range(count - 1):
        powers.append(powers[-1] * x)
    return np.stack(powers[::-1]).T


# NumPy gives its own warning of a low rank, with the right line.
_binder = Rebinder(
    is_numpys, {"vander": lambda _: _powers, "warnings": lambda _: types.SimpleNamespace(warn=decline)}
)
_POLYFIT = numpy.polyfit._implementation  # type: ignore[attr-defined]


@composes("polyfit", pays_from=0.5, bits_differ_from_numpy=True, force_deferred=False)
def _polyfit(
    x: Any, y: Any, deg: Any, rcond: Any = None, full: Any = False, w: Any = None, cov: Any = False
) -> Any:
    x, y = ours(x, "iufc"), ours(y, "iufc")
    # `vander` makes float64 of float32.
    require(x.dtype.char not in "efF", x)
    return _binder.rebound(_POLYFIT)(x, y, deg, rcond, full, w if w is None else ours(w, "iuf"), cov)
