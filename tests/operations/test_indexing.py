"""Indexing by arrays and masks, and `ufunc.at`, against NumPy."""

import itertools

import numpy
import pytest

import omnum
from support.agreement import agree, listed, whole_numbers
from support.compare import assert_same
from support.engine import DTYPES, IS_NUMPY_2_0, counting, settings

pytestmark = pytest.mark.usefixtures("natively", "quietly")

# Into an array of shape (4, 5, 6). `b` has positions below 4, and `c` is a mask of the array's shape.
INDICES = """
    b; b.T; b[0], b[1]; b, b.T[:1, :3].T[:2]; :, b; ..., b.T; 1, b; 1, :, b[0]; b[0], :, b[1]
    b[0], ..., 2; None, b, None; b[0], None, b[0]; :, b[0], ..., b[1]; ::-1, 1:4, -1 - b
    b.astype('uint8'); b.astype('int16') - 4; [0, 0, 3]; [[1], [2]], [0, 4]; []; (1, 1), 2:; b[:0]; b, :0
    numpy.array([3, -4]); b[0, 0, ...], b[1]; c; c[..., 0]; c[:, 0, 0]; :, c[0]; ..., c[0, 0]; 2, c[0]
    c[:, :, 0], 1; c[:, 0, 0], :, [1]; None, c; c & False; [True, False, True, True]; c[..., 0], ::2
    c.T.copy().T; b + 2; b - 5; :, :, [6]; b, b, b, b; c[0]; b, b.T; b * 0.5; c, 0; [0], 5; b, ..., ...
"""
SOURCES = [
    "a",
    "a.T.copy().T",
    "np.concatenate([a, a], 1)[::-1, ::2]",
    "a.transpose(1, 0, 2).copy().transpose(1, 0, 2)",
]
POSITIONS = numpy.array([[3, 0, 3], [1, 2, 3]])


def cube(dtype="float64"):
    return numpy.arange(120).reshape(4, 5, 6).astype(dtype), POSITIONS, whole_numbers((4, 5, 6), "int64") > 1


def written(np, target, index, values, how=None):
    target.__setitem__(index, values) if how is None else getattr(np, how).at(target, index, values)
    return target


def counted_like(np, selected):
    return np.arange(selected.size).reshape(selected.shape).astype(selected.dtype)


def agree_on_writes(program, *hosts):
    agree(program, *hosts, written=written, counted_like=counted_like)


@pytest.mark.parametrize("index", listed(INDICES))
@pytest.mark.usefixtures("either_path")
def test_any_index_reads_and_writes_as_numpys(index):
    for source in SOURCES:
        agree(f"{source}[{index}]", *cube())
        for how, values in itertools.product(
            [None, "add", "maximum"], ["70", f"counted_like(np, a[{index}])"]
        ):
            agree_on_writes(f"written(np, {source}, numpy.s_[{index}], {values}, {how!r})", *cube())


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.usefixtures("either_path", "each_instruction_set")
def test_every_dtype(dtype):
    agree("a[b], a[c], a[:, b, 1], a[..., b]", *cube(dtype))
    agree(
        "np.nonzero(a), np.where(a[0]), np.flatnonzero(a.T), np.argwhere(a)",
        *cube(dtype),
    )
    for index, values in [
        ("b", "a[0]"),
        ("c", "1"),
        ("c", "a[c][::-1]"),
        ("c[..., 0]", "a[0, 0]"),
        ("b, 1", "2.0"),
    ]:
        agree_on_writes(f"written(np, a, ({index}), {values})", *cube(dtype))
    kind = numpy.dtype(dtype).kind
    for how in {"b": ["add", "minimum"], "c": ["add", "subtract"]}.get(
        kind, ["add", "subtract", "minimum", "maximum"]
    ):
        for values in ["a[3]", "a[1, 0, 0]"] if dtype != "float16" else []:
            agree_on_writes(f"written(np, a, b, np.copy({values}), {how!r})", *cube(dtype))


@pytest.mark.parametrize(
    "program",
    [
        "np.take(a, b), a.take(b.T, 1), np.take(a.T, b, -1), a.take(7), a.take(-1, 2)",
        "np.take(a, [], 0)",
        "a.take(b * 9 - 11, 1, mode='wrap'), a.take(b * 9 - 11, 2, mode='clip'), a.take(b, out=a[0, :2, :3])",
        "np.take_along_axis(a, a.argsort(1)[:, ::-1], 1), np.take_along_axis(a[0, :2], b - 4, -1)",
        "np.take_along_axis(a, b[0], None), np.take_along_axis(a.T, c.T.astype('int8'), 0)",
        "np.put_along_axis(a, c.argmax(1, keepdims=True), -1, 1), a",
        "np.bincount(b[0]), np.bincount(b[0], minlength=9), np.bincount(b[1], a[1, 1, :3])",
        "np.bincount(c.ravel())",
        "np.bincount(b.astype('uint8')[:, 2] % 2, weights=b[:, 0], minlength=2)",
        "written(np, a, b, [1, 2, 3, 4, 5, 6]), written(np, a, c, numpy.int8(-3))",
        "written(np, a, b[0], a[None, None, 0])",
        "written(np, a, numpy.s_[:, [1, 2, 3]], a[:, :3]), written(np, b[0], b[0] % 3, b[1])",
        "written(np, a.astype('int8'), b, 300, 'add')",
        "written(np, a.astype('float32'), b, 0.5, 'subtract')",
        "written(np, a.astype('float32'), c, a[c] / 4, 'add')",
        "written(np, a.astype('int16'), b, 9, 'maximum')",
        "a.take(120)",
        "a.take(b, 3)",
        "a[:0].take(b, 0, mode='wrap')",
        "np.bincount(b[0] - 1)",
        "np.bincount(b)",
        "np.bincount(b[0], b[0, :2])",
        "np.take_along_axis(a, b, 0)",
        "np.nonzero(a[0, 0, 0, ...])",
        "written(np, a, c, a[:1, 0, :1])",
        "written(np, a, b, a[0, 0, :2])",
        "written(np, a.astype('int8'), b, 300)",
        "written(np, np.broadcast_to(a, a.shape), b, 1)",
    ],
    ids=lambda text: text[:40],
)
def test_functions_of_positions(program):
    # NumPy 2.0 still has a rule for the positions in an array with no axes.
    is_numpys = "[], 0" in program or (IS_NUMPY_2_0 and "nonzero(a[0, 0, 0, ...])" in program)
    with settings(min_size=0, fallback="allow" if is_numpys else "raise"):
        agree_on_writes(program, *cube())
    with settings(fallback="allow"):
        agree_on_writes(program, *cube())


@pytest.mark.parametrize("threads", [1, 3])
def test_large_arrays(threads):
    rng = numpy.random.default_rng(0)
    hosts = (
        rng.integers(0, 99, (700, 500)).astype("float32"),
        rng.integers(-500, 500, 300_001),
        rng.random((700, 500)),
    )
    with settings(threads=threads, fallback="raise"):
        agree("a[b, b[::-1]], a[b[:900]], a[:, b[:900]], np.bincount(b + 500), np.bincount(b % 7, b)", *hosts)
        for share in (0.001, 0.5, 1):
            agree(f"a[c < {share}], a.T[c.T < {share}], a[:, ::2][c[:, :250] < {share}]", *hosts)
            agree(
                f"np.nonzero(c < {share})",
                *hosts,
            )
            agree_on_writes(f"written(np, a, np.array(numpy.asarray(c) < {share}), 5)", *hosts)
        for how, index in itertools.product(
            [None, "add", "minimum"], ["b, b[::-1]", "b[:900]", ":, b[:900]", "c < 0.3"]
        ):
            agree_on_writes(
                f"written(np, a, numpy.s_[{index}], a[{index}] + counted_like(np, a[{index}]) % 5, {how!r})",
                *hosts,
            )


@pytest.mark.parametrize("size", [5, 200_000])
def test_an_index_out_of_range_raises_at_the_call_and_writes_nothing(size):
    x = omnum.zeros(size)
    for bad in (size, -size - 1):
        index = omnum.where(omnum.arange(size) == size - 1, bad, omnum.arange(size))
        for call in (x.__getitem__, x.take, lambda i: x.__setitem__(i, 1), lambda i: omnum.add.at(x, i, 1)):
            with pytest.raises(IndexError):
                call(index)
    assert not x.any()


def spoil_by_element(index):
    index[7] = 10**9


def spoil_in_place(index):
    index += 10**9


def spoil_by_index(index):
    omnum.add.at(index, [3], 10**9)


def spoil_through_numpy(index):
    numpy.asarray(index)[7] = 10**9


def spoil_by_bytes(index):
    index.view("uint8")[3] = 9


@pytest.mark.parametrize(
    "spoil", [spoil_by_element, spoil_in_place, spoil_by_index, spoil_through_numpy, spoil_by_bytes]
)
def test_a_write_outdates_what_was_known_of_an_index(spoil):
    x = omnum.ones(200_000)
    for index in (omnum.arange(x.size) % 9, omnum.array(numpy.arange(x.size))):
        assert x[index].sum() == x.size
        assert index[0] == 0
        spoil(index)
        with pytest.raises(IndexError):
            x[index]


def test_an_index_whose_range_is_known_fuses_and_needs_no_pass_of_its_own():
    host = numpy.random.default_rng(0).random(300_000)
    x = omnum.array(host)
    with counting() as change:
        total = (x[(omnum.arange(x.size) * 7 + 1) % x.size] > 0.5).sum()
    assert (total, change["kernels"]) == ((host[(numpy.arange(x.size) * 7 + 1) % x.size] > 0.5).sum(), 1)


def test_the_range_of_a_shifted_grid_is_known():
    table = omnum.ones((1002, 1002)) * 2
    with counting() as change:
        rows, columns = omnum.indices((1000, 1000))
        rows += 1
        columns += 1
        picked = table[rows, columns]
    assert (change["kernels"], picked.sum()) == (0, 2e6)
    columns += 2
    with pytest.raises(IndexError):
        table[rows, columns]


def test_the_neighbour_of_a_measured_index_is_not_measured():
    x, places = omnum.array(numpy.arange(300_000.0)), omnum.array(numpy.linspace(0, 9, 300_000))
    below = places.astype(int)
    above = below + 1
    x[below]
    before = omnum.stats()["kernels"].total()
    picked = x[above]
    assert (omnum.stats()["kernels"].total() - before, picked[-1]) == (0, 10)


def test_a_measured_range_is_kept():
    x, index = omnum.array(numpy.ones(300_000)), omnum.array(numpy.arange(300_000))
    x[index].sum()
    with counting() as change:
        x[index].sum()
    assert change["kernels"] == 1


@pytest.mark.parametrize(
    "write",
    [
        "m[5] = True",
        "m[:900_000] = True",
        "m |= x == 0",
        "m[[3, 4]] = True",
        "numpy.asarray(m)[7] = True",
        "m.view('uint8')[9] = 1",
        "m = m[::-1][:-1]; x = x[1:]",
    ],
)
def test_a_mask_is_counted_again_after_a_write(write):
    def picks(np):
        scope = {"numpy": numpy, "x": np.arange(3_000_000) % 1000}
        scope["m"] = scope["x"] > 900
        first = scope["x"][scope["m"]]
        exec(write, scope)
        return first, scope["x"][scope["m"]]

    assert_same(picks(omnum), picks(numpy))


def test_a_masked_assignment_of_a_scalar_fuses():
    host = numpy.random.default_rng(0).random(300_000)
    x = omnum.array(host)
    with counting() as change:
        y = x * 2
        y[y > 1.5] = 0
        y[y < 0.5] = 1
        assert_same(y + 1, numpy.where((host * 2 > 1.5) | (host * 2 < 0.5), 1, host * 2) + 1)
    assert change["kernels"] == 1


def test_a_pending_lookup_sees_the_table_as_it_was():
    table, index = omnum.array(numpy.arange(200_000.0)), omnum.arange(200_000)[::-1]
    before = table[index]
    table[index] = table
    table[index[:5]] = -1
    assert_same(before, numpy.arange(200_000.0)[::-1].copy())
    assert (table[0], table[-1]) == (199_999, -1)


def test_a_bad_index_is_reported_before_a_bad_value(either_path):
    x = omnum.zeros((0, 3), "uint64")
    with pytest.raises(IndexError):
        x[0, omnum.array([0, 1])] = -1
    with pytest.raises(OverflowError):
        x[:, omnum.array([0, 1])] = -1
