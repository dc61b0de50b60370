"""Each native ufunc on each dtype, against NumPy."""

import itertools
import warnings

import numpy
import pytest

import omnum
from support.compare import assert_same, outcome
from support.edges import defined_casts, edges, pairs
from support.engine import DTYPES, IS_WINDOWS, settings
from support.ufuncs import UFUNCS, assert_agrees, edge_operands, is_left_to_numpy

pytestmark = pytest.mark.usefixtures("natively")

each_ufunc = pytest.mark.parametrize("ufunc", UFUNCS, ids=lambda f: f.__name__)


def check(ufunc, *operands):
    want = outcome(ufunc, *operands)
    ours = [omnum.array(x) if isinstance(x, numpy.ndarray) else x for x in operands]
    got = outcome(getattr(omnum, ufunc.__name__), *ours)
    try:
        if isinstance(want, type):
            assert got is want
        elif got is omnum.FallbackError:
            assert is_left_to_numpy(ufunc, want, operands)
        else:
            assert_agrees(ufunc, got, want, operands)
    except AssertionError as error:
        raise AssertionError(f"for {[getattr(x, 'dtype', x) for x in operands]}: {error}") from error


@each_ufunc
@pytest.mark.usefixtures("either_path", "each_instruction_set", "quietly")
def test_edge_values(ufunc):
    for dtype in DTYPES:
        check(ufunc, *edge_operands(ufunc, dtype))


@pytest.mark.parametrize("ufunc", [f for f in UFUNCS if f.nin == 2], ids=lambda f: f.__name__)
@pytest.mark.usefixtures("either_path", "quietly")
def test_mixed_dtypes_and_scalars_promote_as_in_numpy(ufunc):
    for first, second in itertools.product(DTYPES, DTYPES):
        a, b = numpy.array([3, 1, 2]).astype(first), numpy.array([1, 4, 2]).astype(second)
        check(ufunc, a, b)
        check(ufunc, a, b[1])
    for dtype, scalar in itertools.product(DTYPES, [True, 3, -3, 300, 2**63, 1.5, 2j]):
        a = numpy.array([3, 1, 2]).astype(dtype)
        check(ufunc, a, scalar)
        if ufunc is not numpy.ldexp:
            check(ufunc, scalar, a)


@pytest.mark.parametrize("name", ["less", "less_equal", "equal", "not_equal", "greater", "greater_equal"])
@pytest.mark.usefixtures("either_path")
def test_signed_and_unsigned_compare_by_value(name):
    for signed in ("int8", "int64"):
        check(getattr(numpy, name), *pairs(signed, "uint64"))
        check(getattr(numpy, name), *pairs("uint64", signed))


@pytest.mark.parametrize("exponent", [2, 0.5, -1, 1, 2.0])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.usefixtures("either_path", "quietly")
def test_scalar_powers_take_shortcuts(dtype, exponent):
    assert_same(omnum.array(edges(dtype)) ** exponent, edges(dtype) ** exponent)


@pytest.mark.usefixtures("either_path", "each_instruction_set", "quietly")
def test_division_by_a_scalar():
    rng = numpy.random.default_rng(0)
    a = numpy.concatenate([edges("int64"), rng.integers(-(2**63), 2**63, 3000) >> rng.integers(0, 63, 3000)])
    for divisor in a[:200].tolist():
        near = a // (divisor or 1) * divisor
        for dividends in (a, near, near - 1):
            assert_same(divmod(omnum.array(dividends), divisor), divmod(dividends, divisor))


@pytest.mark.usefixtures("either_path", "each_instruction_set")
def test_casts():
    for values, target in defined_casts(DTYPES, DTYPES):
        with numpy.errstate(over="ignore"):
            assert_same(omnum.array(values).astype(target), values.astype(target))


@pytest.mark.usefixtures("each_instruction_set", "quietly")
def test_every_half_converts_exactly():
    halves = numpy.arange(2**16, dtype="uint16").view("float16")
    assert_same(omnum.array(halves).astype("float32"), halves.astype("float32"))
    ties = (halves[:-1].astype("float64") + halves[1:]) / 2
    for near in (ties, numpy.nextafter(ties, 0), numpy.nextafter(ties, numpy.inf), ties.astype("float32")):
        assert_same(omnum.array(near).astype("float16"), near.astype("float16"))


@pytest.mark.usefixtures("either_path")
def test_out_and_dtype():
    for name, source, dtype, out in itertools.product(
        ["add", "divide", "less"], *[["bool", "uint8", "int32", "float32", "complex128"]] * 3
    ):
        results = []
        for np in (numpy, omnum):
            a, target = np.array([3, 1, 120]).astype(source), np.zeros((2, 3), out)
            with settings(fallback="allow" if name == "less" else None):
                returned = outcome(getattr(np, name), a, a[::-1], out=target, dtype=dtype)
            results.append((returned is target or returned, target))
        assert_same(results[1], results[0])


def faults_of(function, *operands):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        numpy.asarray(function(*operands))
    return {str(warning.message).split(" encountered")[0] for warning in caught}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("name", "operand"), [("exp", 1e4), ("log", 0), ("log", -1), ("sin", numpy.inf)])
@pytest.mark.usefixtures("either_path")
def test_one_faulty_element_of_many_warns_and_leaves_no_flag_behind(name, operand, dtype):
    theirs, ours = getattr(numpy, name), getattr(omnum, name)
    harmless = numpy.ones(9001, dtype)
    for position in (0, 4500, 9000):
        x = harmless.copy()
        x[position] = operand
        assert faults_of(ours, omnum.array(x)) == faults_of(theirs, x) != set()
        assert faults_of(ours, omnum.array(harmless)) == set()
        with numpy.errstate(all="ignore"):
            theirs(x)  # NumPy leaves its flags raised.
        assert faults_of(ours, omnum.array(harmless)) == set()


@each_ufunc
@pytest.mark.usefixtures("either_path")
def test_warnings_are_numpys(ufunc):
    """One element at a time, so that no fault hides another. NumPy's vector code raises some in passing."""
    for dtype in ("int32", "float64"):
        values = numpy.array(
            [0, 1, -1, 3, -(2**31)] if dtype == "int32" else [0, 1, -1, 2.5, 1e300, numpy.inf, numpy.nan],
            dtype,
        )
        for scalars in itertools.product(values, repeat=ufunc.nin):
            operands = [numpy.array([x]) for x in scalars]
            want = outcome(faults_of, ufunc, *operands)
            if ufunc.__name__.startswith(("logaddexp", "power")) and not numpy.isfinite(scalars).all():
                want = outcome(faults_of, numpy.float_power, *operands) if ufunc is numpy.power else set()
            if IS_WINDOWS and ufunc is numpy.hypot and numpy.isnan(scalars).any():
                want = set()  # Microsoft's squares the other operand first.
            got = outcome(faults_of, getattr(omnum, ufunc.__name__), *map(omnum.array, operands))
            if got is omnum.FallbackError and not isinstance(want, type):
                assert is_left_to_numpy(ufunc, outcome(ufunc, *operands), operands), scalars
            else:
                assert got == want, scalars
