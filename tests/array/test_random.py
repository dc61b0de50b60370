import copy
import gc
import threading
import weakref
from unittest import mock

import numpy
import pytest

import omnum
from omnum.random import _mt19937, _splicing, _ziggurat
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


LEGACY_DRAWS = listed("""
    rand(n); rand(3, n // 3); random(n); uniform(-2, 7, (n, 1)); randn(n); standard_normal(size=n); normal(1, 2, n)
    randint(100, size=n); randint(-5, 3, n, 'int32'); randint(0, 2**31 + 9, n, 'uint32'); choice(np.arange(7.0), n)
""")  # noqa: E501
MODERN_DRAWS = listed("""
    integers(0, 100, n); integers(-9, 3 << 30, size=(1, n)); integers(8, size=n, dtype='int32'); choice(np.arange(7.0), n)
    standard_normal(n); normal(1, 2, (n, 1)); exponential(2, n); standard_exponential(n); random(n, 'float32')
""")  # noqa: E501


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize(
    ("make", "calls"),
    [("RandomState", LEGACY_DRAWS), ("default_rng", MODERN_DRAWS)],
    ids=["legacy", "modern"],
)
def test_large_draws_in_any_order_have_numpys_numbers_and_state(make, calls, threads):
    for seed in range(3):
        order = numpy.random.default_rng([seed, threads])
        generators = {np: getattr(np.random, make)(seed) for np in (numpy, omnum)}
        for call in order.permutation(calls):
            n = int(order.integers(270_000, 700_000))
            with settings(threads=threads), counting() as change:
                want, got = (eval(f"g.{call}", {"g": g, "n": n, "np": np}) for np, g in generators.items())
                assert_same(got, want)
            assert got.flags.owndata or "float32" in call
            is_sampler = call.startswith(("randint", "randn", "standard_"))
            assert change["kernels"] > 0 or threads == 1 or is_sampler, call
            small = order.choice(["standard_normal(1)", "bytes(4)", "random(624)"])
            want, got = (eval(f"g.{small}", {"g": g}) for g in generators.values())
            assert_same(got, want)


def test_tiny_draws_at_each_place_in_the_twisters_state():
    generators = [np.random.RandomState(5) for np in (numpy, omnum)]
    with settings(min_size=0):
        for n in [*range(64, 90), 311, 312, 313, 624] * 2:
            for call in "rand(n)", "randn(n)", "randint(0, 100, n)":
                want, got = (eval(f"g.{call}", {"g": g, "n": n}) for g in generators)
                assert_same(got, want)
                assert_same(*(g.get_state()[1:] for g in generators[::-1]))


def test_single_draws_have_numpys_numbers_types_and_errors():
    calls = listed("""
        random(); rand(); rand(2, 3); uniform(); uniform(-1, 2.5); uniform(3, 1, 4); uniform(0, 1e999); randn(); random(-1)
        randint(9); randint(np.int64(3), 2**32 + 3); randint(1); randint(0); randint(2**40); randint(-4, 9, (2, 700))
        choice(5); choice(np.arange(4.0)); choice(np.arange(4), (2, 2), True); choice(5, 3, False); choice([2, 3]); rand(0)
        randn(3); randn(2, 313); normal(); normal(1, 2.5); normal(0, -0.0); normal(0, -1, 2); normal(scale=0, size=5); randn(0)
        standard_normal(); standard_normal((1, 1)); normal(np.nan, np.inf, 3); randn(-1); randn(1.5); standard_normal(20_001)
        lognormal(0, 1, 40_001); normal(np.arange(40_000), 2); choice(3, 40_000, p=[0.5, 0.25, 0.25]); standard_gamma(0.5)
        exponential(); exponential(2.5, 20_000); exponential(0, 2); exponential(-1); standard_exponential(3)
    """)  # noqa: E501
    generators = {np: np.random.RandomState(8) for np in (numpy, omnum)}
    for call in numpy.random.default_rng(0).choice(calls, 1500):
        want, got = (outcome(eval, f"g.{call}", {"g": g, "np": np}) for np, g in generators.items())
        assert_same(got, want)
    assert_same(*(g.get_state()[1:] for g in generators.values()))


def test_single_draws_follow_a_new_global_bit_generator():
    before = numpy.random.get_bit_generator()
    try:
        for kind in numpy.random.PCG64, numpy.random.MT19937:
            numpy.random.set_bit_generator(kind(3))
            assert omnum.random.random() == numpy.random.RandomState(kind(3)).random()
    finally:
        numpy.random.set_bit_generator(before)


def test_the_global_functions_are_quicker_too_and_heed_a_change_of_stream(monkeypatch):
    omnum.random.seed(1)
    with counting() as change:
        assert_same(omnum.random.normal(1, 2, 300_001), numpy.random.RandomState(1).normal(1, 2, 300_001))
    assert change["kernels"] > 0

    changed = _mt19937.DRAWS["random"]._replace(
        function=lambda plain, size: 1 - _mt19937._random(plain, size)
    )
    monkeypatch.setitem(_mt19937.DRAWS, "random", changed)
    assert_same(omnum.random.RandomState(2).random(300_000), numpy.random.RandomState(2).random(300_000))


def test_weights_in_a_list_are_checked_as_numpy_checks_them():
    for generator in omnum.random.RandomState(0), omnum.random.default_rng(0):
        with pytest.raises(ValueError, match="sum to 1"):
            generator.choice(3, 10**6, p=[numpy.float32(1 / 3)] * 3)


@pytest.mark.parametrize("size", [5, 300_000])
def test_numpys_methods_draw_through_an_override(size):
    def drawn(np):
        class Modern(np.random.Generator):
            def random(self, *arguments, **options):
                return 1 - super().random(*arguments, **options)

        class Legacy(np.random.RandomState):
            def random_sample(self, size=None):
                return 1 - super().random_sample(size)

        modern, legacy = Modern(np.random.PCG64(0)), Legacy(0)
        return (
            modern.choice(3, size, p=[0.1, 0.2, 0.7]),
            legacy.rand(size),
            legacy.random(size),
            legacy.randn(size),
        )

    assert_same(drawn(omnum), drawn(numpy))


def test_a_copy_of_a_method_draws_from_the_copy_of_its_generator():
    def drawn(np):
        state = np.random.RandomState(0)
        state.randn()
        state, draw = copy.deepcopy((state, state.randn))
        return draw(), state.randn(), state.randn(3)

    assert_same(drawn(omnum), drawn(numpy))


def test_a_generator_may_be_initialised_again():
    def drawn(np, kind):
        generator = getattr(np.random, kind)(np.random.PCG64(1) if kind == "Generator" else 1)
        generator.random(300_000)
        generator.__init__(np.random.PCG64(2))
        return generator.random(300_000)

    for kind in "Generator", "RandomState":
        assert_same(drawn(omnum, kind), drawn(numpy, kind))


def test_a_generator_is_freed_and_can_be_mocked():
    state = omnum.random.RandomState(0)
    state.rand(3)
    reference = weakref.ref(state)
    del state
    gc.collect()
    assert reference() is None
    mock.create_autospec(omnum.random.Generator, instance=True).normal(size=3)


@pytest.mark.parametrize("dtype", [numpy.longlong, numpy.ulonglong, numpy.intc])
def test_a_draw_that_is_refused_is_drawn_once(dtype):
    def drawn(np):
        modern, legacy = np.random.default_rng(0), np.random.RandomState(0)
        return (
            modern.integers(0, 9, 700_000, dtype),
            modern.random(),
            legacy.randint(0, 9, 700_000, dtype),
            legacy.rand(),
        )

    assert_same(drawn(omnum), drawn(numpy))


@pytest.mark.parametrize("make", ["RandomState", "default_rng"])
def test_a_large_draw_is_one_stretch_of_the_stream(make):
    count, generator, drawn = 2_000_000, getattr(omnum.random, make)(0), []
    threads = [
        threading.Thread(target=lambda: drawn.append(generator.standard_normal(count))) for _ in range(2)
    ]
    for step in threading.Thread.start, threading.Thread.join:
        for thread in threads:
            step(thread)
    halves = getattr(numpy.random, make)(0).standard_normal((2, count))
    assert {each.tobytes() for each in drawn} == {each.tobytes() for each in halves}


SAMPLED = listed("""
    beta(0.5, 0.5, n); beta(2, 3, size=(n // 4, 4)); binomial(1000, 0.001, n); gamma(0.3, scale=2, size=n)
    hypergeometric(20, 30, 9, n); lognormal(size=n); noncentral_f(3, 4, 2, n); poisson(3, n); poisson(0, n)
    standard_t(4, n); vonmises(0, 2, n); zipf(2, n)
""")


@pytest.mark.parametrize("make", ["default_rng", "RandomState"])
@pytest.mark.parametrize(("threads", "discarded"), [(2, 1024), (7, 1024), (7, 1)])
def test_any_distribution_on_threads_has_numpys_numbers_and_state(make, threads, discarded, monkeypatch):
    """With one draw discarded, many threads are out of step."""
    joins = []
    draw_to = _splicing._draw_to
    monkeypatch.setattr(_splicing, "_draw_to", lambda *each: joins.append(part := draw_to(*each)) or part)
    for name, value in {"_DISCARDED": discarded, "_LEAST_PART_SECONDS": 1e-9, "_COPY_SECONDS": 0}.items():
        monkeypatch.setattr(_splicing, name, value)
    own = (
        ["integers(0, 2**40, n)", "integers(9, size=n, dtype='int8')", "standard_normal(n, 'float32')"]
        if make == "default_rng"
        else ["randint(0, 2**40, n)", "randint(0, 9, n, 'int16')"]
    )
    generators = [getattr(np.random, make)(threads) for np in (numpy, omnum)]
    for call in [*SAMPLED, *own, "poisson([3] * n)", "gamma(-1, 1, n)"]:
        with settings(threads=threads):
            for each in call, "standard_normal(1)", "bytes(4)":
                want, got = (outcome(eval, f"g.{each}", {"g": g, "n": 280_000}) for g in generators)
                assert got is want if isinstance(want, type) else numpy.array_equal(got, want), call
    in_step = [is_joined for _, is_joined in joins]
    assert len(in_step) > 10
    assert not all(in_step) if discarded == 1 else numpy.mean(in_step) > 0.5


WITH_ARRAYS = listed("""
    normal(x, 2); normal(1, scale=x); normal(x[:700, None], x[:500], (2, 700, 500)); normal(x.astype('float32'), [2])
    lognormal(x, 0.5); lognormal(x * 1e3, x); exponential(x); uniform(-x, x.astype('int8')); gamma(2.5, x); gamma(x, 2)
    normal(np.asfortranarray(x.reshape(400, -1))); binomial(1, x / 3); binomial(np.arange(3), x[:, None] / 3)
    binomial(9, np.where(np.arange(n) == n // 2, 0, x / 3)); binomial(np.where(np.arange(n) > 9999, 900, 9), 0.4)
    laplace(x, x); triangular(-x, 0, x); weibull(x); poisson(x); geometric(x / 3 + 0.3); rayleigh(x, size=(2, n))
    dirichlet([2, 3, 4.0], n); dirichlet([0.01, 0.02], (n, 1)); multinomial(9, [0.2, 0.5, 0.3], n); uniform(x, -x)
    normal(0, x - 1); normal(x, 1, 5); normal(x, 1, n + 1); normal(x * 1j); exponential(-0.0 * x); uniform(0, x * 1e999)
    binomial(1, np.where(np.arange(n) == n - 1, 2, 0.5)); normal(x, 1e308); normal(0, x * np.nan)
""")  # noqa: E501


@pytest.mark.parametrize("make", ["default_rng", "RandomState"])
@pytest.mark.parametrize("threads", [1, 3])
def test_arrays_for_parameters_give_numpys_numbers_errors_and_state(make, threads, monkeypatch, recwarn):
    rounds, one_round = [], _splicing._round_by_element
    monkeypatch.setattr(
        _splicing, "_round_by_element", lambda *each: rounds.append(end := one_round(*each)) or end
    )
    for name, value in {"_LEAST_PART_SECONDS": 1e-9, "_COPY_SECONDS": 0}.items():
        monkeypatch.setattr(_splicing, name, value)
    own = "integers(0, (x * 50).astype(int) + 2)" if make == "default_rng" else "randint(x.astype(int), 4)"
    generators = {np: getattr(np.random, make)(threads) for np in (numpy, omnum)}
    x = numpy.random.default_rng(0).uniform(0.1, 2, 140_000)
    for call in [*WITH_ARRAYS, own]:
        for each in call, "standard_normal(1)", "bytes(4)":
            with settings(threads=threads):
                want, got = (
                    outcome(eval, f"g.{each}", {"g": g, "n": len(x), "np": np, "x": np.array(x)})
                    for np, g in generators.items()
                )
            assert_same(got, want)
    assert not recwarn.list
    assert {is_in_step for _, is_in_step in rounds} == ({True, False} if threads > 1 else set())


def test_a_formula_of_a_standard_draw_is_no_fallback():
    x = omnum.linspace(1, 2, 300_000)
    for generator in omnum.random.RandomState(0), omnum.random.default_rng(0):
        with settings(fallback="raise"), counting() as change:
            for name in "normal", "lognormal", "uniform", "gamma":
                getattr(generator, name)(0.5, x)
        assert change["delegated"] == 0


@pytest.mark.parametrize("name", ["standard_normal", "standard_exponential"])
def test_the_hosts_ziggurat_has_numpys_bits_in_its_wedges_and_its_tail(name):
    got, want = (getattr(np.random.default_rng(5), name)(3_000_000) for np in (omnum, numpy))
    assert_same(got, want)
    assert _ziggurat.host_sampler(name) is not None
    assert abs(want).max() > (3.7 if name == "standard_normal" else 7.7)
