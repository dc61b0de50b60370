"""The quicker ways for small and middling work give what the general ones do."""

import numpy
import pytest

import omnum as np
from support.compare import assert_same
from support.engine import counting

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


def test_work_that_never_fuses_comes_to_run_at_once_and_to_fuse_again():
    x = np.array(numpy.arange(MIDDLING, dtype="float32"))
    with counting() as alone:
        for step in range(300):
            assert (x + step)[1] == step + 1
    assert 0 < alone["kernels"] < 30
    for _ in range(100):
        ((x + 1) * x)[1]
    with counting() as fused:
        assert ((x + 1) * x)[1] == 2
    assert (fused["kernels"], fused["bytes_allocated"]) == (1, x.nbytes)


def test_an_overlapping_write_is_right_even_where_its_like_runs_at_once():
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


def test_a_spread_reuses_the_mean_until_the_array_is_written():
    x = np.array(numpy.arange(2.0**19) % 2)
    assert x.mean() == 0.5
    with counting() as change:
        assert (x.std(), x.mean()) == (0.5, 0.5)
    assert change["kernels"] == 1
    assert x[1::2].mean() == 1
    for write in (
        lambda: x.__setitem__(0, x[0] + 2**19),
        lambda: numpy.asarray(x).__iadd__(1),
        lambda: x.__iadd__(1),
    ):
        before = x.mean()
        write()
        assert x.mean() == before + 1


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
