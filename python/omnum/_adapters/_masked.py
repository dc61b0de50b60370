"""Arithmetic on large masked arrays, with the data and the mask in one pass.

The results are real `MaskedArray`s with NumPy's own bits, also under the mask, so this serves any caller.
NumPy's reductions are built on `filled` and `count`, and gain through those.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy

from omnum import _native
from omnum._composed.registry import Declined, np
from omnum._control import use

# As for a composed function.
_PAYS_FROM = 1
_NUMBERS = (bool, int, float, numpy.bool, numpy.integer, numpy.floating)

_core: Any = sys.modules["numpy.ma.core"]
_nomask, _MaskedArray = _core.nomask, _core.MaskedArray


def _parts(operand: Any) -> tuple[Any, Any]:
    """Its data and its mask. A subclass may have rules of its own."""
    if type(operand) is _MaskedArray:
        if operand._baseclass is not numpy.ndarray:
            raise Declined
    elif not isinstance(operand, _NUMBERS) and operand.__class__ is not numpy.ndarray:
        raise Declined
    data = _core.getdata(operand) if type(operand) is not _native.Array else operand
    if data.dtype.kind not in "biuf" or type(data := np.asarray(data)) is not _native.Array:
        raise Declined
    mask = _core.getmask(operand)
    return data, mask if mask is _nomask else np.asarray(mask)


def _ours(ufunc: Any) -> Any:
    if ufunc not in _native.wrappers:
        raise Declined
    return _native.wrappers[ufunc]


def _replaced(result: Any, mask: Any, values: Any) -> Any:
    """What `copyto(result, values, where=mask)` leaves, which keeps the result's memory order."""
    replaced = np.where(mask, np.asarray(values).astype(result.dtype, copy=False), result)
    if replaced.strides != result.strides:
        raise Declined
    return replaced


def _finished(compute: Callable[..., tuple[Any, ...]], *arguments: Any) -> list[Any]:
    """The arrays that it gives, as ndarrays. They are wanted on the host, and with NumPy's bits."""
    with use("cpu"):
        results = _native.call_borrowing(compute, *arguments)
        return [each if each is _nomask else numpy.asarray(each) for each in results]


def _wrapped(data: Any, mask: Any, *operands: Any) -> Any:
    result = data.view(_MaskedArray)
    result._mask = mask
    for operand in [each for each in operands if type(each) is _MaskedArray][:1]:
        result._update_from(operand)
    return result


def _unary(operation: Any, a: Any) -> Any:
    def compute() -> tuple[Any, ...]:
        data, mask = _parts(a)
        with numpy.errstate(divide="ignore", invalid="ignore"):
            result = _ours(operation.f)(data)
        if operation.domain is not None:
            mask = ~np.isfinite(result) | operation.domain(data) | mask
        if mask is not _nomask and not numpy.can_cast(data.dtype, result.dtype, "same_kind"):
            raise Declined
        result = result if mask is _nomask else _replaced(result, mask, data)
        return result, _nomask if operation.domain is None else mask

    data, mask = _finished(compute)
    return _wrapped(data, _core.getmask(a) if operation.domain is None else mask, a)


def _binary(operation: Any, a: Any, b: Any) -> Any:
    def compute() -> tuple[Any, ...]:
        (left, left_mask), (right, right_mask) = _parts(a), _parts(b)
        with numpy.errstate(divide="ignore", invalid="ignore"):
            result = _ours(operation.f)(left, right)
        if left_mask is _nomask and right_mask is _nomask:
            return result, _nomask
        mask = np.logical_or(
            np.zeros(left.shape, bool) if left_mask is _nomask else left_mask,
            np.zeros(right.shape, bool) if right_mask is _nomask else right_mask,
        )
        return _replaced(result, mask, left), mask

    return _wrapped(*_finished(compute), a, b)


def _quotient(operation: Any, a: Any, b: Any) -> Any:
    def compute() -> tuple[Any, ...]:
        (left, left_mask), (right, right_mask) = _parts(a), _parts(b)
        with numpy.errstate(divide="ignore", invalid="ignore"):
            result = _ours(operation.f)(left, right)
        finite = np.isfinite(result)
        with numpy.errstate(all="ignore"):
            is_outside = abs(left) * numpy.finfo(float).tiny >= abs(right)
        mask = ~finite | left_mask | right_mask | is_outside
        if mask.strides != finite.strides:
            raise Declined
        result, restored = _replaced(result, mask, 0), mask * left
        return result + restored if numpy.can_cast(restored.dtype, result.dtype) else result, mask

    if type(_core.ufunc_domain.get(operation.f)) is not _core._DomainSafeDivide:
        raise Declined
    return _wrapped(*_finished(compute), a, b)


def _power(a: Any, b: Any) -> Any:
    def compute() -> tuple[Any, ...]:
        base, exponent = _parts(a)[0], _parts(b)[0]
        with numpy.errstate(divide="ignore", invalid="ignore"):
            result = np.where(mask, base, np.power(base, exponent))
        invalid = ~np.isfinite(result)
        return result, invalid, mask if mask is _nomask else np.logical_or(mask, invalid)

    for operand in a, b:
        _parts(operand)
    mask = _core.mask_or(_core.getmask(a), _core.getmask(b))
    data, invalid, either = _finished(compute)
    result = data.view(_MaskedArray)
    result._update_from(a)
    if mask is not _nomask:
        result._mask = either
    if invalid.any():
        result._mask = invalid if result._mask is _nomask else result._mask
        result._data[invalid] = result.fill_value
    return result


def _filled(a: Any, fill_value: Any = None) -> Any:
    def compute() -> tuple[Any, ...]:
        data, mask = _parts(a)
        return (_replaced(data.copy("K"), mask, fill),)

    if type(a) is not _MaskedArray or a.dtype.kind not in "biuf" or not a._mask.any():
        raise Declined
    fill = a.fill_value if fill_value is None else _core._check_fill_value(fill_value, a.dtype)
    if numpy.ndim(fill) > 0 or numpy.asarray(fill).dtype != a.dtype:
        raise Declined
    return _finished(compute)[0]


def _count(a: Any, axis: Any = None, **options: Any) -> Any:
    def compute() -> tuple[Any, ...]:
        return ((~_parts(a)[1]).sum(axis, numpy.intp, **options),)

    if _core.getmask(a) is _nomask or options.keys() - {"keepdims"} or not isinstance(axis, int | None):
        raise Declined
    options = {name: value for name, value in options.items() if value is not numpy._NoValue}
    (counts,) = _finished(compute)
    return counts if counts.ndim else counts[()]


def _apply_ufunc(ufunc: Any, *operands: Any) -> Any:
    """It is applied to all the data, and a result outside its domain is replaced and masked."""

    def compute() -> tuple[Any, ...]:
        data, masks = zip(*map(_parts, operands), strict=True)
        # Here a Python number is weak, as it is not in the operators.
        result = _ours(ufunc)(
            *(a if isinstance(a, _NUMBERS) else b for a, b in zip(operands, data, strict=True))
        )
        if not isinstance(fill, int | float):
            return (result,)
        with numpy.errstate(all="ignore"):
            outside = functools.reduce(np.logical_or, masks, domain(*data))
        return _replaced(result, outside, fill), outside

    first = next(each for each in operands if type(each) is _MaskedArray)
    domain = _core.ufunc_domain.get(ufunc)
    fill = _core.ufunc_fills.get(ufunc) if domain and len(operands) == 1 else None
    if not _pays(operands) or (domain and first.dtype.kind != "f"):
        return NotImplemented
    try:
        data, *outside = _finished(compute)
    except (Declined, TypeError, ValueError):
        return NotImplemented
    if not (outside and outside[0].any()):
        return first.__array_wrap__(data, (ufunc, operands, 0), False)
    result = _wrapped(data, outside[0], first)
    result._sharedmask = False
    return result


def _pays(arguments: tuple[Any, ...]) -> bool:
    for each in arguments:
        if type(each) is _MaskedArray and _native.repays(each.size, _PAYS_FROM):
            return each.ndim > 0 and each.size > 0 and _native.warns_once()
    return False


def _describe(result: Any) -> list[Any]:
    arrays = numpy.asarray(result), numpy.asarray(_core.getmask(result))
    return [type(result), *((each.dtype, each.shape, each.tobytes()) for each in arrays)]


@functools.cache
def _agrees(ours: Callable[..., Any], numpys: Callable[..., Any], operation: str, operands: int) -> bool:
    """False if this NumPy has other rules."""
    a = _MaskedArray([4, -1, 0, numpy.inf, numpy.nan, 9, -4, 0], [0, 0, 0, 0, 0, 1, 1, 1])
    arguments = ([getattr(_core, operation)] if operation else []) + [a, a[::-1]][:operands]
    with numpy.errstate(all="ignore"):
        return _describe(ours(*arguments)) == _describe(numpys(*arguments))


def _take_over(owner: Any, name: str, ours: Callable[..., Any], operands: int, operation: str = "") -> None:
    """`operation` names an instance of `owner`, for comparing the two."""
    numpys = getattr(owner, name)
    takes_options = owner is _MaskedArray

    @functools.wraps(numpys)
    def run(*arguments: Any, **options: Any) -> Any:
        try:
            is_plain = takes_options or (len(arguments) == bool(operation) + operands and not options)
            if is_plain and _pays(arguments) and _agrees(ours, numpys, operation, operands):
                try:
                    return ours(*arguments, **options)
                except (Declined, TypeError, ValueError):
                    pass  # NumPy has the last word on an error.
            return numpys(*arguments, **options)
        except BaseException as error:
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise

    setattr(owner, name, run)


def attach() -> None:
    _take_over(_core._MaskedUnaryOperation, "__call__", _unary, 1, "sqrt")
    _take_over(_core._MaskedBinaryOperation, "__call__", _binary, 2, "subtract")
    _take_over(_core._DomainedBinaryOperation, "__call__", _quotient, 2, "divide")
    _take_over(_core, "power", _power, 2)
    _take_over(_MaskedArray, "filled", _filled, 1)
    _take_over(_MaskedArray, "count", _count, 1)
    sys.modules["numpy.ma"].power = _core.power  # type: ignore[attr-defined]
    _native.take_masked_ufuncs(_MaskedArray, _apply_ufunc)
