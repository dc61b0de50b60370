"""Devices, the environment, threads, forks and failures."""

import concurrent.futures
import contextlib

import numpy
import pytest

import omnum as np
from support.engine import delayed_device, run_python

SIZE = 100_000


def test_the_device_is_captured_at_the_call_and_local_to_the_thread():
    delayed_device()
    assert np.devices()[0] == "cpu"
    np.synchronize()
    before = np.stats()["kernels"]
    with np.use("test"), np.fast_math(), concurrent.futures.ThreadPoolExecutor() as pool:
        here, there = np.ones(SIZE) * 2, pool.submit(lambda: np.ones(SIZE) * 3).result()
    assert (here[0], there[0]) == (2, 3)
    after = np.stats()["kernels"]
    assert (after["test"] - before["test"], after["cpu"] - before["cpu"]) == (1, 1)


def test_a_bad_device_is_a_clear_error():
    with pytest.raises(ValueError, match="'tpu' is not a device"):
        np.use("tpu")
    with pytest.raises(RuntimeError, match=r"cuda:7 is not available.*omnum info"):
        np.use("cuda:7")


@pytest.mark.parametrize("name", ["DEVICE", "NUM_THREADS", "MIN_SIZE", "MEMORY_LIMIT", "FALLBACK", "ISA"])
def test_a_bad_setting_is_a_clear_error(name):
    result = run_python("import omnum; omnum.ones(3) + 1", check=False, **{f"OMNUM_{name}": "-x"})
    assert result.returncode == 1
    assert "'-x'" in result.stderr.splitlines()[-1]


def test_fallbacks_are_counted_and_can_warn_or_raise():
    program = """
        import omnum as np
        x = np.arange(3.0)
        print(x, x.tolist(), np.flip(x), np.random.rand(2).shape, np.array([x, x]).sum())
        assert np.stats()["fallbacks"] == 0
        try:
            x.put(0, 7)
        except np.FallbackError:
            assert x[0] == 0
        np.sinc(x)
        assert np.stats()["fallbacks"] == 2
    """
    assert run_python(program).stderr == ""
    assert "<string>:10: FallbackWarning: sinc" in run_python(program, OMNUM_FALLBACK="warn").stderr
    assert "FallbackError: sinc" in run_python(program, OMNUM_FALLBACK="raise", check=False).stderr


@pytest.mark.parametrize(
    ("environment", "threads"),
    [({"OMP_NUM_THREADS": "3,1"}, 3), ({"OMP_NUM_THREADS": "3", "OMNUM_NUM_THREADS": "5"}, 5)],
)
def test_the_number_of_threads(environment, threads):
    assert f'"threads": {threads},' in run_python("-m", "omnum", "info", "--json", **environment).stdout


def test_threads_share_arrays():
    x = np.zeros((4, SIZE))

    def work(row):
        for step in range(1, 40):
            x[row] += 1
            assert (x[row] * 2).min() == 2 * step
            if step % 5 == row:
                assert numpy.asarray(x)[row, -1] == step

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert (x == 39).all()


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


def test_ctrl_c_loses_nothing_and_repeats_nothing():
    run_python("""
        import signal, numpy, omnum as np
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        u = np.zeros(10**6, int)
        for read in (lambda: u[0], lambda: numpy.asarray(u), np.synchronize):
            for _ in range(150):
                u[1:] = u[:-1] + 1
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.002)
                read()
            except KeyboardInterrupt:
                pass
            else:
                raise AssertionError("not interrupted")
        assert (u == np.minimum(np.arange(10**6), 450)).all()
    """)


def test_a_failed_evaluation_loses_nothing():
    device, failures = delayed_device(), 0
    for calls in range(14):
        x, host = np.arange(SIZE) + 1, numpy.zeros(SIZE, int)
        with np.use("test"):
            before = x * 2
            x[:10] += 1
            device.omnum_delayed_device_fail_after(calls)
            written = False
            with contextlib.suppress(MemoryError):
                np.add(host, x, out=host)
                written = True
            device.omnum_delayed_device_fail_after(-1)
        failures += not written
        assert (x[0], before[0], host[0]) == (2, 2, 2 * written)
    assert 0 < failures < 14


def test_too_much_memory_is_an_error_and_the_work_stays_pending():
    with pytest.raises(MemoryError):
        np.ones(2**50)
    row = np.ones(2**23)
    huge = row[:, None] + row
    with pytest.raises(MemoryError):
        huge[0, 0]
    assert huge[:2, :2].sum() == 8
