"""What "auto" does unasked costs the program nothing, and its data follows the program."""

import shutil
import textwrap

import pytest

from cuda_like.fake_drivers import LIBRARIES, run_on

START = """
import time, multiprocessing, warnings
from cuda_like.fake_drivers import calls

def until(is_done, step):
    deadline = time.monotonic() + 100
    while not is_done():
        assert time.monotonic() < deadline, np.stats()
        step()

def on_card():
    return np.stats()["kernels"][DEVICE]

def watched_step():
    global u, host
    u, host = (u * 5 + 1) % 1009, (host * 5 + 1) % 1009
    assert u.sum() == host.sum()

warnings.simplefilter("ignore", DeprecationWarning)  # Python warns of a fork beside threads.
host = numpy.arange(400_000, dtype="int32")
u = np.array(host)
"""


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    """A cache that says that the card is fast, and holds none of the tests' kernels."""
    folder = tmp_path_factory.mktemp("measured")
    program = """
        np.use(DEVICE)
        os.environ["STAND_IN_IDLE"] = "1"
        (np.ones(10**6) + 1)[0]
        np._native.wait_for_background()
    """
    run_on("cuda", folder, program)
    return folder / "cache"


@pytest.fixture
def run(measured, tmp_path):
    shutil.copytree(measured, tmp_path / "cache")
    return lambda program, **settings: run_on("cuda", tmp_path, START + textwrap.dedent(program), **settings)


def test_a_watched_loop_moves_with_no_wait_and_a_forked_pool_reads_it(run, tmp_path):
    program = """
        with np.profile() as profile:
            until(lambda: "stand_in_cuda" in open("/proc/self/maps").read(), watched_step)
            for _ in range(20):  # The driver can't get further meanwhile.
                watched_step()
            open(os.environ["STAND_IN_INIT_GATE"], "w").close()
            until(on_card, watched_step)  # The fake card is slow, so a busy machine soon undoes the move.
        assert u.device == DEVICE and calls("nvrtcCreateProgram") > 0
        assert not any(line.compile_seconds for line in profile.lines)
        assert calls("cuDevicePrimaryCtxRetain") == 1
        assert not any(name in open("/proc/self/maps").read() for name in ("cublas", "libOpenCL"))

        def total(start):
            return (u[start:] * 2).sum()
        with multiprocessing.get_context("fork").Pool(2) as pool:
            assert pool.map(total, range(3)) == [2 * host[start:].sum() for start in range(3)]
        watched_step()
    """
    run(program, devices=4, init_forks=1, init_gate=tmp_path / "gate")


def test_a_driver_that_is_named_may_fork_too(tmp_path):
    run_on("cuda", tmp_path, "assert np.ones(3, device=DEVICE).sum() == 3", init_forks=1)


def test_a_short_program_touches_no_driver(run):
    program = """
        watched_step()
        np._native.wait_for_background()
        assert "stand_in" not in open("/proc/self/maps").read()
    """
    run(program)


def test_a_function_that_could_fuse_does_not_run_its_arguments_to_learn_their_device(run):
    program = """
        def compose(np, u):
            return np.dstack((u * 2, u + 1)), np.outer(u[:1000] + u[-1000:], u[:1000]), np.diff(u * 3)
        np.synchronize()
        before = np.stats()["kernels"].total()
        results = compose(np, u)
        assert np.stats()["kernels"].total() == before
        for ours, theirs in zip(results, compose(numpy, host)):
            checks.assert_same(ours, theirs)
    """
    run(program)


@pytest.mark.parametrize(
    "moment",
    [
        "'stand_in_cuda' in open('/proc/self/maps').read()",
        "calls('cuStreamCreate')",
        "calls('nvrtcCreateProgram')",
    ],
    ids=["starting", "checking", "compiling"],
)
@pytest.mark.parametrize("forks", [False, True], ids=["exit", "fork"])
def test_a_fork_and_an_exit_are_safe_at_any_moment(moment, forks, run):
    wait = f"until(lambda: {moment}, watched_step)\n"
    fork = """
        if os.fork() == 0:
            watched_step()
            raise SystemExit
        assert os.wait()[1] == 0
        until(on_card, watched_step)
    """
    assert not run(wait + textwrap.dedent(fork) * forks, init_ms=300).stderr


@pytest.mark.parametrize("statement", ["assert u[i] == host[i]", "u[i] = u[i - 1] + 1", "u[i] = i"])
def test_a_loop_over_elements_brings_its_array_home(statement, run):
    program = f"""
        until(lambda: on_card() > 2, watched_step)
        before = calls("cuLaunchKernel") + calls("cuMemcpyDtoHAsync_v2")
        for i in range(1, 3000):
            {statement}
        for i in range(1, 3000):
            {statement.replace("u[", "host[")}
        assert (numpy.asarray(u) == host).all()
        assert calls("cuLaunchKernel") + calls("cuMemcpyDtoHAsync_v2") - before < 70
    """
    run(program)


def test_opencl_drivers_that_abort_are_met_in_a_child(tmp_path):
    program = """
        shown = []
        warnings.showwarning = lambda message, *rest: shown.append(str(message))
        until(lambda: shown, watched_step)
        assert shown[0].startswith("no opencl device is used")
        watched_step()
    """
    layer = {"OPENCL_LAYERS": str(LIBRARIES / "libstand_in_opencl_layer.so")}
    run_on(
        "cuda",
        tmp_path,
        START + textwrap.dedent(program),
        layer,
        without=["cuda"],
        opencl="pocl",
        opencl_aborts=1,
    )


def test_no_driver_is_started_beside_a_library_whose_workers_would_lose_it(run, tmp_path):
    (tmp_path / "cupy.py").touch()
    program = f"""
        import sys
        sys.path.append("{tmp_path}")
        import cupy
        start = time.process_time()
        until(lambda: time.process_time() - start > 2, watched_step)
        np._native.wait_for_background()
        assert "stand_in" not in open("/proc/self/maps").read()
        assert "another GPU library" in str(np.explain(u * 5 % 1009))
    """
    run(program)


def test_a_child_reads_an_array_of_which_the_cpu_wrote_a_part(run):
    program = """
        until(lambda: on_card() > 2 and u.device == DEVICE, watched_step)
        with np.use("cpu"):
            u[:50_000] = host[:50_000] = 7
            np.synchronize()
        if os.fork() == 0:
            assert (numpy.asarray(u) == host).all()
            raise SystemExit
        assert os.wait()[1] == 0
    """
    run(program)


def test_they_are_also_met_there_when_devices_are_listed_or_named(tmp_path):
    program = """
        assert np.devices() == ["cpu"]
        with pytest.raises(RuntimeError, match="crashed or hung in a trial"):
            np.use("opencl:0")
    """
    layer = {"OPENCL_LAYERS": str(LIBRARIES / "libstand_in_opencl_layer.so"), "OMNUM_DEVICE": "cpu"}
    run_on("cuda", tmp_path, program, layer, without=["cuda"], opencl="pocl", opencl_aborts=1)
