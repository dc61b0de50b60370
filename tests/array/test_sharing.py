"""Memory that others can reach is never deferred over, and becomes ours again when they let go."""

import ctypes

import numpy
import pytest

import omnum as np
from support.engine import counting, through_dlpack

SIZE = 100_000


def is_deferred(x):
    with counting() as change:
        kept = x * 2
    del kept
    return change["kernels"] == 0


EXPORTS = {
    "asarray": numpy.asarray,
    "view": lambda x: numpy.asarray(x[:5])[::2],
    "memoryview": memoryview,
    "flat": lambda x: x.flat,
    "dlpack": through_dlpack,
    "library": lambda x: numpy.ravel(x),
    "subclass": lambda x: np.ma.asarray(x),
}


@pytest.mark.parametrize("export", EXPORTS.values(), ids=EXPORTS)
def test_an_export_is_current_both_ways_until_it_dies(export):
    x = np.ones(SIZE) + 1
    earlier = x * 2
    host = export(x)
    assert host[0] == 2
    x += 1
    assert host[0] == 3
    between = x * 2
    host[0] = 9
    assert (earlier[0], between[0], x[0]) == (4, 6, 9)
    assert not is_deferred(x)
    del host
    assert is_deferred(x)


def test_a_raw_pointer_lasts_as_long_as_the_buffer():
    x = np.ones(SIZE)
    first = ctypes.c_double.from_address(x.ctypes.data)
    x[:] = x[::-1] + 1
    assert first.value == 2
    doubled = x * 2
    first.value = 7
    assert (doubled[0], x[0]) == (4, 7)


def test_an_import_is_shared_until_its_owner_lets_go():
    host = numpy.ones(SIZE)
    x = np.asarray(host[1:])
    doubled = x * 2
    host[1] = 5
    x += 1
    assert (doubled[0], host[1], is_deferred(x)) == (2, 6, False)
    del host
    assert is_deferred(x)


def test_a_foreign_buffer_stays_shared_and_keeps_its_protection():
    raw = bytearray(SIZE)
    x = np.frombuffer(raw, "uint8")
    x += 3
    assert (raw[-1], is_deferred(x)) == (3, False)
    frozen = np.frombuffer(bytes(8))
    with pytest.raises(ValueError, match="WRITEABLE"):
        frozen.flags.writeable = True
    with pytest.raises(ValueError, match="read-only"):
        frozen += 1


def test_results_of_numpy_are_adopted():
    assert is_deferred(np.sort(np.ones(SIZE)))
    assert is_deferred(np.random.rand(SIZE))
    assert is_deferred(np.tile(np.ones(SIZE), 2))


def test_a_numpy_operand_is_read_and_written_by_the_time_the_call_returns():
    host, row, x = numpy.ones(SIZE), numpy.ones(10), np.ones(SIZE)
    total, spread = x + host, x.reshape(-1, 10) + row
    host += x * 2
    row[:] = 0
    assert (host[0], total[0], spread[0, 0]) == (3, 2, 2)


@pytest.mark.parametrize(
    "write",
    [
        lambda x: np.fill_diagonal(x, 0),
        lambda x: np.cumsum(x * 0, 0, None, x),
        lambda x: np.take(x * 0, np.arange(len(x)), 0, out=x),
        lambda x: np.subtract(x, x, out=x, where=x > 0),
        lambda x: np.multiply.at(x, (0, 0), 0),
        lambda x: numpy.copyto(dst=x, src=0),
        lambda x: np.random.default_rng(0).random(out=x),
        lambda x: x.put(0, 0),
    ],
)
def test_a_fallback_that_writes_waits_for_pending_readers(write):
    x = np.ones((400, 400))
    x[0, 0]
    doubled = x * 2
    write(x)
    assert (doubled[0, 0], x[0, 0] < 1) == (2, True)


def test_strided_tricks_alias_the_whole_buffer():
    x = np.arange(SIZE) * 1
    windows = np.lib.stride_tricks.as_strided(x[:1], (SIZE - 1, 2), (8, 8))
    before = windows.sum(axis=1)
    x += 1
    assert (before[-1], windows[-1].tolist()) == (2 * SIZE - 3, [SIZE - 1, SIZE])
    windows[:] = 0
    assert not x.any()
