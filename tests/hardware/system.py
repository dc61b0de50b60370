"""What only a real card and its driver can show: other libraries, scarce memory, forks and large sizes."""

import concurrent.futures
import importlib
import multiprocessing
import os
import sys

import numpy

import omnum as np
from omnum import _native
from support.checks import DEVICE, on_host, only_on_device
from support.compare import assert_same
from support.engine import run_python

FACTS = _native.devices(True)[DEVICE]


def needs(condition, what):
    if not condition:
        print(f"it needs {what}")
        sys.exit(77)


def library(name):
    needs(importlib.util.find_spec(name) and not DEVICE.startswith("opencl"), f"{name}, and CUDA or HIP")
    return importlib.import_module(name)


def past_two_to_the_31():
    needs(FACTS["memory"] > 7 << 30, "7 GiB on the device")
    size = 2**31 + 2**16 + 5
    with np.use(DEVICE):
        x = np.zeros(size, "int8")
        x[-3], x[2**31 + 1], x[7] = 9, 4, -2
        assert (x.sum(), x.argmax(), x[::-1].argmin(), np.count_nonzero(x)) == (11, size - 3, size - 8, 3)
        assert x[[2**31 + 1, -3]].tolist() == [4, 9]
        assert np.flatnonzero(x).tolist() == [7, 2**31 + 1, size - 3]
        assert (np.arange(size) % 2**31 == 1).sum() == 2
        assert x.cumsum(dtype="int8")[[6, 2**31, 2**31 + 1, -1]].tolist() == [0, -2, 2, 11]
        assert (x[1:] - x[:-1])[2**31 : 2**31 + 3].tolist() == [4, -4, 0]
        assert x[: 2**31 + 2**16].reshape(-1, 2**16).max(axis=0)[1] == 4
    assert np.stats()["kernels"]["cpu"] == 0


def _sharing(take, make, address, on_side_stream):
    """The other library has long work in flight, on a stream of its own, whenever we touch the memory."""
    size, host = 1 << 24, numpy.arange(1 << 24, dtype="int32")
    ours = on_host(host).to_device(DEVICE) * 2
    theirs = take(ours)
    assert int(theirs[-1]) == 2 * (size - 1)
    with on_side_stream():
        for _ in range(200):
            theirs += 1
    assert_same(ours + 0, host * 2 + 200)
    ours -= 200
    assert int(theirs[5]) == 10
    del ours
    np.release_memory()
    assert int(theirs[-1]) == 2 * (size - 1)

    theirs = make(host)[3::2]
    for imported in (np.from_dlpack(theirs), np.asarray(theirs)):
        assert imported.device == DEVICE
        assert address(take(imported)) == address(theirs)
        imported += 1
    assert int(theirs[0]) == 5
    assert np.stats()["kernels"][DEVICE] >= 4


def sharing_with_cupy():
    cupy = library("cupy")
    for take in (cupy.from_dlpack, cupy.asarray):
        _sharing(take, cupy.array, lambda x: x.data.ptr, lambda: cupy.cuda.Stream(non_blocking=True))


def sharing_with_torch():
    torch = library("torch")
    needs(torch.cuda.is_available(), "a PyTorch that was built for the card")
    _sharing(
        torch.from_dlpack,
        lambda host: torch.tensor(host, device="cuda"),
        torch.Tensor.data_ptr,
        lambda: torch.cuda.stream(torch.cuda.Stream()),
    )
    # Both use the vendor's BLAS, each with a handle of its own.
    a = numpy.random.default_rng(0).integers(0, 9, (300, 300)).astype("float32")
    with only_on_device():
        assert_same(on_host(a) @ on_host(a), a @ a)
    assert_same((torch.tensor(a, device="cuda") @ torch.tensor(a, device="cuda")).cpu().numpy(), a @ a)


def _relax(xp, size):
    fields = [xp.array(numpy.random.default_rng(i).random(size, "float32")) for i in range(16)]
    for step in range(48):
        fields[step % 16] += fields[step * 7 % 16] * 0.5
        fields[step * 3 % 16][5:9] = step
        np.synchronize()
    return fields


def eviction():
    """The working set is four times the limit."""
    if "OMNUM_MEMORY_LIMIT" not in os.environ:
        run_python("from hardware import system; system.eviction()", OMNUM_MEMORY_LIMIT=str(64 << 20))
        return
    with np.use(DEVICE):
        assert_same(tuple(_relax(np, 1 << 22)), tuple(_relax(numpy, 1 << 22)))
    assert np.stats()["kernels"][DEVICE] >= 48


def full_card():
    """Another library takes all but a little of the card, so the driver itself refuses our allocations."""
    cupy = library("cupy")
    np.ones(1, device=DEVICE).sum()
    taken = cupy.empty(cupy.cuda.Device().mem_info[0] - (160 << 20), "uint8")
    with np.use(DEVICE):
        assert_same(tuple(_relax(np, 1 << 22)), tuple(_relax(numpy, 1 << 22)))
    assert np.stats()["kernels"][DEVICE] >= 24
    assert np.stats()["bytes_to_device"] > 1 << 28
    # The refusals have left no error behind for the other library to find.
    np.release_memory()
    assert int(taken[:9].fill(1) or taken[:9].sum()) == 9


_STATE = {}


def _total(name):
    return float((_STATE[name] * 2).sum())


def fork():
    _STATE["read"] = np.ones(10**7, device=DEVICE) * 3
    assert numpy.asarray(_STATE["read"])[5] == 3
    _STATE["away"] = np.ones(10**7, device=DEVICE) + _STATE["read"]
    _native.submit()
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map(_total, ["read"] * 4) == [6e7] * 4
    assert _total("away") == 8e7


def threads():
    def work(seed):
        host = numpy.random.default_rng(seed).integers(0, 99, 1_000_003)
        with np.use(DEVICE):
            x = np.array(host)
            for _ in range(40):
                x, host = np.roll(x, 1) + x % 3, numpy.roll(host, 1) + host % 3
                assert x.max() == host.max()
            assert_same(x.cumsum(), host.cumsum())

    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        [*pool.map(work, range(6))]
