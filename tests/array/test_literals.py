"""Arrays from lists of numbers, and short ranges, which omnum makes without NumPy."""

import itertools

import numpy
import pytest

import omnum
from support.compare import assert_same, outcome

ITEMS = [1, -(2**63), 2**63, 2**53 + 1, 2**70, 0.5, -0.0, float("nan"), True, 1j, None, "1"]
ITEMS += [
    numpy.float64(3),
    numpy.int64(2**53 + 1),
    numpy.float32(0.1),
    numpy.uint64(1),
    [1],
    [],
    numpy.ones(()),
]


@pytest.mark.parametrize("dtype", [None, float, int, "float32", object, "no such dtype"])
def test_any_two_items_give_what_numpy_gives(dtype):
    for a, b in itertools.product(ITEMS, repeat=2):
        for given in [a, b], ((a,), [b]), [[[a, b]], [[b, a]]], [[a, b], [a]]:
            got, want = (outcome(np.array, given, dtype) for np in (omnum, numpy))
            assert repr(got) == repr(want), given
            if dtype is None and isinstance(got, omnum.Array):
                assert_same(got, want)


def test_a_list_that_holds_itself_is_refused_as_by_numpy():
    endless = []
    endless.append(endless)
    with pytest.raises(ValueError, match="dimension"):
        omnum.array(endless)


def test_short_ranges():
    for count in 1, 2, 3:
        for arguments in itertools.product([-7, -1, 0, 2, 9], repeat=count):
            assert_same(outcome(omnum.arange, *arguments), outcome(numpy.arange, *arguments))
