"""Scans, sorts, and the functions that are composed of native ones, against NumPy."""

import itertools
import warnings

import numpy
import pytest

import omnum
from support.agreement import agree, whole_numbers
from support.compare import assert_same, outcome
from support.edges import edges
from support.engine import DTYPES, counting, settings

REAL = [dtype for dtype in DTYPES if "complex" not in dtype]
NO_HALF = [dtype for dtype in DTYPES if dtype != "float16"]
SOURCES = ["a", "a.T", "a[::-1, :, ::2].transpose(1, 2, 0)"]


@pytest.fixture(autouse=True)
def _composing(quietly):
    with settings(min_size=0, fallback="raise"):
        yield


def lines(text):
    return pytest.mark.parametrize(
        "program", [line.strip() for line in text.strip().splitlines()], ids=lambda t: t[:40]
    )


def agree_in_each_layout(program, dtypes, **options):
    for dtype, source in itertools.product(dtypes, SOURCES):
        agree(f"(lambda a: ({program}))({source})", whole_numbers((3, 4, 6), dtype), **options)


@lines("""
    np.tile(a, 2), np.tile(a, (2, 1, 1, 3)), np.tile(a, (1, 1, 1, 1)), np.tile(a[0], [3, 0]), np.tile(a[0, 0, 0, ...], 3)
    np.repeat(a, 2), a.repeat(3, 0), np.repeat(a, 1, axis=-1), np.repeat(a, 0, 1)
    np.meshgrid(a[0, 0], a[1]), np.meshgrid(a[0, 0], [1, 2], a[:, 0, 0], indexing='ij'), np.meshgrid(a, a, sparse=True)
    np.triu(a), np.tril(a), np.triu(a[0], 2), np.tril(a[1], -1), np.triu(a[0, 0], -1), np.tril(a, 9)
    np.diff(a), np.diff(a, 2, 0), np.diff(a, axis=1, prepend=0), np.diff(a, 9), np.diff(a, append=a, prepend=a[..., :1])
    np.pad(a, 1), np.pad(a, (0, 2), constant_values=(1, 3)), np.pad(a, [(1, 0), (0, 0), (2, 3)], constant_values=1)
    [np.pad(a, w, mode) for mode in ('edge', 'wrap', 'reflect', 'symmetric') for w in (0, (1, 2), 3, (11, 0))]
    np.sort(a), np.sort(a, 0), np.sort(a, None), a.argsort(stable=True), np.argsort(a, 1, 'stable'), np.sort(a[:0], 0)
    a.sort(1), a
    np.add.reduce(a), np.multiply.reduce(a % 2 if a.dtype.kind != 'c' else a == 1, (0, 2)), numpy.add.reduce(a, None, keepdims=True)
    np.logical_and.reduce(a, 1), np.logical_or.reduce(a), np.logical_or.accumulate(a, 1), np.logical_and.accumulate(a)
    np.add.outer(a[0], a[1, 0]), np.multiply.outer(a, 2), numpy.equal.outer(a[0, 0], [1, 2])
    np.isclose(a, a[::-1]), np.isclose(a, 1.9, 0.1), np.isclose(2, a, atol=1), np.allclose(a, a), np.array_equal(a, a[::-1])
    np.tensordot(a, a.T, 1), np.tensordot(a, a, ([0, 2], [0, 2])), np.tensordot(a[0], a[1], 0), np.tensordot(a, a, 3)
    np.tensordot(a, a[0], (-1, 1)), np.tensordot(a, a, [(2, 0), [-1, 0]]), np.tensordot(a, a[0]), np.tensordot(a[:, :0], a[0, :0])
    np.hstack((a, a)), np.hstack([a[0, 0], 1, [2.5], a[0, 0, 0, ...]]), np.vstack([a[0], [1] * 6, a[1, 1]]), np.vstack([1, a[0, 0, :1]])
    np.column_stack((a[0, :, 0], a[1], [1, 2, 3, 4])), np.column_stack([a, a]), np.append(a, 1), np.append([], a), np.append(a, a, 1)
    np.moveaxis(a, 0, -1), np.moveaxis(a, (2, 0), [0, 1]), np.expand_dims(a, -1), np.expand_dims(a, 1), np.atleast_2d(a[0, 0]), np.atleast_1d(a)
    np.moveaxis(a, (0, 0), (1, 2))
    np.moveaxis(a, (0, 1), (2, -1))
    np.expand_dims(a, 4)
    np.vstack([a[0], a[0, 0, 1:]])
    np.append(a, a[0], 0)
    np.tensordot(a, a, ([0, 0], [0, 0]))
    np.tile(a, -1)
    np.repeat(a, -1)
    np.repeat(a, 2, 3)
    np.diff(a, -1)
    np.pad(a, -1)
    np.pad(a, (1, 2, 3))
    np.meshgrid(a, indexing='ji')
    np.sort(a, 3)
    np.sort(a, kind='best')
    np.tensordot(a, a[:, :1], 3)
    np.isclose(a, a[:, :2])
    np.searchsorted(a, a)
""")  # noqa: E501
def test_every_dtype(program):
    agree_in_each_layout(program, DTYPES, zero_signs=False)


@lines("""
    np.cumsum(a), a.cumsum(0), np.cumsum(a, -1, 'complex128'), a[:2, :2, :2].cumprod(1), np.cumsum(a[:0], 1), a[:1].cumsum(0)
    np.add.accumulate(a), np.multiply.accumulate(a, 1), np.maximum.accumulate(a, 2), numpy.minimum.accumulate(a, axis=1)
    np.cumsum(a, 3)
    np.einsum('ijk->kji', a), np.einsum('ijk->j', a), np.einsum('ijk->', a), np.einsum('iij->ji', a[:3, :3]), np.einsum('iii', a[:3, :3, :3])
    np.einsum('ijk,ijk->ik', a, a), np.einsum('ijk,ilm', a, a), np.einsum('ijk,ijk', a, a), np.einsum('Bjk,Blk->Bjl', a, a)
    np.einsum('...k,...k->...', a, a[0]), np.einsum('i...,i', a, a[:, 0, 0]), np.einsum('ijk,ijk->kj', a, a[:1, :, :1])
    np.einsum('ij,kj,kl->il', a[0], a[1], a[2]), np.einsum('i,j', a[0, 0], a[1, 1]), np.einsum(',ij', 2, a[0]), np.einsum(' b a ', a[0])
    np.einsum('ij,kj,kl->il', a[0], a[1], a[2], optimize=True) + 0, np.einsum('abj,cdj->dbca', *[np.tile(a, 2)] * 2)
    np.einsum('ij,jk', a, a)
    np.einsum('ijk,ijk', a, a[:, :2])
    np.einsum('ijk->l', a)
""")  # noqa: E501
def test_every_dtype_but_float16(program):
    agree_in_each_layout(program, NO_HALF, zero_signs=False)


@lines("""
    np.unique(a), np.unique(a, True), np.unique(a, return_inverse=True), np.unique(a, True, True, True)
    [np.searchsorted(np.sort(a, None)[:n], a, side) for side in ('left', 'right') for n in (0, 1, 2, 7, 64)]
    np.sort(a, None).searchsorted(2.5), np.searchsorted(a[0, 0], [1, 3], sorter=a[0, 0].argsort())
    np.maximum.reduce(a, 1), np.minimum.reduce(a, (0, 1)), np.nanmax(a), np.nanargmin(a, 1), np.nansum(a, 0)
""")
def test_real_dtypes(program):
    agree_in_each_layout(program, REAL)


@pytest.mark.parametrize("dtype", DTYPES)
def test_edge_values_are_ordered_as_by_numpy(dtype):
    x = numpy.random.default_rng(1).choice(edges(dtype), (3, 200))
    agree("np.sort(a, stable=True), np.argsort(a, stable=True), np.sort(a, 0)", x, zero_signs=False)
    if dtype in REAL:
        agree("[np.searchsorted(np.sort(a[0]), a, side) for side in ('left', 'right')]", x)
        agree("np.unique(a, True, True, True), np.unique(a, equal_nan=False)", x, zero_signs=False)
    agree("np.isclose(a, a[::-1]), np.isclose(a, a[0], equal_nan=True), np.array_equal(a, a, True)", x)


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_long_sorts_and_scans(threads):
    rng = numpy.random.default_rng(2)
    floats = numpy.where(rng.random(400_000) < 0.01, numpy.nan, rng.normal(size=400_000))
    with settings(threads=threads, fallback="raise"):
        for x in (
            floats,
            floats.astype("float32"),
            rng.integers(0, 3, 400_000),
            numpy.zeros(400_000, "int32"),
        ):
            agree("np.sort(a), np.sort(a.reshape(400, -1), 0), np.argsort(a.reshape(8, -1), stable=True)", x)
            agree("np.cumsum(a), a.reshape(4, -1).cumsum(0), np.maximum.accumulate(a.reshape(400, -1), 1)", x)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int16", "uint8"])
def test_histograms(dtype):
    # Tenths lie on edges, or a rounding away from them.
    x = (numpy.random.default_rng(3).integers(0, 100, (50, 40)) / 10).astype(dtype)
    for arguments in (
        "",
        "99",
        "7, (0.1, 7.1)",
        "30, (-1, 2), True",
        "[0, 0.3, 0.3, 5, 9]",
        "np.linspace(1, 8, 15), density=True",
        "5, weights=b",
        "[1, 2, 7], weights=b / 4",
        "0",
        "[3, 1]",
        "4, (2, 1)",
    ):
        agree(f"np.histogram(a, {arguments})", x, whole_numbers(x.shape, "int32"))
    agree("np.histogram(a * 0)", x)
    agree("np.histogram(np.where(a > 5, np.nan, a), 4, (0, 9))", x)
    agree("np.histogram(np.where(a > 5, np.nan, a))", x)


def assert_close(got, want):
    assert (type(got) is omnum.Array) == (type(want) is numpy.ndarray)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    numpy.testing.assert_allclose(got, want, rtol=8 * numpy.finfo(want.dtype).eps)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_reductions_that_skip_nans(dtype):
    x = whole_numbers((3, 4, 7), dtype) + 1
    x.flat[::5] = numpy.nan
    for axis in (None, 0, -1):
        for name in ("sum", "max", "min", "argmax", "argmin", "cumsum", "mean"):
            agree(f"np.nan{name}(a, {axis}), np.nan{name}(a.T, axis={axis})", x)
        agree(f"np.nanprod(a[:2, :2], {axis}, keepdims=True), np.nancumprod(a[:2, :2, :2], {axis})", x)
        for name, options in itertools.product(["nanvar", "nanstd"], [{}, {"ddof": 1, "keepdims": True}]):
            assert_close(
                getattr(omnum, name)(omnum.array(x), axis, **options),
                getattr(numpy, name)(x, axis, **options),
            )
    agree("np.nanmax(a, 1), np.nanargmax(a, 1)", numpy.array([[numpy.nan, -numpy.inf], [2, 1]], dtype))


@pytest.mark.parametrize("dtype", ["int64", "uint8", "bool"])
@pytest.mark.parametrize("name", ["nansum", "nanprod", "nanmean", "nanvar", "nanstd"])
def test_a_nan_reduction_in_integers_is_numpys(name, dtype):
    with settings(fallback="allow"):
        for axis in (None, 0):
            host = numpy.arange(12).reshape(4, 3) % 5
            got, want = (outcome(getattr(np, name), np.array(host), axis, dtype) for np in (omnum, numpy))
            assert_same(got, want)


@pytest.mark.parametrize("name", ["nanmax", "nanmin", "nanmean", "nanstd", "nanargmax"])
def test_a_line_of_nans_gets_numpys_warning_or_error(name):
    x = omnum.array([[numpy.nan, numpy.nan], [1, 2]])
    with settings(fallback="allow"), warnings.catch_warnings():
        warnings.simplefilter("default")
        with pytest.raises(ValueError, match="All-NaN") if "arg" in name else pytest.warns(RuntimeWarning):
            assert numpy.isnan(getattr(omnum, name)(x, 1)[0])


@pytest.mark.parametrize("dtype", ["int8", "float32", "float64", "complex64"])
def test_norms(dtype):
    x = whole_numbers((3, 4, 7), dtype) + 1
    cases = [(None, None), *itertools.product([None, 0, 1, 2, 3, -1, 0.5, numpy.inf, -numpy.inf], [0, -1])]
    cases += itertools.product([None, "fro", 1, -1, numpy.inf, -numpy.inf], [(0, 1), (2, 0)])
    for (order, axis), keepdims in itertools.product(cases, [False, True]):
        assert_close(
            omnum.linalg.norm(omnum.array(x), order, axis, keepdims),
            numpy.linalg.norm(x, order, axis, keepdims),
        )
    for arguments in ("a, 1", "a, 'fro', 0", "a, 3, (0, 1)", "a, None, (1, 1)"):
        agree(f"np.linalg.norm({arguments})", x)


def test_a_transposing_einsum_is_a_view():
    x = omnum.zeros((3, 3))
    omnum.einsum("ii->i", x)[:] = 1
    omnum.einsum("ij->ji", x)[0, 2] = 5
    assert_same(x, numpy.array([[1.0, 0, 0], [0, 1, 0], [5, 0, 1]]))


def test_small_calls_are_numpys_and_no_fallbacks():
    x = omnum.array([3.0, 1, 2])
    with settings(min_size=1000, fallback="raise"), counting() as change:
        assert_same(omnum.unique(omnum.pad(omnum.tile(x, 2), 1)), numpy.arange(4.0))
    assert change["kernels"] == change["fallbacks"] == 0


@pytest.mark.parametrize(("threads", "is_ours"), [(1, False), (2, False), (8, True)])
def test_a_function_that_gains_only_by_threads_pays_sooner_with_more(threads, is_ours):
    host = numpy.arange(2_400.0)
    with settings(min_size=100, large_size=1000, threads=threads), counting() as change:
        assert_same(omnum.diff(omnum.array(host)), numpy.diff(host))
    assert change["delegated"] == (0 if is_ours else 1)


def test_grids_and_triangles_fuse_with_their_use():
    with settings(min_size=500), counting() as change:
        x, y = omnum.meshgrid(omnum.array(numpy.arange(500.0)), omnum.array(numpy.arange(400.0)))
        total = omnum.triu(x * y).sum()
    assert total == numpy.triu(numpy.outer(numpy.arange(400), numpy.arange(500))).sum()
    assert change["bytes_allocated"] < 100_000


def test_subclasses_keep_their_own_rules():
    masked = numpy.ma.array([1.0, 2, 3], mask=[0, 1, 0])
    with settings(fallback="allow"):
        assert omnum.isclose(omnum.ones(3), masked).mask.tolist() == [False, True, False]
