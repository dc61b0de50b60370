"""`numpy.polynomial` and `poly1d` on omnum's arrays, against NumPy."""

import fractions
import pickle

import numpy
import pytest

import omnum
from support.agreement import listed
from support.compare import assert_same, outcome
from support.engine import counting, settings

FAMILIES = {
    "polynomial": ("poly", "Polynomial"),
    "chebyshev": ("cheb", "Chebyshev"),
    "legendre": ("leg", "Legendre"),
    "laguerre": ("lag", "Laguerre"),
    "hermite": ("herm", "Hermite"),
    "hermite_e": ("herme", "HermiteE"),
}
# `f(name)` is a function of the family, and `Series` its class. `c` has coefficients.
EXACT = """
    f('val')(x, c[0, 0]); f('val')(x, [2]); f('val')(x.reshape(-1, 4), [1, 2]); f('val')(x, c[0])
    f('val2d')(x, y, c[0]); f('val3d')(x, y, x, c); f('grid2d')(x, y[:3], c[0]); f('grid3d')(x, y[:2], y[:3], c)
    f('vander')(x, 0); f('vander')(x, 4); f('vander2d')(x, y, [1, 2]); f('vander3d')(x, y, x, [1, 1, 1])
    Series(c[0, 0])(x); Series([1, 2, 3], [0, 4], [-1, 2])(x); np.poly1d(c[0, 0])(x); np.poly1d([1, 2], r=True)(x)
"""  # noqa: E501
ROUNDED = """
    f('val')(x + 1j, c[0, 0])
    f('fit')(x, y, 3); f('fit')(x, y, [0, 2], w=y * y); f('fit')(x, np.stack([y, x], 1), 2); Series.fit(x, y, 3).coef
    Series.fit(x, y, deg=2, domain=[], window=[-1, 1]).coef; Series.fit(x, y, 1).domain; Series.fit(x, y, 1, full=True)[1][0]
"""  # noqa: E501
ERRORS = "f('val2d')(x, y[1:], c[0]); f('vander')(x, -1); f('fit')(x, y[1:], 2); Series.fit(x, y, 1.5); Series([1])(x, y)"  # noqa: E501


def results(program, family, dtype="float64"):
    prefix, series = FAMILIES[family]
    for np in numpy, omnum:
        rng = numpy.random.default_rng(0)
        x, y = (np.array(rng.uniform(-2, 2, 40_000).astype(dtype)) for _ in range(2))
        module = getattr(np.polynomial, family)
        names = {"np": np, "x": x, "y": y, "c": rng.random((3, 3, 4)), "Series": getattr(module, series)}
        yield outcome(
            eval, program, names | {"f": lambda name, module=module: getattr(module, prefix + name)}
        )


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("dtype", ["float64", "float32", "int16"])
def test_values_have_numpys_bits(family, dtype):
    for program in listed(EXACT):
        with settings(fallback="raise"), counting() as change:
            expected, got = results(program, family, dtype)
            assert type(got) is omnum.Array, program
            assert_same(got, expected)
        assert change["kernels"], program


@pytest.mark.parametrize("family", FAMILIES)
def test_fits_and_complex_values_are_close_to_numpys(family):
    for program in listed(ROUNDED):
        with settings(fallback="raise"), counting() as change:
            expected, got = results(program, family)
        assert change["kernels"], program
        numpy.testing.assert_allclose(got, expected, 1e-10, 1e-13, err_msg=program, strict=True)


@pytest.mark.parametrize("program", listed(ERRORS))
def test_errors_are_numpys(program):
    expected, got = results(program, "chebyshev")
    assert isinstance(expected, type)
    assert got is expected


def test_a_fit_of_low_rank_warns_and_gives_a_plain_series():
    x = omnum.arange(40_000) % 2
    with pytest.warns(numpy.exceptions.RankWarning):
        fitted = numpy.polynomial.Polynomial.fit(x, x, 4)
    assert type(fitted.coef) is type(fitted.domain) is numpy.ndarray
    assert pickle.loads(pickle.dumps(fitted)) == fitted


def test_ndarrays_and_other_kinds_of_number_stay_numpys():
    x = numpy.arange(40_000)
    assert type(numpy.poly1d([1, 2])(x)) is type(numpy.polynomial.Legendre([1, 2])(x)) is numpy.ndarray
    third = fractions.Fraction(1, 3)
    assert numpy.poly1d([third, 0])(omnum.array(x))[1] == third
