"""Large masked arrays, beside NumPy's own code for them."""

import itertools
import warnings

import numpy
import pytest

import omnum
from support.compare import assert_same
from support.engine import IS_WINDOWS, counting, settings

EXPRESSIONS = """
    a + b; b - a; a * b; a / b; b / a; a // b; a % b; a ** b; a ** 2; b ** a; np.ma.hypot(a, b); np.ma.sqrt(a)
    np.ma.less(a, b); np.ma.absolute(a); np.sqrt(a); np.maximum(a, b); np.divide(b, a); a.filled()
    a.filled(3)
    a.sum(0); a.max(); a.count(); a.count(1, keepdims=True); a.mean(1); a.var(0); a.cumsum(1); a + b[:2, :2]
""".replace("\n", ";").split(";")
VALUES = [0, 1, -1, 2, 0.5, 4, 9, -3, numpy.inf, numpy.nan, 1e300]


def operands(dtype):
    rng = numpy.random.default_rng(0)

    def masked(shape, share):
        with numpy.errstate(all="ignore"):
            data = rng.choice(VALUES if dtype[0] == "f" else VALUES[:7], shape).astype(dtype)
        mask = rng.random(shape) < share if share else numpy.ma.nomask
        return numpy.ma.array(data, mask=mask, fill_value=7)

    firsts = [masked((5, 7), 0.3), masked((5, 7), 0), masked((7, 5), 0.3).T, masked((5, 7), 1)]
    seconds = [masked((5, 7), 0.3), masked(7, 0.3), masked((5, 7), 0), masked((5, 1), 0).data, 2, 0.5]
    return itertools.product(firsts, seconds)


def outcome(expression, np, a, b):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            result = eval(expression.strip())
        except Exception as error:
            return type(error)
    if result is numpy.ma.masked or not isinstance(result, numpy.ma.MaskedArray):
        return type(result), None if result is numpy.ma.masked else result
    # Windows' NumPy has no vectorised power to lend, and the last bit of SLEEF's may differ.
    is_rounded = IS_WINDOWS and "**" in expression and result.dtype == "float64"
    with numpy.errstate(all="ignore"):
        data = result.data.astype("float32") if is_rounded else result.data
    return type(result), data, result._mask, result.fill_value, result._sharedmask


@pytest.mark.parametrize("dtype", ["float64", "float32", "int32", "bool"])
@pytest.mark.parametrize("expression", [each for each in EXPRESSIONS if each.strip()])
def test_data_masks_and_fill_values_are_numpys(expression, dtype):
    for a, b in operands(dtype):
        expected = outcome(expression, numpy, a, b)
        with settings(min_size=0):
            assert_same(outcome(expression, omnum, a, b), expected)


@pytest.mark.parametrize("expression", ["a + a[::-1]", "a / 3", "np.ma.log(a)", "np.sqrt(a)", "a.sum(0)"])
def test_data_and_mask_take_one_pass(expression):
    names = {"np": omnum, "a": numpy.ma.masked_less(numpy.random.default_rng(0).random((400, 400)), 0.1)}
    eval(expression, names)
    with counting() as change:
        assert type(eval(expression, names)) is numpy.ma.MaskedArray
    assert change["kernels"] == 1


def test_a_subclass_keeps_its_own_rules():
    class Own(numpy.ma.MaskedArray):
        pass

    plain = numpy.ma.masked_less(numpy.arange(200_000.0), 5)
    with counting() as change:
        assert type(plain + plain.view(Own)) is Own
    assert change["kernels"] == 0
