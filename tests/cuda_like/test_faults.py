"""A driver that fails never causes a wrong answer; and the stand-ins do catch what they claim to."""

import pytest

from cuda_like.fake_drivers import environment, run_on
from support.engine import run_python

SWEEP = """
    import itertools, signal, sys, traceback, warnings
    def steps(np, x, m):
        x += 1
        yield x[3]
        x[1:] += x[:-1] % 3
        yield x.sum()
        yield (m @ m)[2, 3]
        yield x.tobytes()
    hosts = numpy.arange(40_000) % 5, numpy.arange(36.0).reshape(6, 6)
    wants = list(steps(numpy, *(each.copy() for each in hosts)))

    def attempt():
        arrays = [checks.on_host(each) for each in hosts]
        try:
            with np.use(DEVICE):
                assert list(steps(np, *arrays)) == wants
        except (RuntimeError, MemoryError):
            return 2
        return 0

    warnings.simplefilter("ignore")
    outcomes = []
    # The first child fills the cache of kernels.
    for number in itertools.chain([10**6], itertools.count()):
        reader, writer = os.pipe()
        if os.fork() == 0:
            os.dup2(writer, 2)
            signal.alarm(200)
            os.environ["STAND_IN_FAIL"] = f"* {number} {COUNT} {STATUS}"
            try:
                os._exit(attempt())
            except BaseException:
                traceback.print_exc()
                os._exit(1)
        os.close(writer)
        with open(reader) as pipe:
            said = pipe.read()
        outcomes.append(os.waitstatus_to_exitcode(os.wait()[1]))
        assert outcomes[-1] in (0, 2), (number, outcomes[-1], said)
        if "made to fail" not in said and len(outcomes) > 1:
            break
    assert outcomes[0] == outcomes[-1] == 0 and len(outcomes) > 100 and 2 in outcomes
"""


@pytest.mark.parametrize(
    ("stack", "count", "status"), [("cuda", 1, 2), ("cuda", 10**6, 719), ("hip", 1, 999)]
)
def test_whichever_call_fails_the_result_is_right_or_an_error(stack, count, status, tmp_path):
    run_on(stack, tmp_path, SWEEP.replace("{COUNT}", str(count)).replace("{STATUS}", str(status)))


@pytest.mark.parametrize(
    "failure",
    [
        "cuLaunchKernel 0 99 701",
        "cuMemAlloc_v2 0 99 2",
        "cuModuleLoadData 0 99 222",
        "nvrtcCompileProgram 0 99 6",
    ],
)
def test_work_that_cannot_start_goes_to_the_cpu(failure, tmp_path):
    program = f"""
        x = np.arange(50_000).to_device(DEVICE)
        np.synchronize(), np.release_memory()
        os.environ["STAND_IN_FAIL"] = "{failure}"
        y = x * x
        assert y[-1] == 49_999**2 and np.stats()["kernels"]["cpu"] == 1
    """
    run_on("cuda", tmp_path, program)


def test_a_lost_device_names_the_arrays_that_went_with_it(tmp_path):
    program = """
        with np.use(DEVICE):
            gone, fetched, fields = np.arange(9.0) + 1, np.arange(9) + 2, {"u": np.ones(4, "f4") * 2}
        np.synchronize()
        fetched.tobytes()
        os.environ["STAND_IN_FAIL"] = "* 0 1000000 719"
        with pytest.raises(RuntimeError) as error:
            gone[0]
        assert str(error.value).endswith("gone (float64, (9,)), fields['u'] (float32, (4,))"), error.value
        assert fetched[1] == 3 and np.ones(10**6, device="cpu").sum() == 10**6
    """
    run_on("cuda", tmp_path, program)


def test_a_product_that_the_blas_refuses_is_ours(tmp_path):
    run_on(
        "cuda", tmp_path, "checks.products(['s[:, None] @ s.mT'])", fail="cublasSgemmStridedBatched 1 1 13"
    )


def test_a_card_that_others_have_filled_is_shared_with_the_host(tmp_path):
    program = """
        with np.use(DEVICE):
            fields = [np.full(2**17, float(i)) for i in range(12)]
            for step in range(24):
                fields[step % 12] += 1
                np.synchronize()
            assert [field.max() for field in fields] == list(range(2, 14))
    """
    run_on("hip", tmp_path, program, free_mib=5)


def test_a_forked_child_leaves_the_driver_alone(tmp_path):
    program = """
        away = np.arange(9).to_device(DEVICE) + 1
        np._native.submit()
        if os.fork() == 0:
            os.environ["STAND_IN_FAIL"] = "* 0 99 3"
            assert np.ones(10**6).sum() == 10**6
            with pytest.raises(RuntimeError, match="after a fork"):
                away[0]
            raise SystemExit
        assert os.wait()[1] == 0 and away[1] == 2
    """
    assert "made to fail" not in run_on("cuda", tmp_path, program).stderr


KERNEL = 'extern "C" __global__ void __launch_bounds__(64) omnum_kernel(int* out, int* in, int n) {{ {} }}'


def launch(body):
    source = KERNEL.format(body)
    arguments = "np.ones(16384, 'i'), np.ones(64, 'i'), 2**31 - 1, grid=64, group=64"
    return f"np.Kernel({source!r}, language='cuda')({arguments}); np.synchronize()"


@pytest.mark.parametrize(
    ("misuse", "words"),
    [
        ("ctypes.string_at(pointer, 1)", ""),
        ("peer.write(pointer, host); peer.free(pointer); peer.read(other, 1, int)", "freed"),
        ("peer.call('cuCtxSetCurrent', None, 2); peer.read(pointer, 1, int)", "wrong context"),
        (launch("out[threadIdx.x + 16384 - 63] = 0;"), ""),
        (launch("out[0] = n + (int)threadIdx.x;"), ""),
        (launch("if (threadIdx.x < 40) __syncthreads();"), "only part of a block"),
        (launch("__shfl_xor_sync(~0U, 0, 32); __syncthreads();"), "beyond the warp"),
        ("peer.multiply(pointer, rows=3, leading=2)", "leading dimension"),
    ],
    ids=["host read", "use after free", "context", "overrun", "overflow", "barrier", "shuffle", "blas"],
)
def test_a_planted_misuse_is_fatal(misuse, words, tmp_path):
    start = """if True:
        import ctypes, numpy, omnum as np
        from cuda_like.peer import Peer
        peer, host = Peer("cuda:0"), numpy.ones(8, int)
        pointer, other = peer.allocate(64), peer.allocate(64)
        peer.write(other, host)
        assert peer.read(other, 8, int).all()
        print("so far so good", flush=True)
        """
    result = run_python("-c", start + misuse, check=False, **environment("cuda", tmp_path, devices=2))
    assert (result.stdout, result.returncode < 0) == ("so far so good\n", True), result.stderr
    assert words in result.stderr


def test_work_waits_for_a_synchronisation(tmp_path):
    program = """
        from cuda_like.peer import Peer
        writer, reader = Peer(DEVICE), Peer(DEVICE)
        pointer = writer.allocate(8)
        writer.write(pointer, numpy.array([5]))
        assert reader.read(pointer, 1, int) != 5 and writer.read(pointer, 1, int) == 5
    """
    run_on("hip", tmp_path, program)
