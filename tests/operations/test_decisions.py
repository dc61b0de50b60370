"""Where NumPy decides something, on exact data or among ties, omnum decides the same."""

import io
import itertools
import platform
import warnings

import numpy
import pytest

import omnum
from support.compare import assert_same, outcome
from support.engine import counting, delayed_device, settings

SIZE = 300_000


def both(program, **hosts):
    """What omnum gives or raises, and then NumPy."""
    return [
        outcome(eval, program, {"np": np, "n": SIZE} | {name: np.array(host) for name, host in hosts.items()})
        for np in (omnum, numpy)
    ]


def singular_among_regular(size, offset):
    """Every fifth has points in one plane, which are far from the origin."""
    random = numpy.random.default_rng(size)
    stack = random.integers(-9, 10, (1000, size, size)).astype(float)
    stack[::5, :, -2] = stack[::5, :, :-2].sum(2)
    stack[::5] += random.integers(0, offset, (200, 1, size))
    stack[::5, :, -1] = 1
    return stack


@pytest.mark.parametrize("device", ["cpu", "test", "opencl:0"])
@pytest.mark.parametrize(("size", "offset"), list(itertools.product([3, 4, 7], [1, 10**5, 10**8])))
def test_the_same_matrices_of_a_stack_are_singular(size, offset, device):
    delayed_device()
    stack = singular_among_regular(size, offset)
    is_singular = numpy.linalg.det(stack) == 0
    with omnum.use(device), counting() as change:
        assert_same(*both("np.linalg.det(a) == 0, np.linalg.slogdet(a).sign", a=stack))
        assert_same(*both("np.linalg.det(a)[::5]", a=stack))
    assert change["delegated"] == change["fallbacks"] == 0
    regular = stack[~is_singular]
    with omnum.use(device):
        omnum.linalg.inv(omnum.array(regular))
        for matrix in stack[is_singular][:8]:
            regular[7] = matrix
            assert (
                both("np.linalg.inv(a)", a=regular)
                == both("np.linalg.solve(a, a)", a=regular)
                == [numpy.linalg.LinAlgError] * 2
            )


@pytest.mark.parametrize("upper", [False, True])
def test_the_same_matrices_have_no_root(upper):
    stack = numpy.tile(numpy.eye(3), (400, 1, 1))
    for factor in numpy.random.default_rng(0).integers(-99, 99, (100, 3, 2)):
        stack[3] = factor @ factor.T
        assert_same(*both(f"np.linalg.cholesky(a, upper={upper})", a=stack), zero_signs=False)


def test_a_determinant_of_a_nan_warns_as_numpys_does():
    stack = singular_among_regular(3, 1)
    stack[1, 0, 0] = numpy.nan
    for name in "det", "slogdet":
        said = []
        for np in omnum, numpy:
            with warnings.catch_warnings(record=True) as caught:
                warnings.resetwarnings()
                str(getattr(np.linalg, name)(np.array(stack)))
            said.append([str(each.message) for each in caught])
        assert said[0] == said[1]


@pytest.mark.parametrize(
    "program",
    [
        "np.linalg.solve(a[:20, None], a[:30, :, :2])",
        "np.linalg.solve(np.broadcast_to(a[:9, None], (9, 50, 6, 6)), a[0, 0])",
        "np.linalg.solve(a[0].astype('float32'), a.astype('float32'))",
        "np.linalg.solve(a[:300].reshape(-1, 1, 20, 20)[:27] + 99 * np.eye(20), a[:50].reshape(-1, 20, 2))",
        "np.linalg.solve(a[:100].reshape(60, 60) + 99 * np.eye(60), a.reshape(3, -1, 60, 2))",
        "np.linalg.det(windows(a.reshape(-1, 200), (6, 6)))",
        "np.einsum('ij,jk->ik', windows(a.ravel(), 36), a[:6].reshape(36, 6))",
        "np.einsum('hwij,oij->how', windows(a.reshape(-1, 200).astype('float32'), (6, 6)), a[:5])",
        "np.einsum('ij,jk->ki', np.broadcast_to((a[0, 0] > 0).astype('int8'), (10**6, 6)), a[0])[:, :99]",
    ],
)
def test_broadcast_and_overlapping_operands(program):
    a = numpy.random.default_rng(0).normal(size=(2000, 6, 6)) + 9 * numpy.eye(6)
    with settings(fallback="raise"):
        got, want = both(program.replace("windows", "np.lib.stride_tricks.sliding_window_view"), a=a)
    assert (got.dtype, got.strides) == (want.dtype, want.strides)
    numpy.testing.assert_allclose(got, want, 0, abs(want).max() * 100 * numpy.finfo(want.dtype).eps)


def rows_to_sort():
    random = numpy.random.default_rng(1)
    distinct = random.normal(size=SIZE)
    one_tie, two_nans, one_zero = distinct.copy(), distinct.copy(), numpy.maximum(distinct, 0)
    one_tie[5], two_nans[[7, 99_999]], one_zero[11] = one_tie[-9], numpy.nan, -0.0
    rounded = distinct.round(1)
    return (
        distinct,
        one_tie,
        two_nans,
        one_zero,
        rounded,
        *(
            (distinct * scale).astype(dtype)
            for scale, dtype in [(1, "f2"), (1, "f4"), (9, "i1"), (9, "i8"), (1e17, "i8"), (1e5, "i4")]
        ),
    )


@pytest.mark.parametrize("threads", [1, 3, 64])
def test_ties_are_in_numpys_order_on_any_number_of_threads(threads):
    programs = "np.argsort(a), np.argsort(a, kind='heapsort'), np.argsort(a, stable=True), "
    programs += "np.argpartition(a, 99), np.sort(a)"
    with settings(threads=threads):
        for row in rows_to_sort():
            # On ARM, NumPy's own sort puts zeros of both signs in another order at each call.
            assert_same(*both(programs, a=row), zero_signs=platform.machine() != "aarch64")
            assert_same(
                *both(
                    "np.unique(a, False, True), np.median(a), np.quantile(a, [0.1, 0.5], method='lower')",
                    a=row,
                ),
                zero_signs=False,
            )


@pytest.mark.parametrize("dtype", ["float32", "float64", "uint32", "int64"])
def test_a_row_is_split_among_many_threads(dtype):
    row = abs(numpy.random.default_rng(2).normal(size=3_000_000) * 1e8).astype(dtype)
    if row.dtype.kind == "f":
        row[::3], row[1::50] = numpy.nan, numpy.inf
    with settings(threads=64):
        assert_same(
            *both(
                "np.sort(a), np.argsort(a, stable=True), np.nanmedian(a), "
                "np.quantile(a[1::3], np.arange(9) / 9, method='lower')",
                a=row,
            )
        )


@pytest.mark.parametrize(
    "values",
    ["v", "v.astype('int64') + 2**24 + 1", "0.1", "np.float64(0.1)", "2**-24 + 2**-50", "3", "v * 1j"],
)
@pytest.mark.parametrize("name", ["add", "subtract"])
@pytest.mark.usefixtures("natively")
def test_at_rounds_each_step_to_the_arrays_dtype(name, values):
    random = numpy.random.default_rng(3)
    hosts = {
        "a": numpy.ones(500, "complex64" if "j" in values else "float32"),
        "i": random.integers(0, 500, SIZE),
        "v": random.normal(size=SIZE),
    }
    assert_same(*both(f"np.{name}.at(a, i, {values}), a", **hosts))


@pytest.mark.parametrize("number", ["3", "300", "-1", "1.5"])
def test_a_python_number_in_at_and_outer_is_as_weak_as_in_this_numpy(number):
    hosts = {"a": numpy.ones(SIZE, "uint8"), "i": numpy.arange(SIZE) // 2}
    for program in (
        f"np.add.at(a, i, {number}), a",
        f"np.add.outer(a, {number})",
        f"np.multiply.outer({number}, a)",
    ):
        assert_same(*both(program, **hosts))


@pytest.mark.parametrize(
    "values", ["np.zeros(n)", "np.ones(n) * 2", "np.full(n, 3.0) + 1", "a[a % 4 != 1][:n]", "a[:n] * 2"]
)
@pytest.mark.parametrize("more", [-5, 0, 5])
def test_a_masked_assignment_takes_as_many_values_as_it_picks(values, more):
    found = []
    for np in omnum, numpy:
        a = np.arange(SIZE) + 1.0
        given = eval(values, {"np": np, "a": a, "n": SIZE // 2 + more})
        found.append((outcome(a.__setitem__, a % 2 == 0, given), a))
    assert_same(*found)


@pytest.mark.usefixtures("quietly")
@pytest.mark.parametrize(
    "program",
    [
        "np.pad(np.ones((4 * n, 2), 'uint8'), 1, constant_values=((0, -1), (0, 300)))",
        "np.pad(np.ones((4 * n, 2), 'int16'), 1, constant_values=np.nan)",
        "np.pad(np.ones((4 * n, 2), 'int8'), 1, constant_values=(1.5, 2**70))",
        "np.pad(np.ones((4 * n, 2)), 1, constant_values=(1j, 2))",
        "np.power(0j, np.linspace(-1, 1, n) + 0.5j)",
        "np.power(np.inf + 0j, np.linspace(-1, 1, n) + 0.5j)",
        "np.nanpercentile(np.arange(n * 1.0).reshape(-1, 4).T, [25, 75], axis=1)",
        "np.nanquantile(np.arange(n * 1.0).reshape(-1, 4, 5), [0.25, 0.75], 1)",
        "np.histogram(np.arange(n * 1.0), edges := np.linspace(0, 9, 4))[1] is edges",
    ],
)
def test_the_corners_of_composed_functions(program):
    assert_same(*both(program))


@pytest.mark.usefixtures("each_instruction_set")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("angle", "exact"),
    [("arctan2(one, one)", 45), ("arctan(one)", 45), ("arctan2(one, -one)", 135), ("arccos(one / 2)", 60)],
)
def test_an_easy_angle_has_its_whole_degrees_or_is_numpys(angle, exact, dtype):
    for one in numpy.ones(100, dtype), numpy.ones((), dtype):
        got, want = (numpy.ravel(each)[0] for each in both(f"np.degrees(np.{angle})", one=one))
        assert int(got) == exact or got == want


def test_an_archive_is_of_numpys_type_and_only_ours_gives_our_arrays():
    file = io.BytesIO()
    numpy.savez(file, x=numpy.ones(3))
    ours, theirs = (np.load(io.BytesIO(file.getvalue())) for np in (omnum, numpy))
    assert type(ours) is type(theirs)
    assert (type(ours["x"]) is omnum.Array, type(theirs["x"]) is numpy.ndarray) == (True, True)
