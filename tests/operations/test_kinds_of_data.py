"""Data for which a call takes another way: sparse masks, sorted rows, bunched tables and overlaps."""

import itertools

import numpy
import pytest

import omnum
from support.agreement import agree, listed, whole_numbers
from support.compare import assert_same
from support.engine import counting, settings

pytestmark = pytest.mark.usefixtures("natively")

SPARSE = """
    np.sqrt(a, out=b, where=c); np.add(a, 1, out=b, where=c); np.floor_divide(7, a, out=b, where=c)
    np.copyto(b, a, where=c) or b; np.copyto(b, 5, where=c) or b; np.add(a[0], a, out=b, where=c[:, :1])
    np.power(a, np.array([2.0]), out=b, where=c); np.add(a, a[::-1], out=a, where=c)
    np.negative(a.T, out=b.T, where=c.T); np.add(a, 1, out=b, where=np.array(c & False))
    np.add(2, 1, out=b, where=c)
"""


@pytest.mark.parametrize("program", listed(SPARSE))
@pytest.mark.parametrize("side", [60, 300])
def test_a_sparse_mask(program, side):
    """The elements that it leaves out would warn, and that is an error here."""
    mask = numpy.random.default_rng(0).random((side, side)) < 0.01
    mask[3, 0] = True
    values = numpy.where(mask, whole_numbers(mask.shape, float) + 1, -(whole_numbers(mask.shape, float) % 2))
    agree(program, values, whole_numbers(mask.shape, "float32"), mask)


def test_a_costly_function_is_computed_only_where_a_sparse_mask_says():
    x, out = omnum.array(numpy.full(10**6, 3.0)), omnum.array(numpy.zeros(10**6))
    mask = omnum.array(numpy.arange(10**6) % 1000 == 0)
    omnum.synchronize()
    omnum.power(x, 1.7, out=out, where=mask)
    assert "1,000,000 elements" not in str(omnum.explain(out))
    assert omnum.count_nonzero(out) == 1000


@pytest.mark.parametrize(
    "program", listed("np.median(a); np.percentile(a, [1, 50]); np.median(a.reshape(2, -1), 1)")
)
def test_order_statistics_of_sorted_rows(program):
    rising = numpy.arange(100_000.0)
    for row in (
        rising,
        rising * 0,
        rising // 999,
        numpy.roll(rising, -1),
        numpy.append(rising[1:], numpy.nan),
    ):
        agree(program, row)


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_search_by_buckets(side):
    even = numpy.linspace(-1, 1, 500)
    tables = [
        even,
        even**3,
        even.round(2),
        even * 1e308,
        even.astype("float32"),
        2**60 + numpy.arange(500) * 99,
    ]
    for table in [*tables, numpy.append(even, numpy.nan), numpy.append(even, numpy.inf)]:
        beside = (
            (table + 1, table - 1)
            if table.dtype.kind == "i"
            else (numpy.nextafter(table, 9), [numpy.nan, -numpy.inf])
        )
        keys = numpy.resize(numpy.concatenate([table, *beside, table * 0]).astype(table.dtype), 50_000)
        agree(f"np.searchsorted(a, b, {side!r})", table, keys)


@pytest.mark.parametrize("size", [9, 5000, 100_000])
@pytest.mark.parametrize("move", ["a[2:] = a[:-2]", "a[:-1] = a[1:]", "a[1:] = a[:-1][::-1]", "a[1:] = a[2]"])
def test_a_move_within_an_array_spares_its_pending_readers(move, size):
    for keeps_reader in (False, True):
        results = []
        for np in (numpy, omnum):
            a = np.array(numpy.arange(size * 2.0).reshape(size, 2))
            before = a * 2 if keeps_reader else 0
            exec(move, {"a": a})
            results.append([a, before])
        assert_same(results[1], results[0])


@pytest.mark.usefixtures("either_path", "each_instruction_set")
@pytest.mark.parametrize("length", [5, 64, 200, 70_000])
def test_a_search_of_booleans(length):
    rows = numpy.arange(length) == numpy.array([0, 3, length // 2, length - 1, -1])[:, None]
    agree("a.argmax(1), (~a).argmin(1), a.argmin(1), (a | a[::-1]).argmax(1), (a & True).argmax()", rows)


@pytest.mark.parametrize("size", [0, 6, 6000, 60_000])
@pytest.mark.parametrize("value", listed("4; 5; 2.0; 2.5; np.nan; -1; 300; True; [4, 9]; a[:1]; np.int8(3)"))
def test_membership(value, size):
    with settings(fallback="allow"):
        agree(f"({value} in a, {value} in a * 2, 'text' in a)", whole_numbers((size // 2, 2), "uint8"))


@pytest.mark.parametrize(
    ("reduction", "dtype"),
    [
        *itertools.product(listed("sum; prod; any; all; mean"), ["bool", "int8", "float32"]),
        *itertools.product(["min", "max"], ["bool", "int8"]),
    ],
)
def test_a_short_reduction_across_pieces_stores_only_its_result(reduction, dtype):
    a = whole_numbers((200, 200), dtype)
    for join, axis in (("stack", 0), ("dstack", 2)):
        with counting() as change:
            agree(f"np.{join}([a, a.T, a[::-1]]).{reduction}({axis})", a)
        assert change["bytes_allocated"] <= a.nbytes + a.size * getattr(a, reduction)().itemsize


@pytest.mark.usefixtures("each_instruction_set")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("size", [70_002, 270_002, 1_000_006])
def test_a_product_of_stored_vectors_has_the_bits_of_a_fused_one(size, dtype):
    x, y = (omnum.array(host) for host in numpy.random.default_rng(0).normal(size=(2, size)).astype(dtype))
    for threads in (1, 3, 8):
        with settings(threads=threads):
            assert x @ y == (x * 1) @ y == (x * y).sum()
            norms = {omnum.linalg.norm(each) for each in (x, x * 1, x.reshape(2, -1), x.reshape(2, -1) * 1)}
            # One that fits the cache is the BLAS's.
            squares = (x * x).sum() if size >= 2**18 else numpy.asarray(x).dot(numpy.asarray(x))
            assert norms == {numpy.sqrt(squares)}


def test_a_signature_serves_vectors_of_any_length_and_no_other_layout():
    host = numpy.arange(24.0)
    for length in (5, 1, 9, 0, 2, 9):
        for program in (
            "a[:n] + a[1:n + 1]",
            "a[:n] + a[:1]",
            "a[:1] + a[:n]",
            "a[:2 * n:2] + a[:n]",
            "a[:n] + a[:5]",
        ):
            with settings(fallback="allow"):
                agree(program, host, n=length)
        agree("a[:n] + a[:2 * n].reshape(2, n), np.add(a[:n], 1, out=a[12:12 + n])", host, n=length)


def test_results_that_are_read_at_once_stop_being_recorded_until_work_fuses():
    x = omnum.array(numpy.ones(5000))
    with counting() as change:
        assert sum((x + step)[0] for step in range(200)) == 200 + 199 * 100
    assert change["runs"] < 30
    for step in range(200):
        assert (x + step)[0] == 1 + step
    for _ in range(20):
        assert (x * 2 + x * 3 + 1)[0] == 6
    assert len(omnum.explain(x * 2 + 1).kernels) == 1


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("operator", "+-*/")
def test_an_ndarray_or_a_matrix_on_the_left(operator):
    with settings(fallback="allow"):
        for left in ("numpy.array(a)", "numpy.matrix(numpy.array(a))", "numpy.ma.array(numpy.array(a))"):
            agree(f"{left} {operator} (np.eye(3) + 1), np.identity(3)", whole_numbers((3, 3), float))
