"""Comparing our results with NumPy's."""

import numpy


def mismatches(got, want, zero_signs=True):
    """Where they differ. All NaNs are equal."""
    if want.dtype.kind == "c":
        return mismatches(got.real, want.real, zero_signs) | mismatches(got.imag, want.imag, zero_signs)
    if want.dtype.kind != "f":
        return got != want
    equal = (got == want) & ((numpy.signbit(got) == numpy.signbit(want)) | (not zero_signs))
    return ~(equal | (numpy.isnan(got) & numpy.isnan(want)))


def meaningful_strides(array):
    return [
        stride for stride, extent in zip(array.strides, array.shape, strict=True) if extent > 1 and array.size
    ]


def class_of(value):
    """On Windows NumPy has two classes for each 32-bit integer, of which omnum gives only one."""
    return {numpy.intc: numpy.int32, numpy.uintc: numpy.uint32}.get(value.__class__, value.__class__)


def assert_same(got, want, zero_signs=True):
    """The same kind of object, with the same dtype, shape, memory order and values."""
    if isinstance(want, tuple | list):
        assert type(got) is type(want)
        for one, other in zip(got, want, strict=True):
            assert_same(one, other, zero_signs)
        return
    assert class_of(got) is class_of(want)
    if not isinstance(want, numpy.ndarray | numpy.generic):
        assert got == want or (got != got and want != want)
        return
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    assert meaningful_strides(got) == meaningful_strides(want)
    got, want = numpy.asarray(got), numpy.asarray(want)
    wrong = numpy.flatnonzero(mismatches(got, want, zero_signs))
    assert not wrong.size, (
        f"{wrong.size} differ; at {wrong[0]}, {got.flat[wrong[0]]!r} for {want.flat[wrong[0]]!r}"
    )


def ulps(got, exact):
    """The error of real results in units of their last place. `exact` has a wider dtype."""
    with numpy.errstate(all="ignore"):
        info = numpy.finfo(got.dtype)
        exponent = numpy.maximum(numpy.frexp(exact)[1] - 1, info.minexp)
        unit = numpy.ldexp(exact.dtype.type(1), numpy.where(exact == 0, info.minexp, exponent) - info.nmant)
        error = abs(got.astype(exact.dtype) - exact) / unit
        agree = ~mismatches(got, exact.astype(got.dtype), zero_signs=False)
    return numpy.where(agree, 0, numpy.nan_to_num(error, nan=numpy.inf, posinf=numpy.inf))


def outcome(function, *args, **options):
    """The result, or the type of the error."""
    try:
        return function(*args, **options)
    except Exception as error:
        return type(error)
