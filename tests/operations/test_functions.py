"""The native functions that are not ufuncs, against NumPy."""

import itertools

import numpy
import pytest

import omnum
from support.agreement import agree, whole_numbers
from support.edges import edges
from support.engine import DTYPES

pytestmark = pytest.mark.usefixtures("natively", "either_path", "quietly")


@pytest.mark.parametrize(
    "name", ["sum", "prod", "min", "max", "mean", "any", "all", "argmin", "argmax", "count_nonzero"]
)
@pytest.mark.usefixtures("each_instruction_set")
def test_reductions_over_any_axes(name):
    for dtype, keepdims in itertools.product(DTYPES, [False, True]):
        x = whole_numbers((2, 3, 4), dtype)
        for source, axis in itertools.product(
            ["a", "a.T", "a[:, ::-1, :1]"], [None, 0, -1, (0, 2), (), 3, (1, 1)]
        ):
            if name != "count_nonzero" or axis is not None or not keepdims:
                agree(f"np.{name}({source}, axis={axis}, keepdims={keepdims})", x, zero_signs=False)
        if name != "mean":
            for shape, axis in [((0, 3), 0), ((0, 3), 1), ((), None)]:
                agree(f"np.{name}(a, axis={axis})", numpy.ones(shape, dtype))


@pytest.mark.parametrize("name", ["min", "max", "any", "all", "argmin", "argmax", "count_nonzero"])
@pytest.mark.usefixtures("each_instruction_set")
def test_searches_on_edge_values(name):
    rng = numpy.random.default_rng(6)
    for dtype, shape in itertools.product(DTYPES, [(40, 3), (3, 70), (70, 5000)]):
        x = rng.choice(edges(dtype), shape)
        if x.dtype.kind == "c" and name in ("min", "max"):
            x[numpy.isnan(x)] = 0
        agree(f"[np.{name}(a, axis=axis) for axis in (None, 0, 1)]", x, zero_signs=False)


@pytest.mark.parametrize("name", ["var", "std"])
def test_spread(name):
    for dtype, axis, ddof in itertools.product(DTYPES, [None, 0, (0, 2)], [0, 1]):
        x = whole_numbers((4, 3, 8), dtype)
        got, want = (getattr(a, name)(axis, ddof=ddof, keepdims=True) for a in (omnum.array(x), x))
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        exact = getattr(x.astype("clongdouble"), name)(axis, ddof=ddof, keepdims=True)
        numpy.testing.assert_allclose(got, exact, rtol=4 * numpy.finfo(got.dtype).eps)


def test_selection():
    for first, second in itertools.product(DTYPES, DTYPES):
        a, b = edges(first)[:, None], edges(second)
        agree("np.where(a, a, b), np.where(b, 1, a), np.where(a, 2.5, b)", a, b)
        if "complex" not in first + second:
            agree(
                "np.clip(a, b, 3), a.clip(None, b), a.clip(min=b), np.clip(a, 1, 2.5)", a, b, zero_signs=False
            )


@pytest.mark.parametrize("function", ["np.matmul", "np.dot", "np.outer"])
def test_products(function):
    shapes = [(4,), (4, 4), (5, 4), (4, 1), (2, 4, 4), (3, 1, 5, 4), (0, 4), (4, 0), (0,), ()]
    for dtype, first, second in itertools.product(DTYPES, shapes, shapes):
        agree(
            f"{function}(a, b)", whole_numbers(first, dtype), whole_numbers(second, dtype), zero_signs=False
        )
    for first, second in itertools.product(DTYPES, DTYPES):
        agree(
            f"{function}(a.T[::-1], b[:, ::2])",
            whole_numbers((9, 7), first),
            whole_numbers((9, 12), second),
            zero_signs=False,
        )


PROGRAMS = """
    np.zeros((2, 3), a.dtype, 'F'), np.ones(4, a.dtype), np.full((2, 3), 2, a.dtype), np.full((2, 4), a[0, 0])
    np.zeros_like(a.T), np.ones_like(a, 'int8'), np.full_like(a[:, ::-1], 3), np.zeros_like(a, shape=(2, 2))
    np.empty((2, 0), a.dtype), np.empty_like(a.transpose(1, 2, 0)).strides, np.eye(3, dtype=a.dtype)
    np.arange(70), np.arange(5, -60, -3), np.arange(0.1, 9, 0.3), np.arange(0.1, 9, 0.3, dtype='float32')
    np.arange(3, 300, dtype='uint8'), np.arange(-0.0, 5), np.arange(2**53, 2**53 + 9), np.arange(1, 90, dtype=float)
    np.linspace(0.1, 7, 61), np.linspace(-1, 1, 50, False), np.linspace(0, 1, 33, dtype='float32')
    np.array(a.T), np.copy(a.T), a.T.copy(), np.ascontiguousarray(a.T), np.asfortranarray(a), np.asarray(a, 'complex128')
    a[1], a[:, -1], a[..., None, ::-2], a[5:], a[-9:9, 2:0:-1], a[1, 2, 3], a[1, 2, 3, ...], a[()]
    a.reshape(4, -1), a.T.reshape(-1), a.reshape((6, 4), order='F'), a[:, ::2].reshape(4, 2, 2), np.reshape(a, 24)
    a.T.ravel('K'), a.T.flatten('A'), a[..., ::2].ravel(), np.ravel(a, 'F'), a.transpose(2, 0, 1), np.transpose(a)
    np.flip(a), np.flip(a, 1), np.moveaxis(a, 0, 2), a.swapaxes(0, 1), np.expand_dims(a, 1), a[:1].squeeze(), a.mT
    np.broadcast_to(a[0], (5, 3, 4)), np.split(a, 2), np.atleast_3d(a[0]), a.real, a.imag, a.conj(), a.diagonal()
    np.roll(a, 5), np.roll(a.T, -1, 1), np.roll(a, (1, 2, 3), (0, 1, 2)), np.roll(a, (1, 2), 2), np.roll(a[:0], 1, 0)
    np.concatenate([a, a[:1]]), np.concatenate((a.T, a.T), -1), np.concatenate([a, a > 1], None), np.stack([a, a], 2)
    np.dstack([a, a]), np.dstack((a[0].T, a[1].T)), np.dstack([a[0, 0], a[1, 1]]), np.dstack([1, 2.0])
    np.hstack([a, a]), np.vstack([a[0, 0], a[1]]), np.column_stack([a[0, 0], a[0].T]), np.stack([a.T] * 9)
    np.round(a.real * 1.234, 2), (a.real * 17.5).round(-1), np.around(a.real / 2.0)
    a.reshape(5, -1)
    a[2]
    a[0, 0, 0, 0]
    a + a.T
    np.concatenate([a, a.T])
    np.roll(a, 1, 3)
    a.transpose(0, 0, 1)
    np.zeros(-1)
"""  # noqa: E501


@pytest.mark.parametrize("program", PROGRAMS.strip().splitlines(), ids=lambda text: text.strip()[:30])
def test_creation_and_rearrangement(program):
    for dtype in DTYPES:
        agree(program.strip(), whole_numbers((2, 3, 4), dtype))
