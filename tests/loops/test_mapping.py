"""`vectorize`, `apply_along_axis` and `fromfunction` over a user's function."""

import math
import pickle
import warnings

import numpy
import pytest

import omnum
from loops.harness import ALWAYS, loops

# A test module is compiled by pytest, so the functions need a file of their own.
FUNCTIONS = """
import math
GAIN = 1.5
def decay(x, y):
    d = math.hypot(x, y)
    return 0.0 if d < 0.2 else math.exp(-d) / d
def limiter(a, b, floor=0):
    if a * b <= floor:
        return 0.0
    slope = GAIN * min(abs(a), abs(b))
    return slope if 0 < a < 9 else -slope / b
def reciprocal(x, y):
    return y / x
def whole(x, y):
    return int(10 * x) if x > 0 else y
def both(x, y):
    return x + y, x > y
def centred(row, shift):
    row[0] = 0
    return row - row.max() + shift
def spread(row, shift):
    return row.max() - row.min() + shift
def named(row, shift):
    return "up" if row[0] > shift else "no"
"""


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    path = tmp_path_factory.mktemp("user") / "functions.py"
    path.write_text(FUNCTIONS)
    names = {"__name__": "functions", "__file__": str(path)}
    exec(compile(FUNCTIONS, str(path), "exec"), names)
    return names


@pytest.fixture(autouse=True)
def compiled():
    with loops(ALWAYS), warnings.catch_warnings():
        warnings.simplefilter("default")
        yield


def iterations():
    return omnum.stats()["loops"]["iterations"]


def assert_same(ours, numpys):
    assert (ours.dtype, ours.shape, ours.strides) == (numpys.dtype, numpys.shape, numpys.strides)
    assert ours.tobytes() == numpys.tobytes()


@pytest.mark.parametrize("name", ["decay", "limiter", "whole"])
@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_vectorize_runs_compiled(user, name, dtype):
    x, y = (numpy.random.default_rng(1).normal(size=shape).astype(dtype) for shape in ((30, 1), 20))
    before = iterations()
    assert_same(omnum.vectorize(user[name])(omnum.array(x), y), numpy.vectorize(user[name])(x, y))
    assert iterations() - before >= 600


def test_vectorize_of_plain_arithmetic_is_a_fused_kernel(user):
    x, y = numpy.random.default_rng(2).normal(size=(2, 100_000))
    y[5] = 0  # Python does not take the branch that would divide by it.
    before, kernels = iterations(), omnum.stats()["kernels"].total()
    assert_same(
        omnum.vectorize(user["limiter"])(omnum.array(x), omnum.array(y)),
        numpy.vectorize(user["limiter"])(x, y),
    )
    assert iterations() == before
    assert 0 < omnum.stats()["kernels"].total() - kernels <= 4


@pytest.mark.parametrize("size", [1000, 100_000])
def test_vectorize_raises_pythons_error(user, size):
    x = omnum.arange(float(size)) - 500
    with pytest.raises(ZeroDivisionError):
        omnum.vectorize(user["reciprocal"])(x, 2.0)


def test_vectorize_leaves_the_rest_to_numpy(user):
    x = numpy.linspace(-1, 1, 200).reshape(10, 20)
    for ours, numpys in zip(*(each.vectorize(user["both"])(x, 0.5) for each in (omnum, numpy)), strict=True):
        assert_same(ours, numpys)
    assert_same(omnum.vectorize(user["decay"])(x.T, 1), numpy.vectorize(user["decay"])(x.T, 1))
    assert isinstance(numpy.vectorize(math.sin), omnum.vectorize)
    assert pickle.loads(pickle.dumps(omnum.vectorize(math.cos)))(0) == 1


@pytest.mark.parametrize(("name", "is_compiled"), [("centred", True), ("spread", True), ("named", False)])
@pytest.mark.parametrize(("shape", "axis"), [((100, 5), 1), ((5, 100), 0), ((10, 10, 4), -1)])
def test_apply_along_axis(user, name, is_compiled, shape, axis):
    numpys = numpy.random.default_rng(3).normal(size=shape)
    ours, before = omnum.array(numpys), iterations()
    assert_same(
        omnum.apply_along_axis(user[name], axis, ours, 0.5),
        numpy.apply_along_axis(user[name], axis, numpys, 0.5),
    )
    assert_same(ours, numpys)
    assert (iterations() > before) == is_compiled


def test_fromfunction_fuses_or_compiles(user):
    before = omnum.stats()["fallbacks"]
    for function in user["both"], None:
        ours, numpys = (
            each.fromfunction(function or each.vectorize(user["decay"]), (200, 300))
            for each in (omnum, numpy)
        )
        assert_same(*(each[0] if function else each for each in (ours, numpys)))
    assert omnum.stats()["fallbacks"] == before


@pytest.mark.parametrize("otypes", ["D", [complex], [numpy.dtype("f4")], [object]], ids=str)
def test_each_spelling_of_the_result_types(otypes):
    def halve(x):
        return x / 2

    x = numpy.arange(1000.0)
    got, expected = (np.vectorize(halve, otypes)(x) for np in (omnum, numpy))
    assert (got.dtype, got.tolist()) == (expected.dtype, expected.tolist())
