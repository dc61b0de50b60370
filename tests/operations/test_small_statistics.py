"""Quantiles, and reductions that skip NaNs, on arrays that are too small for their composed functions."""

import warnings

import numpy
import pytest

import omnum
from support.agreement import listed
from support.compare import assert_same, outcome

QUANTILES = listed("""
    median(x); nanmedian(x, 0); median(x, axis=-1); nanmedian(x, axis=1); median(x, keepdims=True); median(x, 5)
    percentile(x, 90); percentile(x, 0); percentile(x, 100); percentile(x, [5, 33.3, 95]); percentile(x, q=12.5, axis=0)
    nanpercentile(x, 90); nanpercentile(x, (1, 50), 0); nanpercentile(x, 70, -1); percentile(x, 101); percentile(x, [])
    quantile(x, 0.3); quantile(x, 1); quantile(x, [0.0, 1.0]); nanquantile(x, np.float64(0.77), axis=1); quantile(x)
    percentile(x, 50, method='lower'); percentile(x, True); quantile(x, np.nan); percentile(x, [[1], [2]])
""")  # noqa: E501
SKIPPING = listed("""
    nansum(x); nanprod(x); nanmean(x); nanmean(x, axis=-1, keepdims=True); nanvar(x, ddof=1); nanstd(x, -1); nanmin(x)
    nanmax(x, 0); nanargmin(x); nanargmax(x, axis=-1); nanstd(x, ddof=99); nanmax(x, ddof=1); nanmean(x, 7)
""")  # noqa: E501


def inputs():
    rng = numpy.random.default_rng(0)
    for shape in (), (1,), (2,), (7,), (50,), (0,), (5, 6), (1, 4), (3, 2, 5):
        for special in None, numpy.nan, numpy.inf, 1.7e308:
            x = rng.normal(size=shape).round(2) + numpy.zeros(shape) + 0.001
            yield x if special is None else numpy.where(rng.random(shape) < 0.4, special, x)
    yield from (rng.random((6, 5)).T[::-1], rng.random(9, "float32"), rng.integers(0, 9, 8))


def seen(np, call, x):
    with warnings.catch_warnings(record=True) as given:
        warnings.simplefilter("default")
        result = outcome(eval, f"np.{call}", {"np": np, "x": x})
    return result, {each.category for each in given}


@pytest.mark.parametrize("call", QUANTILES + SKIPPING)
@pytest.mark.parametrize("wrap", [omnum.array, numpy.array])
def test_they_have_numpys_bits_errors_and_warnings(call, wrap):
    for x in inputs():
        (want, expected), (got, warned) = seen(numpy, call, x), seen(omnum, call, given := wrap(x))
        assert_same(got, want)
        assert warned == expected
        assert numpy.array_equal(given, x, equal_nan=True)


@pytest.mark.parametrize("call", ["median(x)", "median(x, 0)", "nanmedian(x)", "nanmedian(x, axis=1)"])
@pytest.mark.parametrize("shape", [(3, 5), (4, 6)])
def test_the_median_of_negative_zeros_is_positive(call, shape):
    got, _ = seen(omnum, call, omnum.full(shape, -0.0))
    assert not numpy.signbit(got).any()
