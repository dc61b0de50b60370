"""SciPy's special functions, which omnum spreads over threads."""

import threading

import numpy
import pytest
import scipy.special

import omnum
from omnum import _special_functions
from support.compare import assert_same
from support.engine import settings

HOST = numpy.random.default_rng(0).uniform(0.01, 0.99, (301, 333))


@pytest.mark.parametrize("name", _special_functions._NAMES.split())
def test_they_give_scipys_bits(name):
    ufunc = getattr(scipy.special, name)
    for host in HOST, HOST.astype("float32"), HOST.T:
        for others in [[]] if ufunc.nin == 1 else [[2], [host], [host[0]], [[2.0]]]:
            with settings(min_size=0, threads=3):
                assert_same(ufunc(*others, omnum.array(host)), ufunc(*others, host))


def test_threads_share_the_work_unless_scipy_is_to_report_errors(monkeypatch):
    started, start = [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda thread: (started.append(thread), start(thread)))
    x = omnum.array(HOST)
    x[-1, -1] = 0
    with settings(min_size=0, threads=3):
        with scipy.special.errstate(all="raise"), pytest.raises(scipy.special.SpecialFunctionError):
            scipy.special.gammaln(x)
        assert not started
        assert scipy.special.gammaln(x)[-1, -1] == numpy.inf
        assert len(started) == 2
        assert scipy.special.erf(x, x) is x
