"""Floating-point faults, and errors that depend on values."""

import contextlib
import warnings

import numpy
import pytest

import omnum as np
from support.engine import counting

SIZE = 100_000


@contextlib.contextmanager
def recording():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        yield caught


def messages(caught):
    return [str(warning.message) for warning in caught]


def test_small_work_warns_at_the_call_and_its_line():
    with recording() as caught:
        np.log(np.zeros(3))
    assert (messages(caught), caught[0].filename) == (["divide by zero encountered in log"], __file__)


def test_deferred_work_warns_once_when_it_runs_and_names_the_operation():
    x = np.arange(SIZE) * 1.0
    with recording() as caught:
        y = np.sqrt(1 / x - 1) + x * 1e308 * 2
        assert not caught
        y[0], y.max()
    assert sorted(messages(caught)) == [
        "divide by zero encountered in divide",
        "invalid value encountered in sqrt",
        "overflow encountered in multiply",
    ]


@pytest.mark.usefixtures("each_instruction_set")
def test_nothing_warns_falsely():
    x = np.array(numpy.resize([1.0, numpy.nan, 1e-300, numpy.inf, 700], SIZE + 3))
    with recording() as caught:
        for y in (
            np.exp(x),
            np.log(x),
            x < 1,
            np.maximum(x, 0),
            np.tanh(x),
            x.astype(bool),
            x * 2 + x,
            np.floor(x),
        ):
            y.max(), y.argmin()
    assert not caught


def test_errstate_is_captured_when_the_work_is_recorded():
    with recording() as caught:
        with np.errstate(divide="ignore"):
            quiet = 1 / np.zeros(SIZE)
        assert quiet[0] == np.inf
    assert not caught


def test_errstate_that_raises_or_calls_does_so_at_the_call():
    x, calls = np.zeros(SIZE), []
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        np.divide(1, x)
    with np.errstate(under="raise"), pytest.raises(FloatingPointError):
        np.exp(x - 1000)
    with np.errstate(invalid="call", call=lambda kind, flag: calls.append(kind)), counting() as change:
        x /= x
        assert calls == ["invalid value"]
    assert change["fallbacks"] == 0


def test_a_filter_that_makes_warnings_errors_does_so_at_the_call():
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "divide by zero")
        with pytest.raises(RuntimeWarning):
            np.divide(1, np.zeros(SIZE))


def test_a_filter_for_other_warnings_leaves_work_deferred():
    with warnings.catch_warnings(), counting() as change:
        warnings.filterwarnings("error", "something else")
        warnings.simplefilter("error", DeprecationWarning)
        np.ones(SIZE) / 3
    assert change["kernels"] == 0


def test_a_late_warning_is_not_raised_in_an_innocent_call():
    with recording() as caught:
        y = 1 / np.zeros(SIZE)
        warnings.simplefilter("error")
        assert y[0] == np.inf
    assert messages(caught) == ["divide by zero encountered in divide"]


def test_a_negative_power_of_integers_raises_at_the_call_and_writes_nothing():
    x = np.full(SIZE, 2)
    with pytest.raises(ValueError, match="negative"):
        x **= SIZE - 2 - np.arange(SIZE)
    assert (x == 2).all()


def test_an_overflow_in_any_part_of_a_long_product_warns():
    for place in (0, 500_000, -1):
        host = numpy.ones(1_000_000)
        host[place] = 1e200
        x = np.array(host)
        with recording() as caught:
            assert np.linalg.norm(x) == numpy.inf
        assert messages(caught) == ["overflow encountered in dot"]
