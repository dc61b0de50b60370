"""The quicker ways for small and middling work give what the general ones do."""

import numpy
import pytest

import omnum as np
from support.compare import assert_same
from support.engine import counting, run_python

MIDDLING = 40_000


def test_a_small_array_that_pending_work_reads_is_not_reused():
    small = np.arange(4.0) + 1
    large = np.ones((MIDDLING, 1)) * small
    del small
    assert (np.arange(4.0) - 9).sum() == -30
    assert large[-1].tolist() == [1, 2, 3, 4]


def test_a_reused_buffer_knows_nothing_of_its_past():
    table = np.arange(2000)
    for last in (5, 2000):
        index = np.full((300, 1), 0) + last
        if last < len(table):
            assert table[index].sum() == 1500
        else:
            with pytest.raises(IndexError):
                table[index]
        del index


def test_a_write_by_index_reads_its_values_first():
    x = np.arange(4.0) + 0
    x[np.array([3, 2, 1, 0])] = x
    assert x.tolist() == [3, 2, 1, 0]


def test_an_overlapping_write_is_right_before_and_after_it_has_a_plan():
    x, host = np.array(numpy.arange(MIDDLING, dtype="int32")), numpy.arange(MIDDLING, dtype="int32")
    for _ in range(40):
        for each in (x, host):
            each[1:] += each[:-1]
            each[0]
    numpy.testing.assert_array_equal(x, host)


@pytest.mark.parametrize("size", [1, 1023, 1025, 2**20 + 1, 5_000_000])
def test_any_and_all_find_an_element_wherever_it_is(size):
    for place in {0, size // 2, size - 1}:
        x = np.zeros(size, "int8")
        assert not (x > 0).any()
        x[place] = 1
        assert ((x > 0).any(), (x == 0).all(), (x < 2).all()) == (True, False, True)
        mask = x > 0
        np.synchronize()
        assert (mask.any(), mask[::-1].any(), mask[place + 1 :].any()) == (True, True, False)


def test_any_stops_at_its_answer():
    x = np.arange(10**7)
    assert np.broadcast_to(x[:, None] == 5, (x.size, x.size)).any()


def test_a_mean_is_computed_each_time_that_it_is_timed():
    x = np.array(numpy.arange(2.0**19) % 2)
    with counting() as change:
        assert (x.mean(), x.mean()) == (0.5, 0.5)
    assert change["kernels"] == 2


@pytest.mark.usefixtures("quietly", "each_instruction_set")
@pytest.mark.parametrize("dtype", [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)])
def test_integer_division_by_a_scalar_is_numpys(dtype):
    least, most = numpy.iinfo(dtype).min, numpy.iinfo(dtype).max
    rng = numpy.random.default_rng(0)
    edges = {
        least,
        least + 1,
        least // 2,
        -7,
        -2,
        -1,
        0,
        1,
        2,
        3,
        7,
        64,
        most // 2,
        most // 2 + 1,
        most - 1,
        most,
    }
    edges = numpy.array([each for each in edges if each >= least], dtype)
    host = numpy.concatenate([edges, rng.integers(least, most, 300, dtype)])
    for divisor in host[:40]:
        assert_same(np.array(host) // divisor, host // divisor)
        assert_same(np.array(host) % divisor, host % divisor)


@pytest.mark.parametrize("size", [1, 64, 65, 1025, 70_000, 2**20 + 5])
def test_the_first_true_and_the_first_false_are_found_wherever_they_are(size):
    for place in {0, size // 3, size // 2, size - 1}:
        mask = numpy.arange(size) >= place
        assert (np.array(mask).argmax(), np.array(~mask).argmin()) == (place, place)
    assert np.array(numpy.zeros(size, bool)).argmax() == 0


@pytest.mark.parametrize("true", [1, 128, 255])
@pytest.mark.parametrize("shape", [(300, 1, 299), (3, 5, 40), (7, 1, 6000), (40, 30, 700), (2, 1, 200_000)])
def test_each_row_of_a_mask_is_settled_by_its_first_true_or_false(shape, true):
    rng = numpy.random.default_rng(0)
    for reach in (9, shape[-1] // 8, shape[-1] + 9):
        marked = numpy.arange(shape[-1]) == rng.integers(0, reach, (*shape[:-1], 1))
        for mask in (marked, ~marked):
            ours = np.array(mask * numpy.uint8(true)).view(bool)
            for axis in (-1, 1, 0):
                assert_same(ours.argmax(axis), mask.argmax(axis))
                assert_same(ours.argmin(axis, keepdims=True), mask.argmin(axis, keepdims=True))
            for axes in (-1, (1, 2), (0, 2), None):
                assert_same(ours.any(axes), mask.any(axes))
                assert_same(ours.all(axes, keepdims=True), mask.all(axes, keepdims=True))


def test_rows_that_are_settled_early_start_no_kernel():
    mask = np.array(numpy.random.default_rng(0).random((1000, 1000)) < 0.5)
    with counting() as counts:
        assert mask.any(1).all()
        assert mask.argmax(1).max() < 64
    assert counts["kernels"] == 0


@pytest.mark.parametrize("share", [0.002, 0.1, 0.9])
def test_a_product_of_booleans(share):
    a, b = numpy.random.default_rng(0).random((2, 3, 70, 200)) < share
    assert_same(np.array(a) @ np.array(b).mT, a @ b.mT)
    assert_same(np.array(a).mT[0, ::-1] @ np.array(b)[1], a.mT[0, ::-1] @ b[1])


def test_a_search_down_a_few_long_columns_finds_the_first():
    host = numpy.random.default_rng(0).integers(0, 500, (40_000, 3)).astype(float)
    host[30_000:30_002, 1] = numpy.nan
    assert_same(np.array(host).argmax(0), host.argmax(0))
    assert_same(np.array(host).argmin(0), host.argmin(0))


@pytest.mark.parametrize("length", [0, 4, 40_000])
def test_an_array_of_our_arrays(length):
    def program(np):
        x = np.arange(length * 2 + 9.0)
        rows = [x[j : j + 2 * length : 2] for j in range(5)]
        grid = np.array([(x[:length] * 2).reshape(2, -1 if length else 0).T] * 300)
        return np.array(rows), np.asarray(tuple(rows), "float32"), np.array([x[0, ...], x[1, ...]]), grid

    for ours, theirs in zip(program(np), program(numpy), strict=True):
        assert_same(ours, theirs)


@pytest.mark.parametrize("dtype", ["int8", "float64"])
def test_a_copy_that_goes_past_the_caches(dtype):
    host = numpy.random.default_rng(0).integers(0, 99, 40_000_003, "int8")[
        : 40_000_000 // numpy.dtype(dtype).itemsize + 3
    ]
    x, y = np.array(host, dtype), np.zeros(len(host) + 9, dtype)
    y[5:-5] = x[1:]
    assert numpy.array_equal(x[3:].copy(), host[3:])
    assert numpy.array_equal(y, numpy.pad(host[1:], 5))


@pytest.mark.parametrize(
    "view", ["np.flip(a)", "np.flip(a, (0, -1))", "a.swapaxes(0, -1)", "np.squeeze(a)", "a[:, 0].squeeze()"]
)
def test_views_are_numpys(view):
    host = numpy.arange(24).reshape(4, 1, 6)
    ours = np.array(host)
    got, want = eval(view, {"np": np, "a": ours}), eval(view, {"np": numpy, "a": host})
    got[1], want[1] = -1, -1
    assert (got.strides, ours.tolist()) == (want.strides, host.tolist())


@pytest.mark.usefixtures("quietly", "each_instruction_set")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_division_by_a_power_of_two_has_numpys_bits(dtype):
    host = numpy.frombuffer(numpy.random.default_rng(0).bytes(80_000), dtype)
    for divisor in (1, 2, -4, 0.5, -0.25, 2.0**64, -(2.0**-64), 2.0**127, 2.0**-140, 3, 0, numpy.inf):
        assert_same(np.array(host) / divisor, host / divisor)


@pytest.mark.parametrize("device", ["auto", "cpu"])
def test_results_that_are_read_at_once_are_not_recorded_and_fusion_comes_back(device):
    run_python(f"""
        import omnum as np

        def is_recorded(result):
            return bool(np.explain(result).kernels)

        with np.use("{device}"):
            a = np.arange(5000.0)
            np.synchronize()
            recorded = []
            for step in range(100):
                result = a + step
                recorded.append(is_recorded(result))
                assert result[7] == 7 + step
            assert recorded[0] and sum(recorded[50:]) <= 5
            for step in range(30):
                result = (a + step) * a - 1
                is_fused = is_recorded(result)
                assert result[7] == (7 + step) * 7 - 1
            assert is_fused
    """)
