"""Random uses of parts of two arrays, on a device and on the host, so that each has some of their bytes."""

import contextlib
import ctypes
import random

import numpy
import pytest
from scipy.linalg.blas import dasum

import omnum
from support.engine import counting, delayed_device, settings, unseen_address

ROWS, COLUMNS = 96, 4096
STATEMENTS = [
    "a[i : i + h] = b[k : k + h] + c",
    "a[i : i + h, j:] += a[k : k + h, j:]",
    "a[i : i + h : 2, ::3] = c",
    "a[i : i + h, j] = b[k : k + h, j]",
    "a[i, j] = b[k, j] + a[k, j]",
    "a[[i, k], j] = c",
    "seen.append(a[i : i + h].sum())",
    "seen.append(b[[i, k]].max())",
    "seen.append(numpy.asarray(a[i]).sum())",
    "numpy.asarray(a[i : i + h])[:, j] += c",
    "view = numpy.asarray(a[i])",
    "view[j] += c; seen.append(view.sum())",
    "view = numpy.zeros(COLUMNS)",
    "seen.append((a[k] @ b[i : i + h].T)[0])",
    "a, b = b, a",
]


def run(np, lines):
    start = numpy.arange(ROWS * COLUMNS).reshape(ROWS, COLUMNS) % 7.0
    names = {"numpy": numpy, "COLUMNS": COLUMNS, "seen": [], "view": numpy.zeros(COLUMNS)}
    with omnum.use("test"):
        names |= {"a": np.array(start) + 1, "b": np.array(start) * 2}
    for device, line, numbers in lines:
        names |= numbers
        with omnum.use(device):
            exec(line, names)
    return names


@pytest.mark.parametrize("seed", range(40))
def test_parts_agree_with_numpy_and_move_alone(seed):
    delayed_device()
    draw, lines = random.Random(seed), []
    for _ in range(40):
        numbers = {name: draw.randrange(ROWS - 4) for name in "ik"}
        numbers |= {"h": draw.randint(1, 4), "j": draw.randrange(COLUMNS), "c": draw.randint(1, 9)}
        lines.append((draw.choice(["test", "cpu"]), draw.choice(STATEMENTS), numbers))
    with settings(min_size=draw.choice([0, 2000])):
        got, want = run(omnum, lines), run(numpy, lines)
        assert got["seen"] == want["seen"]
        for name in "a", "b", "view":
            assert (numpy.asarray(got[name]) == want[name]).all()


def test_those_statements_move_parts():
    delayed_device()
    numbers = {"i": 9, "k": 50, "h": 2, "j": 5, "c": 1}
    lines = [
        (device, line, numbers) for line in STATEMENTS[:5] + STATEMENTS[8:10] for device in ("test", "cpu")
    ]
    with settings(min_size=0), counting() as change:
        run(omnum, lines)
    assert 0 < change["bytes_to_host"] < 2 * ROWS * COLUMNS


def test_a_kept_pointer_stays_good_while_another_row_is_exported():
    delayed_device()
    with omnum.use("test"):
        a = omnum.zeros((ROWS, COLUMNS)) + 1
        row = numpy.asarray(a[0])
        dasum(row)
        kept = ctypes.c_double.from_address(unseen_address(row))
        del row
        a += 10
        other = numpy.asarray(a[40])
        dasum(numpy.ones(2))
        kept.value += 1
        assert (a[0, 0], other[0]) == (12, 11)


@pytest.mark.parametrize("calls", range(5))
def test_a_failed_write_to_an_exported_row_loses_no_later_one(calls):
    device = delayed_device()
    with settings(min_size=0), omnum.use("test"):
        a = omnum.zeros((ROWS, COLUMNS)) + 1
        row = numpy.asarray(a[3])
        device.omnum_delayed_device_fail_after(calls)
        with contextlib.suppress(MemoryError):
            omnum.add(a[3], 1, out=a[3])
        device.omnum_delayed_device_fail_after(-1)
        first, row[5] = row[0], -1
        assert (a[3].min(), a[3].max()) == (-1, first)


def test_strides_from_an_exported_row_reach_the_other_rows():
    delayed_device()
    with omnum.use("test"):
        a = omnum.zeros((ROWS, COLUMNS)) + omnum.arange(ROWS)[:, None] + 1
        column = numpy.lib.stride_tricks.as_strided(numpy.asarray(a[0]), (ROWS,), (a.strides[0],))
        assert column.tolist() == list(range(1, ROWS + 1))
        column[-1] = -5
        assert a[-1].min() == -5
