"""Products that are a matrix product or one sum, under other names."""

from typing import Any

from omnum import _native
from omnum._composed.registry import (
    Declined,
    Devices,
    composes,
    np,
    ours,
    require,
)

# On longer rows, the call of the BLAS that NumPy makes for each is as quick.
_LONGEST_SHORT_ROW = 32


def _numbers(*values: Any) -> list[Any]:
    arrays = [ours(each, "iufc") for each in values]
    require(all(each.ndim > 0 and each.size > 0 and each.dtype != "float16" for each in arrays))
    return arrays


@composes("vecdot", bits_differ_from_numpy=True)
def _vecdot(x1: Any, x2: Any, /, *, axis: Any = -1) -> Any:
    a, b = (np.moveaxis(each, axis, -1) for each in _numbers(x1, x2))
    require(a.shape[-1] == b.shape[-1])
    if a.shape[-1] > _LONGEST_SHORT_ROW and _native.is_on_cpu((a, b)):
        raise Declined
    terms = a.conj() * b
    return terms.sum(-1, terms.dtype)


@composes("matvec", devices=Devices.GPUS, bits_differ_from_numpy=True)
def _matvec(x1: Any, x2: Any, /) -> Any:
    a, b = _numbers(x1, x2)
    require(a.ndim > 1)
    return (a @ b[..., None])[..., 0]


@composes("vecmat", devices=Devices.GPUS, bits_differ_from_numpy=True)
def _vecmat(x1: Any, x2: Any, /) -> Any:
    a, b = _numbers(x1, x2)
    require(b.ndim > 1)
    return (a.conj()[..., None, :] @ b)[..., 0, :]


@composes("vdot", devices=Devices.GPUS, bits_differ_from_numpy=True)
def _vdot(a: Any, b: Any, /) -> Any:
    a, b = _numbers(a, b)
    return a.reshape(-1).conj() @ b.reshape(-1)


@composes("inner", devices=Devices.GPUS, bits_differ_from_numpy=True)
def _inner(a: Any, b: Any, /) -> Any:
    a, b = _numbers(a, b)
    if b.ndim == 1:
        return np.dot(a, b)
    return (a.reshape(-1, a.shape[-1]) @ b.reshape(-1, b.shape[-1]).T).reshape(a.shape[:-1] + b.shape[:-1])


@composes("trace", "ndarray.trace", devices=Devices.GPUS, bits_differ_from_numpy=True)
def _trace(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1, dtype: Any = None) -> Any:
    return ours(a).diagonal(offset, axis1, axis2).sum(-1, dtype)
