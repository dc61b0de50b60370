import copy

import numpy
import pytest

import omnum
from support.agreement import listed
from support.compare import assert_same, outcome
from support.engine import counting, settings


def draws(np, rng):
    x = np.arange(40.0).reshape(20, 2) + 1
    before = x * 2
    rng.shuffle(x)
    weights = x[:, 0] / x[:, 0].sum()
    return (
        before,
        x,
        rng.random(70_000),
        rng.normal(x, 2),
        rng.standard_normal(3),
        rng.choice(20, 5, False, weights),
        rng.permutation(x),
        rng.multivariate_normal([0, 1], np.eye(2), 2),
        copy.deepcopy(rng).normal(),
        rng.normal(),
    )


@pytest.mark.parametrize(
    "make",
    ["default_rng(3)", "RandomState(3)", "Generator(np.random.Philox(3))", "default_rng(3).spawn(1)[0]"],
)
def test_generators_give_numpys_numbers(make, either_path):
    want, got = (draws(np, eval(f"np.random.{make}", {"np": np})) for np in (numpy, omnum))
    assert_same(got, want)
    assert type(got[2]) is omnum.Array


def test_the_global_stream_is_numpys():
    omnum.random.seed(4)
    first, state = omnum.random.randn(5), omnum.random.get_state()
    second = numpy.random.randn(5)
    omnum.random.set_state(state)
    assert_same(omnum.random.randn(5), second)
    assert_same(first, numpy.random.RandomState(4).randn(5))


def test_generators_are_instances_of_each_others_classes():
    theirs, ours = numpy.random.default_rng(0), omnum.random.default_rng(0)
    assert isinstance(ours, numpy.random.Generator)
    assert isinstance(theirs, omnum.random.Generator)
    assert (omnum.random.default_rng(ours), omnum.random.default_rng(theirs)) == (ours, theirs)


def test_a_subclass_may_override_a_method():
    class Doubling(omnum.random.RandomState):
        def rand(self):
            return 2 * super().rand()

    rng = Doubling(1)
    assert [rng.rand(), rng.rand()] == (2 * numpy.random.RandomState(1).rand(2)).tolist()


LARGE_DRAWS = """
    random(200_001); random(150_001, 'float32'); random((400, 500)); random(150_000, 'float32')
    random(150_001, 'float32'); random(150_000, np.float32); uniform(-1.5, 7, (2, 10**5))
    uniform(size=10**5); uniform(np.arange(10**5), 1e6); uniform(0, [1, 2], (10**5, 2))
    random(out=np.empty(10**5))
"""


@pytest.mark.parametrize("threads", [1, 3])
def test_pcg64_in_parallel_has_numpys_bits_and_leaves_its_state(threads):
    ours, theirs = omnum.random.default_rng(9), numpy.random.default_rng(9)
    with settings(threads=threads, fallback="raise"):
        for call in listed(LARGE_DRAWS):
            with counting() as change:
                got = eval(f"rng.{call}", {"np": omnum, "rng": ours})
                assert_same(got, eval(f"rng.{call}", {"np": numpy, "rng": theirs}))
            assert change["kernels"] > 0, call
            assert ours.bit_generator.state == theirs.bit_generator.state, call


@pytest.mark.parametrize(
    "call", ["uniform(1, 0, n)", "uniform(0, 1e999, n)", "uniform([0, 0], 1, n)", "random(n, int)"]
)
def test_a_refused_draw_raises_numpys_error_and_leaves_the_state(call):
    ours, theirs = omnum.random.default_rng(9), numpy.random.default_rng(9)
    errors = [outcome(eval, f"rng.{call}", {"rng": rng, "n": 10**6}) for rng in (ours, theirs)]
    assert errors[0] is errors[1]
    assert ours.bit_generator.state == theirs.bit_generator.state
