"""The CUDA and HIP source gives NumPy's results, on stand-ins that run it on the host."""

import json

import pytest

from cuda_like.fake_drivers import device_of, environment, run_on
from support.engine import DTYPES, run_python

EACH_WARP = ["cuda", "hip", "hip-wave64"]


@pytest.mark.parametrize(("stack", "dtypes"), [("cuda", DTYPES), ("hip", ["int8", "float16", "complex64"])])
def test_operations_on_edge_values(stack, dtypes, tmp_path):
    run_on(stack, tmp_path, f"checks.operations(*{dtypes})")


@pytest.mark.parametrize("stack", ["cuda", "hip"])
def test_casts_and_rounding(stack, tmp_path):
    run_on(stack, tmp_path, "checks.casts('int8', 'float16', 'float64'); checks.rounding()")


@pytest.mark.parametrize(
    ("stack", "calls"),
    [
        ("cuda", ["256, 272", "301, 223", "256, 272, 'int8'", "37, 70, 'complex128'"]),
        ("hip", ["301, 223", "37, 70, 'bool'"]),
        ("hip-wave64", ["301, 223, 'float64'", "2001, 33, 'uint64'", "5, 7, 'float16'"]),
    ],
)
def test_each_family_of_kernels(stack, calls, tmp_path):
    run_on(stack, tmp_path, "\n".join(f"checks.families({call})" for call in calls))


@pytest.mark.parametrize(
    ("stack", "calls"),
    [
        ("cuda", ["irregular(101, 223)", "irregular(37, 70, 'int8')", "generators()"]),
        ("hip", ["irregular(37, 70, 'float64')", "generators()"]),
        ("hip-wave64", ["irregular(101, 33, 'int64')"]),
    ],
)
def test_indexing_scans_sorts_and_generators(stack, calls, tmp_path):
    run_on(stack, tmp_path, "\n".join(f"checks.{call}" for call in calls))


@pytest.mark.parametrize(
    ("stack", "calls"),
    [
        (
            "cuda",
            [
                "offsets(130, 523, 'uint8', 'float32')",
                "bins(5000, 'float32', 'int64')",
                "rolls(42, 'float32')",
            ],
        ),
        ("hip-wave64", ["sorts([(5001,)], 'float32')", "products([(2, 4002)], 'float64')"]),
    ],
)
def test_algorithms(stack, calls, tmp_path):
    run_on(stack, tmp_path, "from support.algorithms import *\n" + "\n".join(calls))


@pytest.mark.parametrize("mode", ["gpu", "gpu-and-cpu", "gpu-large"])
@pytest.mark.parametrize("stack", EACH_WARP)
def test_random_programs(stack, mode, tmp_path):
    run_on(stack, tmp_path, f"checks.differential('{mode}', {100 * len(stack + mode)}, 5)")


@pytest.mark.parametrize("stack", ["cuda", "hip"])
def test_products_go_to_the_blas_in_every_layout(stack, tmp_path):
    program = """
        np.use(DEVICE)
        before = np.stats()["compiles"]
        checks.products(["a @ b", "a.T @ c", "c.T @ a", "b.T @ a.T", "a[1:, 2:] @ b[2:, 3:]"])
        checks.products(["s @ b", "s.mT @ s", "s[:, None] @ s.mT"])
        assert np.stats()["compiles"] == before
        checks.products(["a[::-1] @ b", "a[:, ::2] @ b[::2]", "s[::-1] @ b", "a[:1] @ b", "a[:, :1] @ b[:1]"])
        assert np.stats()["compiles"] > before
    """
    run_on(stack, tmp_path, program)


@pytest.mark.parametrize(("stack", "prefix"), [("cuda", "cufft"), ("hip", "hipfft")])
def test_transforms_go_to_the_library_which_never_spoils_an_input(stack, prefix, tmp_path):
    program = f"""
        from cuda_like.fake_drivers import calls
        from support import spectral
        checks.transforms(range(2, 12), 40, elements=200)
        assert all(calls("{prefix}Exec" + kind) for kind in "C2C Z2Z R2C D2Z C2R Z2D".split())
        assert calls("{prefix}Create") - calls("{prefix}Destroy") == 16
        with checks.only_on_device():
            for name, dtype in ("rfft", "f8"), ("irfft", "c16"), ("rfftn", "f8"), ("fftn", "c16"):
                host = spectral.sample((4, 5, 7), dtype)
                x, before = np.array(host) + 0, calls("{prefix}SetWorkArea")
                for part in slice(None), slice(1, None):
                    norm = "forward" if name[0] == "i" else None
                    transform = lambda np, x: getattr(np.fft, name)(x[part], norm=norm)
                    spectral.assert_close(transform(np, x), transform(numpy, host))
                assert calls("{prefix}SetWorkArea") == before + 2
                checks.assert_same(x + 0, host)
    """
    run_on(stack, tmp_path, program)


@pytest.mark.parametrize("stack", ["cuda", "hip-wave64"])
def test_our_own_transforms_and_factorisations(stack, tmp_path):
    program = (
        "checks.transforms([60, 127, 1500], 5, ['complex128']); checks.factorisations([(99, 3), (1, 40)])"
    )
    run_on(stack, tmp_path, program, without=["cufft", "hipfft"])


@pytest.mark.parametrize("without", [(), ["cublas"]], ids=["blas", "none"])
def test_float16_products_are_summed_in_float32(without, tmp_path):
    program = f"""
        from cuda_like.fake_drivers import calls
        checks.products(["a @ b", "b.T @ a.T", "s[:, 1:] @ b", "s[::-1] @ b"], ["float16"])
        assert (calls("cublasGemmStridedBatchedEx") > 0) == {not without}
        with checks.only_on_device():
            ones = checks.on_host(numpy.ones((9, 3000), "float16"))
            assert (ones @ ones.T)[0, 0] == 3000  # A sum in float16 would stop at 2048.
    """
    run_on("cuda", tmp_path, program, without=without)


def test_tf32_is_only_for_fast_math(tmp_path):
    program = """
        fine = numpy.full((49, 49), 1 + 2**-15, "float32")
        x, one = checks.on_host(fine), checks.on_host(numpy.eye(49, dtype="float32"))
        with checks.only_on_device():
            with np.fast_math():
                assert (x @ one)[0, 0] == 1
            checks.assert_same(x @ one, fine)
    """
    run_on("cuda", tmp_path, program)


@pytest.mark.parametrize("stack", ["cuda", "hip"])
def test_a_loop_moves_once_and_the_next_process_compiles_nothing(stack, tmp_path):
    program = """
        import json
        def diffuse(np):
            u = np.array(numpy.random.default_rng(0).random((300, 300), "float32"))
            for step in range(70):
                u[1:-1, 1:-1] += 0.1 * (u[2:, 1:-1] + u[:-2, 1:-1] - 2 * u[1:-1, 1:-1])
            return numpy.asarray(u)
        checks.assert_same(checks.on_host(diffuse(np)), diffuse(numpy))
        print(json.dumps(np.stats()))
    """
    named = {"OMNUM_DEVICE": device_of(stack)}
    first, second = (json.loads(run_on(stack, tmp_path, program, named).stdout) for _ in range(2))
    assert first["bytes_to_device"] == first["bytes_to_host"] == 4 * 300**2
    assert (first["compiles"] > 0, second["compiles"]) == (True, 0)


@pytest.mark.parametrize("stack", ["cuda", "hip"])
def test_threads_and_two_cards_keep_to_their_contexts(stack, tmp_path):
    program = """
        import concurrent.futures
        from cuda_like.peer import Peer
        peer, second = Peer(DEVICE), DEVICE.replace("0", "1")
        def work(number):
            before = peer.context()
            x = np.arange(1000).to_device([DEVICE, second][number % 2])
            for step in range(1, 9):
                x = (x + 1).to_device([DEVICE, second][step % 2])
                assert x.min() == step
            np.release_memory()
            # A thread with no context may keep the first card's.
            assert peer.context() in (before, before or (DEVICE == "cuda:0"))
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(4)))
        assert np.stats()["kernels"][second] > 30
    """
    run_on(stack, tmp_path, program, devices=2)


@pytest.mark.parametrize("stack", ["cuda", "hip-wave64"])
def test_selftest_passes(stack, tmp_path):
    said = run_python("-m", "omnum", "selftest", device_of(stack), **environment(stack, tmp_path)).stdout
    assert "All passed" in said
    assert "on cpu" not in said


@pytest.mark.parametrize("stack", ["cuda", "hip"])
def test_the_benchmarks_of_a_device_give_right_results(stack, tmp_path):
    program = """
        from omnum._bench import kernels, sizes
        from omnum._cli import main
        kernels.SIDE, kernels.STEPS, sizes.SIDES, sizes.CALLS = 256, 3, (9, 64), 2
        assert main(["bench", "kernels", "sizes", "--runs=1"]) == 0
    """
    assert run_on(stack, tmp_path, program).stdout.count(" ok\n") == 4 + 10
