"""Rounding errors, against a wider type."""

import numpy
import pytest

import omnum
from support.compare import ulps
from support.edges import edges
from support.engine import needing_long_double, settings

pytestmark = pytest.mark.usefixtures("natively", "quietly", "each_instruction_set")

WIDER = {"float16": "float64", "float32": "float64", "float64": "longdouble"}
MEASURABLE = ["float16", "float32", needing_long_double("float64")]
UNARY = [
    "cbrt",
    "exp",
    "exp2",
    "expm1",
    "log",
    "log2",
    "log10",
    "log1p",
    "sin",
    "cos",
    "tan",
    "arcsin",
    "arccos",
    "arctan",
    "sinh",
    "cosh",
    "tanh",
    "arcsinh",
    "arccosh",
    "arctanh",
]
BINARY = ["power", "arctan2", "hypot"]


def sweep(dtype, seed, count=40_000):
    """Every exponent evenly; and closely, where functions turn, overflow or cancel."""
    rng = numpy.random.default_rng(seed)
    bits = numpy.frombuffer(rng.bytes(count * numpy.dtype(dtype).itemsize), dtype)
    info = numpy.finfo(dtype)
    near = [
        rng.uniform(-width, width, count // 2)
        for width in (1, 10, 1e4, 1.1 * numpy.log(float(info.max)), 1.1 * info.maxexp)
    ]
    near += [
        1 + rng.normal(size=count // 2) * 10 ** rng.uniform(-16, 0, count // 2),
        numpy.pi / 2 * rng.integers(1, 10**6, count // 2),
    ]
    return rng.permutation(numpy.concatenate([bits, *near], dtype=dtype, casting="unsafe"))


def operands_and_exact_results(name, dtype):
    # Adding zero quiets the signalling NaNs, on which the C library and SLEEF disagree.
    operands = [sweep(dtype, seed) + 0 for seed in range(2 if name in BINARY else 1)]
    return operands, getattr(numpy, name)(*(x.astype(WIDER[dtype]) for x in operands))


@pytest.mark.parametrize("dtype", MEASURABLE)
@pytest.mark.parametrize("name", UNARY + BINARY)
def test_functions_are_numpys_own_or_within_one_ulp(name, dtype):
    operands, exact = operands_and_exact_results(name, dtype)
    got = numpy.asarray(getattr(omnum, name)(*map(omnum.array, operands)))
    errors = ulps(got, exact)
    is_numpys = numpy.array_equal(got, getattr(numpy, name)(*operands), equal_nan=True)
    assert errors.max() <= (4 if is_numpys else 1), [x[errors.argmax()] for x in operands]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", UNARY + BINARY)
def test_under_fast_math_they_are_within_four_ulp(name, dtype):
    operands, exact = operands_and_exact_results(name, dtype)
    with omnum.fast_math():
        errors = ulps(numpy.asarray(getattr(omnum, name)(*map(omnum.array, operands))), exact)
    assert errors.max() <= 4, [x[errors.argmax()] for x in operands]


def test_only_fast_math_takes_the_rougher_forms():
    x = omnum.linspace(0, 9, 100_000)
    with omnum.fast_math():
        rough = omnum.sin(x)
    assert (rough != omnum.sin(x)).any()


@pytest.mark.parametrize("dtype", MEASURABLE)
@pytest.mark.parametrize("exponent", [3, 4, 7, 16, 50, 127, -2, -3, -16, -128, 1.5, 15.5, -0.5, -1.5])
def test_small_powers_are_all_but_correctly_rounded(exponent, dtype):
    x = numpy.concatenate([sweep(dtype, 2, 10_000), edges(dtype), numpy.linspace(-2, 2, 5001, dtype=dtype)])
    got, exact = (
        numpy.asarray(omnum.array(x) ** exponent),
        numpy.power(x.astype(WIDER[dtype]), numpy.full(x.shape, exponent)),
    )
    assert ulps(got, exact).max() < 0.53
    assert (numpy.signbit(got) == numpy.signbit(exact))[~numpy.isnan(exact)].all()


@pytest.mark.parametrize("name", UNARY + BINARY)
def test_float64_functions_are_near_numpys(name):
    """This needs no wider type. Each of the two may be off by a few units."""
    operands = [sweep("float64", seed) + 0 for seed in range(2 if name in BINARY else 1)]
    got = numpy.asarray(getattr(omnum, name)(*map(omnum.array, operands)))
    assert ulps(got, getattr(numpy, name)(*operands)).max() <= 4


@pytest.mark.parametrize("name", ["exp", "log", "sin", "tan", "tanh", "arcsin"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_result_does_not_depend_on_its_neighbours(name, dtype):
    x = sweep(dtype, 3, 4000)
    order = numpy.argsort(abs(x))
    function = getattr(omnum, name)
    numpy.testing.assert_array_equal(
        numpy.asarray(function(omnum.array(x)))[order], function(omnum.array(x[order]))
    )


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize("name", ["multiply", "divide", "absolute"])
def test_complex_arithmetic_is_within_four_ulp_by_norm(name, dtype):
    rng = numpy.random.default_rng(4)
    shape = (getattr(numpy, name).nin, 100_000, 2)
    operands = (
        (rng.normal(size=shape) * 10 ** rng.uniform(-9, 9, shape)).view("complex128")[..., 0].astype(dtype)
    )
    exact = getattr(numpy, name)(*operands.astype("clongdouble"))
    got = numpy.asarray(getattr(omnum, name)(*map(omnum.array, operands)))
    assert (abs(got - exact) <= 4 * numpy.spacing(abs(exact).astype(got.real.dtype))).all()


@pytest.mark.parametrize(
    ("shape", "axis"),
    [((2**23,), 0), ((2**21, 3), 0), ((3, 2**21), 1), ((2**13, 500), 0), ((1500, 3, 1500), (0, 2))],
)
def test_sums_meet_the_pairwise_bound_with_the_same_bits_on_any_number_of_threads(shape, axis):
    x = numpy.random.default_rng(5).random(shape, "float32") * 1e-3 + 0.1
    exact = x.sum(axis, "float64")
    results = []
    for threads in (1, 2, 7):
        with settings(threads=threads):
            results.append(numpy.asarray(omnum.array(x).sum(axis)))
    assert (abs(results[0] - exact) <= numpy.log2(x.size / exact.size) * 2.0**-24 * exact).all()
    assert all((result == results[0]).all() for result in results)
