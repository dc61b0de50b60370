"""Devices and the environment."""

import concurrent.futures

import pytest

import omnum as np
from support.engine import delayed_device, run_python

SIZE = 100_000


def test_the_device_is_captured_at_the_call_and_local_to_the_thread():
    delayed_device()
    assert np.devices()[0] == "cpu"
    np.synchronize()
    before = np.stats()["kernels"]
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()  # A free-threaded Python gives a new thread its starter's context.
        with np.use("test"), np.fast_math():
            here, there = np.ones(SIZE) * 2, pool.submit(lambda: np.ones(SIZE) * 3).result()
    assert (here[0], there[0]) == (2, 3)
    after = np.stats()["kernels"]
    assert (after["test"] - before["test"], after["cpu"] - before["cpu"]) == (1, 1)


def test_a_bad_device_is_a_clear_error():
    with pytest.raises(ValueError, match="'tpu' is not a device"):
        np.use("tpu")
    with pytest.raises(RuntimeError, match=r"cuda:7 is not available.*omnum info"):
        np.use("cuda:7")


@pytest.mark.parametrize(
    "name",
    [
        "DEVICE",
        "NUM_THREADS",
        "MIN_SIZE",
        "MEMORY_LIMIT",
        "CACHE_LIMIT",
        "FALLBACK",
        "ISA",
        "ADAPTERS",
        "DISABLE",
    ],
)
def test_a_bad_setting_is_a_clear_error(name):
    result = run_python("import omnum; omnum.ones(3) + 1", check=False, **{f"OMNUM_{name}": "-x"})
    assert result.returncode == 1
    assert "'-x'" in result.stderr.splitlines()[-1]
    assert f"OMNUM_{name}" in result.stderr.splitlines()[-1]


def test_fallbacks_are_counted_and_can_warn_or_raise():
    program = """
        import omnum as np
        x = np.arange(3.0)
        print(x, x.tolist(), np.flip(x), np.random.rand(2).shape, np.array([x, x]).sum())
        assert np.stats()["fallbacks"] == 0
        try:
            x.byteswap(True)
        except np.FallbackError:
            assert x[1] == 1
        x.byteswap()
        assert np.stats()["fallbacks"] == 2
    """
    assert run_python(program).stderr == ""
    assert (
        "<string>:10: FallbackWarning: ndarray.byteswap" in run_python(program, OMNUM_FALLBACK="warn").stderr
    )
    assert (
        "FallbackError: ndarray.byteswap" in run_python(program, OMNUM_FALLBACK="raise", check=False).stderr
    )


@pytest.mark.parametrize(
    ("environment", "threads"),
    [({"OMP_NUM_THREADS": "1,3"}, 1), ({"OMP_NUM_THREADS": "3", "OMNUM_NUM_THREADS": "5"}, 5)],
)
def test_the_number_of_threads(environment, threads):
    assert f'"threads": {threads},' in run_python("-m", "omnum", "info", "--json", **environment).stdout
