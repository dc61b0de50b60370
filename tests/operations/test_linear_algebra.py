"""numpy.linalg's factorisations, on the CPU and on a device that has the blocked forms."""

import itertools

import numpy
import pytest
import scipy.linalg

import omnum
from omnum._composed import blocked
from support import spectral
from support.agreement import listed
from support.compare import assert_same, outcome
from support.engine import INSTRUCTION_SETS, counting, delayed_device, settings

DTYPES = ["float32", "float64", "complex64", "complex128"]


@pytest.mark.parametrize("instruction_set", INSTRUCTION_SETS)
@pytest.mark.parametrize("size", [1, 2, 3, 4, 5, 11, 32])
def test_stacks_have_numpys_residuals(size, instruction_set):
    with settings(min_size=0, instruction_set=instruction_set, fallback="raise"):
        for dtype, condition in [*((each, 10) for each in DTYPES), ("float64", 1e10), ("complex128", 1e10)]:
            with counting() as change:
                spectral.check_factorisations(2051 // size, size, dtype, condition)
            assert change["delegated"] == 0


@pytest.mark.parametrize("size", [33, 64, 150])
def test_large_matrices_on_a_device_move_only_a_status(size, monkeypatch):
    monkeypatch.setattr(blocked, "WIDEST", 32)  # So that these are halved, as far larger ones are.
    delayed_device()
    with omnum.use("test"), settings(fallback="raise"):
        for dtype, condition in ("float32", 10), ("float64", 1e7), ("complex128", 10):
            spectral.check_factorisations(3000 // size, size, dtype, condition)
        a = omnum.array(spectral.matrices(1, size, "float64")[0]) * 1
        with counting() as change:
            omnum.linalg.solve(a, a)
        assert (change["bytes_to_host"], change["delegated"]) == (1, 0)
        assert type(omnum.linalg.det(a)) is numpy.float64


def test_a_lower_triangle_is_solved_without_swapping_its_rows():
    lower, sides = 3 * spectral.sample((20, 8, 8), "complex128"), spectral.sample((20, 8, 2), "complex128", 1)
    got = blocked._substituted(omnum.array(lower), omnum.array(sides), is_lower=True, is_unit=True)
    # The first unknown is its right side, with no rounding.
    assert (numpy.asarray(got)[:, 0] == sides[:, 0]).all()


@pytest.mark.parametrize("device", ["cpu", "test"])
@pytest.mark.parametrize("size", [3, 40])
@pytest.mark.usefixtures("quietly")
def test_numpy_decides_on_a_doubtful_matrix(size, device):
    delayed_device()
    ranked = numpy.arange(1.0, size * size + 1).reshape(size, size)
    for bad in (
        0 * ranked,
        ranked,
        ranked / 7,
        -numpy.eye(size),
        ranked * numpy.nan,
        numpy.diag([numpy.inf] * size),
    ):
        stack = numpy.stack([numpy.eye(size)] * 999 + [bad])[-9000 // size**2 :]
        for program in "np.linalg.inv(a)", "np.linalg.solve(a, a[0])", "np.linalg.cholesky(a)":
            with omnum.use(device):
                got = outcome(eval, program, {"np": omnum, "a": omnum.array(stack)})
            assert_same(got, outcome(eval, program, {"np": numpy, "a": stack}), zero_signs=False)


def test_pivots_are_lapacks():
    for dtype in "float64", "complex128":
        a = spectral.sample((9, 20, 7), dtype)
        factors, order, _ = omnum._native.factorise(omnum._native.Factorisation.LU, omnum.array(a))
        for matrix, ours, origins in zip(a, factors, order, strict=True):
            places, _, upper = scipy.linalg.lu(matrix, p_indices=True)
            assert origins.real.tolist() == numpy.argsort(places).tolist()
            numpy.testing.assert_allclose(numpy.triu(ours[:7]), upper, 1e-12)


def test_the_determinant_of_a_singular_matrix():
    with settings(min_size=0, fallback="raise"):
        a = omnum.array([[[1, 2], [2, 4]], [[0, 0], [0, 1]], [[0, 1], [1, 0]]] * 3)
        assert_same(tuple(omnum.linalg.slogdet(a)), tuple(numpy.linalg.slogdet(numpy.array(a))))
        assert omnum.linalg.det(a).tolist() == [0, 0, -1] * 3


@pytest.mark.parametrize("dtype", DTYPES)
def test_what_is_built_on_them_and_on_products(dtype):
    stack = spectral.matrices(6000, 4, dtype)
    for program in listed("""
        np.linalg.matrix_power(a, 5); np.linalg.matrix_power(a, -2); np.linalg.matrix_power(a, 0); a @ a.mT; a[:, :3] @ a[0, :, :2]
        np.linalg.solve(a.reshape(2, -1, 4, 4), a[0]); np.linalg.solve(a[0], a); a.reshape(-1, 8, 12) @ a.reshape(-1, 12, 8)
        np.linalg.tensorsolve(np.eye(200).reshape(200, 10, 20) + a[0, 0, 0] / 99, a[:200, 0, 0])
    """):  # noqa: E501
        with settings(fallback="raise"):
            got = eval(program, {"np": omnum, "a": omnum.array(stack)})
        spectral.assert_close(got, eval(program, {"np": numpy, "a": stack}), program, 500)


@pytest.mark.parametrize(
    "call",
    listed("eig(a); eigh(a, 'U'); eigvalsh(a); eigvals(a); qr(a); qr(a, 'r'); svd(a[:, :3]); svdvals(a)"),
)
def test_other_stacks_are_spread_over_threads(call):
    stack = spectral.matrices(3000, 4, "float64")
    with settings(threads=3, fallback="raise"), counting() as change:
        got = eval(f"np.linalg.{call}", {"np": omnum, "a": omnum.array(stack)})
    assert change["delegated"] == 0
    assert_same(got, eval(f"np.linalg.{call}", {"np": numpy, "a": stack}))


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128", "int64"])
def test_one_small_matrix_has_numpys_bits_and_errors(dtype):
    for size, program in itertools.product(
        [1, 3, 20],
        listed("""
        solve(a, a.T); solve(a[::-1], a[0]); solve(a, a[:, :2]); solve(a, a[1:]); solve(a * 0, a)
        inv(a.T); inv(a[1:]); inv(a * 0); det(a); det(a * 0)
        cholesky(gram); cholesky(-abs(a)); norm(a[0]); norm(a[:, 0]); norm(a); det(a[0])
    """),
    ):
        host = spectral.sample((size, size), dtype)
        # Both take NumPy's product, since the last bits of a product may differ.
        gram = host @ host.T.conj()
        want, got = (
            outcome(eval, f"np.linalg.{program}", {"np": np, "a": np.array(host), "gram": np.array(gram)})
            for np in (numpy, omnum)
        )
        assert_same(got, want)
