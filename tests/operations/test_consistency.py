"""A call on the same values gives the same bits, whatever it is fused with and whatever ran before."""

import math
import random

import numpy
import pytest

import omnum as np
from support.engine import linux_only, settings

TRANSCENDENTAL = "exp exp2 expm1 log log2 log10 log1p cbrt sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh arctanh arctan2 hypot power logaddexp".split()  # noqa: E501, SIM905


def fractions(shape, dtype="float64", seed=0):
    rng = numpy.random.default_rng(seed)
    values = rng.random(shape) * 10 ** rng.uniform(-2, 2, shape)
    return (values + 1j * rng.random(shape) if "complex" in dtype else values).astype(dtype)


def bits(x):
    return numpy.asarray(x).tobytes()


def stored(x):
    np.synchronize()
    return x


def numpys_pairwise_sum(host, axes):
    """NumPy adds pairwise only along one contiguous axis."""
    rows = numpy.moveaxis(host, axes, range(-len(axes), 0))
    with numpy.errstate():
        # NumPy 2.0 also starts afresh with each buffer.
        numpy.setbufsize(2**21)
        return numpy.ascontiguousarray(rows.reshape(*rows.shape[: -len(axes)], -1)).sum(-1)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
def test_a_sum_is_numpys_pairwise_one_however_it_is_computed(dtype, each_instruction_set):
    draw = random.Random(dtype)
    for seed in range(40):
        shape = [
            draw.choice([2, 3, 7, 8, 9, 17, 64, 130, 1000, 5003, 70_001]) for _ in range(draw.randint(1, 3))
        ]
        if math.prod(shape) > 1_500_000:
            continue
        axes = tuple(sorted(draw.sample(range(len(shape)), draw.randint(1, len(shape)))))
        host, row = fractions(shape, dtype, seed), fractions(shape[-1], dtype)
        want = bits(numpys_pairwise_sum(host + row, axes))
        x, crossing = stored(np.array(host)), stored(np.array(host, order="F"))
        with settings(min_size=draw.choice([0, 32768, 10**9]), threads=draw.choice([1, 2, 5])):
            assert bits(stored(x + row).sum(axes)) == want, (shape, axes)
            assert bits((x + row).sum(axes)) == want, (shape, axes)
            assert bits((x * 0 + crossing + np.array(row)).sum(axes)) == want, (shape, axes)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("shape", [(182, 45, 45), (1001, 16, 21), (30_001, 3, 5), (301, 7, 9, 11)])
def test_a_sum_around_a_kept_axis_may_be_split_within_a_row(shape, dtype):
    host = fractions(shape, dtype)
    axes = tuple(axis for axis in range(len(shape)) if axis != 1)
    x = stored(np.array(host))
    assert bits(x.sum(axes)) == bits(numpys_pairwise_sum(host, axes))
    doubled = x * 2
    total = doubled.sum(axes)
    np.synchronize()
    assert bits(total) == bits(numpys_pairwise_sum(host * 2, axes))
    assert bits(doubled) == bits(host * 2)


@pytest.mark.parametrize("device", ["cpu", "opencl:0"])
@pytest.mark.parametrize("name", ["sum", "mean", "std"])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_held_sum_has_one_value_through_whichever_slice_it_is_read(axis, name, device):
    with np.use(device):
        x = np.array(fractions((700, 600), "float32"))
        for part in (
            lambda s: s[:10],
            lambda s: s[3:4],
            lambda s: s[::-7],
            lambda s: np.roll(s, 1),
            lambda s: s,
        ):
            held = getattr(x, name)(axis)
            first = bits(part(held) * 1)
            assert first == bits(part(numpy.asarray(held)))


CALLS = """
    np.linalg.norm(x); np.linalg.norm(x, axis=0); np.linalg.norm(x, 1, axis=1); x.mean(); x.var(); x.std(0)
    np.nansum(x, 0); np.nanmean(x, 0); np.nanvar(x); np.einsum('ij,ij', x, x); np.einsum('ij,kj', x, x[:2])
    np.tensordot(x, x); x @ x[0]; x[:, 0] @ x; x[:, 0] @ x[:, 1]; x.cumsum(0); (x / 9).prod(1); x.T.sum()
    x[::2, 1:].sum()
    np.histogram(x, weights=x)[0]; np.bincount(x[:, 0].astype(int), x[:, 1]); np.logaddexp.reduce(x)
"""


@pytest.mark.parametrize(
    "call", [each.strip() for line in CALLS.strip().splitlines() for each in line.split(";")]
)
@pytest.mark.parametrize("shape", [(300, 40), (2000, 20), (3000, 200)], ids=str)
def test_a_call_does_not_change_once_its_input_is_stored(call, shape):
    host = fractions(shape, "float32")
    # A view of it is pending whatever its size.
    x = (np.array(numpy.resize(host, (9000, shape[1]))) + 1)[: shape[0]]
    with numpy.errstate(over="ignore"):
        first = bits(eval(call))
        assert bits(eval(call, {"np": np, "x": stored(x)})) == first


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("name", TRANSCENDENTAL)
def test_a_number_has_the_bits_of_an_element(name, dtype, each_instruction_set, either_path, quietly):
    function = getattr(np, name)
    operands = [fractions(300, dtype, seed) for seed in range(function.nin)]
    numbers = [each.tolist() if dtype == "float64" else list(each) for each in operands]
    numpy.testing.assert_array_equal(
        numpy.array([function(*each) for each in zip(*numbers, strict=True)]),
        numpy.asarray(function(*map(np.array, operands))),
        strict=True,
    )


EASY = [
    "np.log(a(10.0 ** numpy.arange(1, 16))) / np.log(10)",
    "np.log(a(2.0 ** numpy.arange(50))) / np.log(2)",
    "np.log(a([np.e, 1.0, np.e**2]))",
    "np.log10(a(10.0 ** numpy.arange(-9, 16)))",
    "np.log2(a(2.0 ** numpy.arange(-50, 50)))",
    "np.exp(a([0.0, 1.0, 2.0]))",
    "np.cos(a(numpy.arange(9) * np.pi / 2))",
    pytest.param(
        "np.sin(a(numpy.arange(13) * np.pi / 6))", marks=linux_only("Microsoft's sine misrounds 4 pi / 3")
    ),
    "np.tan(a([0, np.pi / 4]))",
    "np.arctan(a([1.0])) * 4 + np.arccos(a([-1.0])) + np.arctan2(a([1.0]), -1)",
    "10.0 ** a(numpy.arange(16.0)) + 2.0 ** a(numpy.arange(16.0))",
    "np.hypot(a([3.0, 5.0]), a([4.0, 12.0]))",
]


@pytest.mark.parametrize("text", EASY)
def test_easy_values_come_out_as_on_numpy(text, each_instruction_set, either_path):
    got, want = (eval(text, {"np": each, "numpy": numpy, "a": each.array}) for each in (np, numpy))
    assert got.tolist() == want.tolist()


@pytest.mark.parametrize("exponent", [0.5, 2, -1, 3.0])
@pytest.mark.parametrize("shape", [(), (1,)])
def test_an_exponent_in_an_array_takes_the_shortcuts_of_a_number(exponent, shape, either_path, quietly):
    x = np.array([-numpy.inf, -0.0, 0.3, 7.1])
    numpy.testing.assert_allclose(
        x ** np.full(shape, exponent), x**exponent, rtol=0 if exponent < 3 else 1e-15
    )
