"""A cached plan meets a later round that differs in just one thing which the plan has relied on."""

import ctypes

import numpy
import pytest

import omnum as np
from support.compare import assert_same
from support.engine import settings

# Each runs for k = 0, 1, 2... on two arrays of 8 by 8, and ends with a read.
ROUNDS = {
    "a fused slice moves": "r = (a * 2)[k : k + 3] + 1",
    "two loads part": "r = a[:3] + a[k : k + 3]",
    "two scalars part": "r = (a * 2) - (a * (2 + k))",
    "a read meets the write": "a[4:6] = a[k : k + 2] * 2; r = a",
    "a read leaves the written elements": "a[k : k + 3] += a[:3] * 2; r = a",
    "a write that moves the buffer shifts": "a[k % 3 : k % 3 + 6] = a[6:0:-1] + 1; r = a",
    "two writes part": "a[:2] = b[:2] + 1; a[k : k + 2] = b[2:4] * 3; r = a",
    "two writes meet": "a[4:6] = b[:2] + 1; a[k : k + 2] = b[2:4] * 3; r = a",
    "two writes meet column by column": "a[:, 4:6] = b[:, :2] + 1; a[:, k : k + 2] = b[:, 2:4] * 3; r = a",
    "a reader leaves a write": "a[1:4] = b[:3] * 2; r = a[k + 1 : k + 4] + b[:3]",
    "a write leaves its reader": "a[k + 1 : k + 4] = b[:3] * 2; r = a[1:4] + b[:3]",
    "a swap": "t = a.copy(); a[...] = b; b[...] = t; del t; r = a + b; np is numpy or np.synchronize()",
    "a write and a reduction of its row": "a += b; b[...] = a - a.max(1, keepdims=True); r = b + 0",
    "an old version is read later": "t = a * 2; a[k] = 0; a[0, 0]; r = t",
}


@pytest.mark.parametrize("large_size", [0, 10**6], ids=["planned", "unfused"])
@pytest.mark.parametrize("statements", ROUNDS.values(), ids=ROUNDS)
def test_each_round_gives_numpys_result(statements, large_size):
    hosts = numpy.random.default_rng(0).integers(0, 99, (2, 8, 8))
    theirs = {"np": numpy, "numpy": numpy, "a": hosts[0].copy(), "b": hosts[1].copy()}
    with settings(min_size=0, large_size=large_size):
        ours = {"np": np, "numpy": numpy, "a": np.array(hosts[0]), "b": np.array(hosts[1])}
        for k in range(5):
            np.synchronize()
            for names in (ours, theirs):
                names["k"] = k
                exec(statements, names)
            assert [ours[name].tolist() for name in "rab"] == [theirs[name].tolist() for name in "rab"]


def test_a_write_that_others_have_not_read_yet_keeps_their_values():
    with settings(min_size=0):
        a = np.array(numpy.arange(64.0))
        np.synchronize()
        before = a * 2
        a[:40] += 1
        assert a[0] == 1
        assert_same(before, numpy.arange(64.0) * 2)


@pytest.mark.parametrize("address", ["a.ctypes.data", "numpy.asarray(a).ctypes.data"])
def test_a_raw_address_sees_each_write_at_once(address):
    with settings(min_size=0):
        a = np.array(numpy.arange(64.0))
        first = ctypes.c_double.from_address(eval(address))
        a += 1
        assert first.value == 1


def shift_by_a_changing_step(np, a):
    for k in range(3):
        a[k : k + 30_000] = a[:30_000] * 2 + 1
        a[0]
    return a


def reduce_before_and_after_a_write(np, a):
    before = a.max(keepdims=True)
    a += 1
    after = before + a.max(keepdims=True)
    del before
    return after


def shift_through_two_imports(np, a):
    host = numpy.array(a)
    np.add(host[:-1], 1, out=host[1:])
    return host


@pytest.mark.parametrize(
    "program", [shift_by_a_changing_step, reduce_before_and_after_a_write, shift_through_two_imports]
)
def test_work_of_many_tiles_reads_before_it_writes(program):
    host = numpy.arange(100_000.0) ** 2
    with settings(min_size=0):
        a = np.array(host)
        np.synchronize()
        assert program(np, a).tolist() == program(numpy, host).tolist()
