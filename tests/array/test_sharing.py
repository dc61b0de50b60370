"""Memory that others can reach is never deferred over, and becomes ours again when they let go."""

import ctypes
import gc
import io

import cffi
import matplotlib.figure
import numpy
import pytest

import omnum as np
from support.engine import counting, is_deferred, through_dlpack, unseen_address

SIZE = 100_000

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


def _by_cffi(x):
    ffi = cffi.FFI()
    return int(ffi.cast("uintptr_t", ffi.from_buffer(x)))


ADDRESSES = {
    "ctypes": lambda x: x.ctypes.data,
    "asarray": lambda x: numpy.asarray(x).ctypes.data,
    "view of asarray": lambda x: numpy.asarray(x)[:5].reshape(-1, 1).__array_interface__["data"][0],
    "library": lambda x: numpy.ravel(x).ctypes.data,
    "from_buffer": lambda x: ctypes.addressof(ctypes.c_double.from_buffer(x)),
    "from_buffer of asarray": lambda x: ctypes.addressof((ctypes.c_double * 2).from_buffer(numpy.asarray(x))),
    "ctypeslib": lambda x: ctypes.addressof(np.ctypeslib.as_ctypes(x)),
    "cffi": _by_cffi,
    "cffi of a memoryview": lambda x: _by_cffi(memoryview(x)),
}
UNSEEN_ENDS = {
    **{name: lambda x, at=at: (ctypes.c_double * 1).from_address(at(x)) for name, at in ADDRESSES.items()},
    "ndarray": lambda x: np.ndarray(x.shape, buffer=x),
    "recarray": lambda x: np.recarray(x.shape, [("a", "f8")], buf=x).a,
    "frombuffer": numpy.frombuffer,
}


@pytest.mark.parametrize("export", UNSEEN_ENDS.values(), ids=UNSEEN_ENDS)
def test_an_export_whose_end_cannot_be_seen_lasts_as_long_as_the_buffer(export):
    x = np.ones(SIZE)
    memory = export(x)
    x[:] = x[::-1] + 1
    assert memory[0] == 2
    doubled = x * 2
    memory[0] = 7
    assert (doubled[0], x[0]) == (4, 7)


@pytest.mark.parametrize("write", ["x[:] = x[::-1] + 1", "x[1:-1] = x[2:] + 1", "x += 1", "x[:9] += 1"])
def test_memory_that_was_exported_stays_with_its_array(write):
    x = np.ones(SIZE)
    address = unseen_address(numpy.asarray(x))
    for _ in range(3):
        before = x * 1
        exec(write)
        # Each could take the memory of the version that it reads last.
        others = [before + 1, x + 1, np.ones(SIZE) * 2]
        del before
        assert address not in [unseen_address(numpy.asarray(each)) for each in others]
        assert is_deferred(x)
    assert unseen_address(numpy.asarray(x)) == address
    assert x[1] == 4


def test_a_plot_in_a_time_loop_does_not_slow_the_steps_after_it():
    def cost_of_steps():
        with counting() as change:
            for _ in range(4):
                u[1:-1] = (u[2:] + u[:-2]) / 2
                u[...] *= 2
                u[...] += 1
            np.synchronize()
        return change["kernels"], change["bytes_allocated"]

    u = np.ones((400, 400))
    plain = cost_of_steps()
    axes = matplotlib.figure.Figure((1, 1)).add_subplot()
    axes.imshow(u), axes.plot(u[0]), axes.contourf(u), numpy.lib.stride_tricks.sliding_window_view(u, 2, 0)
    axes.figure.savefig(io.BytesIO())
    del axes
    gc.collect()
    cost_of_steps()
    assert cost_of_steps() == plain


def test_to_numpy_is_a_real_ndarray_on_the_same_memory():
    x = np.ones(SIZE) * 2
    host = np.to_numpy(x[::2])
    host[1] = 5
    assert (type(host), x[2], np.to_numpy(host) is host) == (numpy.ndarray, 5, True)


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


def test_a_strided_export_can_be_made_writeable():
    """SciPy's sparse matrices do that to their indices."""
    x = np.zeros((SIZE, 2))
    column = numpy.asarray(x[:, 0])[1:]
    column.flags.writeable = False
    column.flags.writeable = True
    doubled = x * 2
    column[0] = 5
    assert (x[1, 0], doubled[1, 0]) == (5, 0)
    x.flags.writeable = False
    with pytest.raises(ValueError, match="WRITEABLE"):
        numpy.asarray(x[:, 0]).flags.writeable = True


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


@pytest.mark.parametrize("copy", [False, None])
def test_so_does_one_that_may_leave_out_its_copy(copy):
    x = np.full(SIZE, np.nan)
    x[0]
    missing = np.isnan(x)
    np.nan_to_num(x, copy=copy)
    assert (missing.sum(), x[0]) == (SIZE, 0)


def test_numpys_own_functions_return_out_as_it_was_given():
    out, rows = np.zeros(SIZE), np.ones((2, SIZE))
    assert numpy.sum(rows, 0, out=out) is numpy.clip(out, 0, 9, out) is numpy.median(rows, 0, out) is out
    assert numpy.random.default_rng(0).random(out=out) is out
    assert type(numpy.atleast_1d(out)) is numpy.ndarray


def test_strided_tricks_alias_the_whole_buffer():
    x = np.arange(SIZE) * 1
    windows = np.lib.stride_tricks.as_strided(x[:1], (SIZE - 1, 2), (8, 8))
    before = windows.sum(axis=1)
    x += 1
    assert (before[-1], windows[-1].tolist()) == (2 * SIZE - 3, [SIZE - 1, SIZE])
    windows[:] = 0
    assert not x.any()
