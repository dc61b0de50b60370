"""DeviceRNG. The statistical tests are seeded, and each would fail one time in ten thousand by chance."""

import copy
import itertools
import math
import pickle

import numpy
import pytest

import omnum
from omnum import _native
from omnum.gpu import DeviceRNG
from support.agreement import listed
from support.compare import assert_same
from support.engine import counting

COUNT = 200_000
# The normal quantile, and Kolmogorov's, for a tail of 1e-4.
Z, KOLMOGOROV = 3.719, 2.225


@pytest.fixture
def rng(natively):
    return DeviceRNG(12, "cpu")


def fits_distribution(sample, cdf):
    below = cdf(numpy.sort(numpy.asarray(sample, float)))
    steps = numpy.arange(len(below) + 1) / len(below)
    return max((steps[1:] - below).max(), (below - steps[:-1]).max()) * math.sqrt(len(below)) < KOLMOGOROV


def fits_shares(sample, shares):
    counts, shares = (
        numpy.bincount(numpy.asarray(sample, "int64"), minlength=len(shares)),
        numpy.array(shares),
    )
    expected, freedom = len(sample) * shares[shares > 0], (shares > 0).sum() - 1
    # By Wilson and Hilferty, the cube root of chi-square is nearly normal.
    limit = freedom * (1 - 2 / (9 * freedom) + Z * math.sqrt(2 / (9 * freedom))) ** 3
    return not counts[shares == 0].any() and ((counts[shares > 0] - expected) ** 2 / expected).sum() < limit


def normal_cdf(x):
    return numpy.array([math.erfc(-each / math.sqrt(2)) / 2 for each in x])


def test_the_tests_notice_a_small_bias():
    uniform = numpy.random.default_rng(0).random(COUNT)
    assert fits_distribution(uniform, lambda x: x)
    assert not fits_distribution(uniform**1.03, lambda x: x)
    assert fits_shares(uniform * 4, [0.25] * 4)
    assert not fits_shares(uniform**1.03 * 4, [0.25] * 4)


# From kat_vectors in Random123: the counter, the key, and the result.
@pytest.mark.parametrize(
    "words",
    [
        "0 0 0 0  0 0  6627e8d5 e169c58d bc57ac4c 9b00dbd8",
        "ffffffff " * 6 + "408f276d 41c83b0e a20bc7c6 6d5451fd",
        "243f6a88 85a308d3 13198a2e 03707344  a4093822 299f31d0  d16cfe09 94fdcceb 5001e420 24126ea1",
    ],
)
@pytest.mark.usefixtures("each_instruction_set", "either_path")
def test_philox_gives_the_published_vectors(words):
    low, high, key, *want = numpy.array([int(word, 16) for word in words.split()], "<u4").view("<u8").tolist()
    for half, expected in zip(("low", "high"), want, strict=True):
        got = _native.philox(f"philox_{half}", omnum.array([low] * 37, "uint64"), high, key)
        assert got.tolist() == [expected] * 37


@pytest.mark.parametrize(
    ("call", "cdf"),
    [
        ("random(n)", lambda x: x),
        ("random(n, 'float32')", lambda x: x),
        ("uniform(-2, 6, n)", lambda x: (x + 2) / 8),
        ("standard_normal(n)", normal_cdf),
        ("standard_normal(n, 'float32')", normal_cdf),
        ("normal(3, 0.5, n)", lambda x: normal_cdf((x - 3) / 0.5)),
        ("exponential(4, n)", lambda x: -numpy.expm1(-x / 4)),
        ("integers(2**64, size=n, dtype='uint64')", lambda x: x / 2**64),
        ("integers(-(2**63), 2**62, n)", lambda x: (x + 2**63) / (3 * 2**62)),
    ],
)
def test_continuous_distributions(rng, call, cdf):
    assert fits_distribution(eval(f"rng.{call}", {"rng": rng, "n": COUNT}), cdf)


def test_integers_are_unbiased(rng):
    assert fits_shares(rng.integers(-3, 4, COUNT, "int8") + 3, [1 / 7] * 7)
    assert fits_shares(rng.integers(0, 1, COUNT, bool, endpoint=True), [0.5] * 2)
    # Without rejection, a third of these would come twice as often as the others.
    assert fits_shares(rng.integers(3 * 2**62, size=COUNT, dtype="uint64") % 3, [1 / 3] * 3)


def test_neighbours_and_successive_calls_are_independent(rng):
    a, b = rng.integers(4, size=COUNT), rng.integers(4, size=COUNT)
    assert fits_shares(4 * a + b, [1 / 16] * 16)
    assert fits_shares(4 * a[::2] + a[1::2], [1 / 16] * 16)


def test_choice_with_replacement(rng):
    shares = [0, 0.5, 0.01, 0, 0.29, 0.2, 0]
    assert fits_shares(rng.choice(7, COUNT, p=shares), shares)
    assert fits_shares(rng.choice(omnum.arange(5) * 2, COUNT) // 2, [0.2] * 5)


def test_choice_without_replacement_is_successive_weighted_draws(rng):
    p = [0.5, 0, 0.3, 0.2]
    pairs = [rng.choice(4, 2, False, p).tolist() for _ in range(4000)]
    shares = [(i != j) * p[i] * p[j] / (1 - p[i]) for i in range(4) for j in range(4)]
    assert fits_shares(numpy.array(pairs) @ [4, 1], shares)
    assert len(set(rng.choice(COUNT, 1000, replace=False).tolist())) == 1000


def test_every_order_is_as_likely(rng):
    orders = list(itertools.permutations(range(4)))
    assert fits_shares([orders.index(tuple(rng.permutation(4).tolist())) for _ in range(4000)], [1 / 24] * 24)


@pytest.mark.parametrize("make", [omnum.array, numpy.array, list])
def test_shuffle_keeps_the_rows(make):
    rows = numpy.arange(60).reshape(20, 3).tolist()
    x = make(rows)
    assert DeviceRNG(0).shuffle(x) is None
    assert numpy.asarray(x).tolist() != rows == sorted(numpy.asarray(x).tolist())


CALLS = """
    random(); random(()); random((2, 0)); random(out=np.zeros(3)); random(dtype='float32')
    uniform([0, 1], 5); normal(); normal(np.zeros((3, 1)), [1, 2]); exponential(size=[2])
    standard_normal((2, 3), 'float32'); integers(5); integers(5, dtype=int)
    integers(2, 5, (2, 2), 'uint8'); integers([1, 2], 9); integers(0, size=0); choice(5); choice([1.5, 2])
    choice(['a', 'b'], 3); choice(np.ones((4, 2)), (3, 1)); choice(np.ones((4, 2)))
    choice(np.ones((4, 2)), 2, False, axis=1); choice([], 0); permutation(3); permutation([[1, 2]], 1)
    poisson(2, 3); choice([]); choice(0, 2); choice(3, 4, False); choice(3, 3, False, [0.5, 0.5, 0])
    choice(2, p=[1]); choice(1.5); choice(2, p=[-1, 2]); choice(2, p=[np.nan, 1]); choice(2, p=[0, 0])
    choice(2, p=[1, 1]); choice(2, p=[np.inf, 0]); integers(3, 3); integers(300, dtype='int8')
    integers(3, dtype=float); normal(0, -1); exponential([1, -1]); uniform(0, np.inf); uniform(1, 0)
    random(-1); random(2, int); normal([0, 1], 1, 3); random(2, out=np.zeros(3))
"""


@pytest.mark.parametrize("call", listed(CALLS))
def test_results_and_errors_have_numpys_types(call):
    def described(np, generator):
        try:
            result = eval(f"rng.{call}", {"np": np, "rng": generator})
        except (ValueError, TypeError, OverflowError) as error:
            return type(error)
        return result.__class__, getattr(result, "dtype", None), numpy.shape(result)

    assert described(omnum, DeviceRNG(0)) == described(numpy, numpy.random.default_rng(0))


def test_the_stream_follows_the_seed_and_survives_a_copy():
    first = DeviceRNG(3)
    assert_same(omnum.concatenate([first.random(5), first.random(4)]), numpy.asarray(DeviceRNG(3).random(9)))
    twins = copy.deepcopy(first), pickle.loads(pickle.dumps(first))
    assert len({(each.random(), each.gamma(2)) for each in (first, *twins)}) == 1
    assert (
        len({each.random() for each in (DeviceRNG(3), DeviceRNG(4), DeviceRNG(), *DeviceRNG(3).spawn(2))})
        == 5
    )


def test_the_numbers_fuse_into_the_kernel_that_uses_them():
    rng = DeviceRNG(0)
    with counting() as change:
        inside = omnum.count_nonzero(rng.random(10**6) ** 2 + rng.random(10**6) ** 2 < 1)
    assert abs(inside / 10**6 - math.pi / 4) < 0.002
    assert change["kernels"] == 1
    assert change["bytes_allocated"] < 10**5
