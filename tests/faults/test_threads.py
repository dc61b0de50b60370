"""Threads, forks, Ctrl-C and exit."""

import concurrent.futures

import numpy
import pytest

import omnum as np
from support.engine import linux_only, run_python


def in_eight_threads(work):
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        return list(pool.map(work, range(8)))


@pytest.mark.parametrize("size", [100, 100_000])
def test_threads_share_arrays(size):
    x, total = np.zeros((8, size)), np.zeros(size, int)

    def work(row):
        for step in range(1, 40):
            x[row] += 1
            np.add(total, 1, out=total)
            assert (x[row] * 2).min() == 2 * step
            if step % 9 == row:
                assert numpy.asarray(x)[row, -1] == step

    in_eight_threads(work)
    assert (x == 39).all()
    assert (total == 8 * 39).all()


def test_threads_with_arrays_of_their_own():
    def relax(np, seed):
        u = np.array(numpy.random.default_rng(seed).integers(0, 99, (40 * seed + 20, 300)))
        for _ in range(30):
            u[1:] += u[:-1] % 7
            u[u > 200] -= np.sort(u[0])[150]
        return numpy.asarray(u @ u.T)

    for seed, result in enumerate(in_eight_threads(lambda seed: relax(np, seed))):
        numpy.testing.assert_array_equal(result, relax(numpy, seed))


# One kernel that would take hours: a test that waited for its end would fail by its time limit.
ENDLESS = """
        import os, signal, sys, threading, numpy, pytest, omnum as np
        from support import alarms
        x = np.array(numpy.linspace(0, 1, 3_000_000))
        def endless():
            return np.broadcast_to(x, (x.size, x.size)).sum()
        alarms.handle(signal.default_int_handler)
"""


def test_a_kernel_runs_without_the_gil_and_does_not_hold_up_the_exit():
    program = """
        sys.setswitchinterval(1e5)
        threading.Thread(target=endless, daemon=True).start()
        while np.stats()["kernels"]["cpu"] == 0:
            threading.Event().wait(0.01)
        assert (x * 2).max() == 2
        pending = x + 1
    """
    assert run_python(ENDLESS + program).stderr == ""


def test_ctrl_c_stops_one_long_kernel_which_is_then_given_up():
    program = """
        alarms.set_timer(0.1)
        with pytest.raises(KeyboardInterrupt):
            endless()
        x[0] = 5
        np.synchronize()
        assert x.max() == 5
    """
    run_python(ENDLESS + program)


def test_a_kernel_that_was_stopped_goes_on_where_it_was():
    run_python("""
        import signal, numpy, omnum as np
        from support import alarms
        def churn(u):
            for _ in range(40):
                u += np.gcd(u, 720720)
            return u
        u = np.array(numpy.arange(1_000_000) % 1000)
        np.synchronize()
        before = np.stats()["kernels"]["cpu"]
        churn(u)
        def interrupt(*_):
            if is_armed.pop() if is_armed else False:
                raise KeyboardInterrupt
        is_armed, stops = [], 0
        alarms.handle(interrupt)
        alarms.set_timer(0.005, 0.005)
        for read in (lambda: u[0], np.synchronize):
            try:
                is_armed.append(True)
                read()
            except KeyboardInterrupt:
                stops += 1
        alarms.set_timer(0)
        assert (stops, np.stats()["kernels"]["cpu"]) == (2, before + 1), (stops, np.stats())
        assert (u.reshape(-1, 1000) == churn(np.arange(1000))).all()
    """)


def test_ctrl_c_loses_nothing_and_repeats_nothing():
    run_python("""
        import signal, numpy, omnum as np
        from support import alarms
        alarms.handle(signal.default_int_handler)
        u = np.zeros(10**6, int)
        for read in (lambda: u[0], lambda: numpy.asarray(u), np.synchronize):
            for _ in range(150):
                u[1:] = u[:-1] // 1 + 1  # To divide integers is slow in any tier.
            try:
                alarms.set_timer(0.002)
                read()
            except KeyboardInterrupt:
                pass
            else:
                raise AssertionError("not interrupted")
        assert (u == np.minimum(np.arange(10**6), 450)).all()
    """)


def test_a_pipeline_that_ctrl_c_has_paused_goes_on_where_it_was():
    run_python(
        """
        import signal, numpy, omnum as np
        from support import alarms
        alarms.handle(signal.default_int_handler)
        def steps():
            u = np.array(numpy.ones((2000, 2000)))
            for _ in range(6):
                u[1:-1] += np.sinh(u[2:] - u[:-2]) + np.cos(u[1:-1])
            return u
        expected, u = steps().tobytes(), steps()
        before = np.stats()["pipelined"]
        try:
            alarms.set_timer(0.01)
            u[0, 0]
        except KeyboardInterrupt:
            assert np.stats()["pipelined"] == before
        else:
            raise AssertionError("not interrupted")
        assert u.tobytes() == expected and np.stats()["pipelined"] > before
        """,
        OMNUM_NUM_THREADS="2",
        OMNUM_DEVICE="cpu",
    )


@linux_only("Windows has no fork")
def test_a_forked_child_computes_even_while_another_thread_does():
    run_python("""
        import multiprocessing, threading, omnum as np
        x = np.arange(10**6) * 2
        def busy():
            while True:
                np.sin(x).sum()
        def total(k):
            return (x + k).sum()
        threading.Thread(target=busy, daemon=True).start()
        for _ in range(10):
            with multiprocessing.get_context("fork").Pool(2) as pool:
                assert pool.map(total, [0, 1]) == [10**12 - 10**6, 10**12]
    """)


@linux_only("Windows has no fork")
def test_a_forked_child_and_its_parent_each_finish_the_pending_work():
    run_python("""
        import os, omnum as np
        x = np.array(np.arange(10**6))
        x.sum()
        x += 1
        doubled = x * 2
        child = os.fork()
        x[0] = child + 7
        assert doubled.sum() == 10**12 + 10**6 and x[:2].tolist() == [child + 7, 2]
        assert child == 0 or os.wait()[1] == 0
    """)
