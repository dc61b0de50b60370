"""`lstsq` and `polyfit` of tall matrices."""

import numpy
import pytest

import omnum
from support.compare import assert_same

RANDOM = numpy.random.default_rng(0)
ROWS = 20_000


def conditioned(condition, columns=8):
    left, right = (numpy.linalg.qr(RANDOM.normal(size=(n, columns)))[0] for n in (ROWS, columns))
    return (left * numpy.geomspace(1, 1 / condition, columns)) @ right


@pytest.mark.usefixtures("natively")
@pytest.mark.parametrize("dtype", ["float64", "float32", "complex128", "int32"])
@pytest.mark.parametrize("sides", [(), (3,)])
def test_all_four_results_are_numpys(dtype, sides):
    a, b = (RANDOM.normal(0, 9, (ROWS, *shape)).astype(dtype) for shape in ((5,), sides))
    a += (1j * a[::-1]) if dtype == "complex128" else 0
    for got, expected in zip(omnum.linalg.lstsq(omnum.array(a), b), numpy.linalg.lstsq(a, b), strict=True):
        assert (got.__class__, got.dtype, got.shape) == (expected.__class__, expected.dtype, expected.shape)
        numpy.testing.assert_allclose(got, expected, 1e-6 if dtype == "float32" else 1e-10)


@pytest.mark.parametrize("condition", [1e2, 1e4, 3e5])
def test_the_error_grows_with_the_condition_and_not_with_its_square(condition):
    a, x = conditioned(condition), RANDOM.normal(size=8)
    before = omnum.stats()["delegated"]
    error = abs(omnum.linalg.lstsq(omnum.array(a), a @ x)[0] - x).max()
    assert omnum.stats()["delegated"] == before
    assert error < 8 * numpy.finfo(float).eps * condition


@pytest.mark.parametrize(
    ("a", "rcond"),
    [
        (conditioned(1e9), None),
        (conditioned(1e3), 0.01),
        (numpy.ones((ROWS, 3)), None),
        (numpy.zeros((ROWS, 3)), -1),
    ],
)
def test_a_doubtful_rank_is_numpys_to_decide(a, rcond):
    for got, expected in zip(
        omnum.linalg.lstsq(omnum.array(a), a[:, 0], rcond), numpy.linalg.lstsq(a, a[:, 0], rcond), strict=True
    ):
        assert_same(got, expected)


@pytest.mark.usefixtures("natively")
def test_a_fit_with_weights_and_its_covariance():
    x, y, weights = RANDOM.random((3, ROWS))
    got = omnum.polyfit(omnum.array(x), omnum.array(y + x * x), 4, w=weights, cov=True)
    for mine, theirs in zip(got, numpy.polyfit(x, y + x * x, 4, w=weights, cov=True), strict=True):
        numpy.testing.assert_allclose(mine, theirs, 1e-8)


def test_a_poor_fit_warns_of_the_callers_line():
    with pytest.warns(numpy.exceptions.RankWarning) as warned:
        omnum.polyfit(omnum.ones(ROWS), omnum.ones(ROWS), 2)
    assert [each.filename for each in warned] == [__file__]
