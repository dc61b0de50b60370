"""`omnum gemm` and `omnum.tune`."""

import json
import textwrap

import pytest

import omnum
from cuda_like import fake_drivers
from omnum._cli import main
from opencl.implementations import environment, run_on
from support.engine import run_python

START = "import numpy, omnum; from omnum.tune import analyze_and_optimize_gemm as tune\n"


def tuning(folder, program):
    return run_on("intel", folder, START + textwrap.dedent(program))


def test_a_new_process_multiplies_as_the_command_found_best(tmp_path):
    chart = tmp_path / "chart.svg"
    arguments = f"-m omnum gemm --m 100 --n 70 --k 50 --device opencl --budget 3 --json --plot {chart}"
    ran = run_python(*arguments.split(), **environment("intel", tmp_path))
    found = json.loads(ran.stdout)
    assert "tried, best" in ran.stderr
    assert "roofline" in chart.read_text()
    assert found["result_shape"] == [100, 70]
    assert found["gflops"] == pytest.approx(2 * 100 * 70 * 50 / found["performance_seconds"] / 1e9)
    assert found["arithmetic_intensity"] == pytest.approx(2 * 100 * 70 * 50 / 4 / (5000 + 3500 + 7000))
    assert found["gain_over_default"] >= 1
    assert found["kept"]["method"] == found["method"] == found["candidates"][0]["method"]
    assert set(found["skipped"]) == {"library"}

    program = f"""
        omnum._native.clear_cache()
        with checks.only_on_device():
            for m, dtype in ((100, "float32"), (150, "float32"), (300, "float32"), (100, "float64")):
                a, b = numpy.arange(m * 50, dtype=dtype).reshape(m, 50) % 7, numpy.ones((50, 70), dtype)
                checks.assert_same(omnum.matmul(checks.on_host(a), checks.on_host(b)), a @ b)
        products = omnum.stats()["products"]
        assert products["opencl:0 tuned: {found["method"]}"] == 2 and sum(products.values()) == 4, products
    """
    tuning(tmp_path, program)


def test_a_block_size_fixes_the_block(tmp_path):
    program = """
        for dtype, block in (("int32", 32), ("complex64", 6)):
            found = tune(40, 50, 60, "opencl:0", block, dtype=dtype, budget=1)
            assert found["optimized_block_size"] == block and f"block={block}x{block} " in found["method"]
            assert found["result_shape"] == (40, 50) and found["performance_seconds"] > 0
    """
    tuning(tmp_path, program)


def test_a_wrong_or_failing_candidate_never_wins(tmp_path):
    """The first tiling is a little off in one sum, and only on the odd shape. The next does not start."""
    program = """
        seen = []
        class Faulty:
            def __init__(self, *arguments):
                self.real, self.is_odd = make(*arguments), len(arguments[1]) % 2
            def __getattr__(self, name):
                return getattr(self.real, name)
            def compute(self, method):
                seen.extend([method] * (method not in seen))
                if seen.index(method) == 1:
                    raise RuntimeError("no room")
                result = self.real.compute(method)
                result[-1, -1] += 0.001 * (self.is_odd and seen.index(method) == 0)
                return result
        make, measure = omnum._native.product_trial, omnum._native.roofline
        omnum._native.product_trial = Faulty
        omnum._native.roofline = lambda device, trial: measure(device, trial.real)
        found = tune(64, 64, 64, "opencl", budget=0)
        assert [found["skipped"][each] for each in seen[:2]] == ["1 wrong elements at 67x67x67", "no room"]
        assert found["kept"]["method"] == seen[2] and found["default_gflops"] is None
    """
    tuning(tmp_path, program)


def test_ctrl_c_keeps_the_best_so_far(tmp_path):
    program = """
        import signal
        from omnum._cli import gemm, main
        gemm._ProgressBar.__call__ = lambda _, spent, tried, best: tried == 3 and signal.raise_signal(2)
        assert main("gemm --m 64 --n 64 --k 64 --device opencl --budget 25".split()) == 130
    """
    said = tuning(tmp_path, program).stdout
    assert "Interrupted after 2 candidates" in said
    assert "matmul now uses it" in said
    assert "| float32 | 64x64x64 | block=" in (tmp_path / "cache/tuning.txt").read_text()


@pytest.mark.parametrize(
    ("stack", "name", "library"), [("cuda", "cuda", "cublas"), ("hip", "rocm", "rocblas")]
)
def test_the_vendors_library_is_a_candidate(stack, name, library, tmp_path):
    program = f"""
        found = np.tune.analyze_and_optimize_gemm(40, 36, 16, "{name}", budget=0)
        assert found["device"] == DEVICE and "{library}" in found["library"] and found["library_gflops"] > 0
        assert len(found["candidates"]) == 2 and not found["skipped"], found
        with pytest.raises(ValueError, match="no kernel with a block of 512"):
            np.tune.analyze_and_optimize_gemm(20, 24, 16, "{name}", 512)
    """
    fake_drivers.run_on(stack, tmp_path, program)


def test_clblast_multiplies_once_it_is_chosen(tmp_path):
    program = """
        a = numpy.arange(23.0 * 40, dtype="float32").reshape(23, 40) % 11
        omnum._native.product_trial("opencl:0", a[1:, 3:], a[1:, 3:].T).store("library", "")
        with checks.only_on_device():
            x = checks.on_host(a)
            checks.assert_same(x[1:, 3:] @ x[:22, :37].T, a[1:, 3:] @ a[:22, :37].T)
        assert omnum.stats()["products"] == {"opencl:0 tuned: library": 1}
    """
    tuning(tmp_path, program)


def test_the_cpus_blas_is_analysed(capsys):
    assert main(["gemm", "--m", "70", "--n", "50", "--k", "30", "--device", "cpu", "--dtype", "float64"]) == 0
    assert "roofline" in capsys.readouterr().out
    found = omnum.tune.analyze_and_optimize_gemm(70, 50, 30, "cpu", block_size=32)
    assert (found["optimized_block_size"], found["method"], found["kept"]) == (32, "library block=32", None)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((8, 8, 8, "tpu"), "'tpu' is not a device"),
        ((8, 8, 8, None), "named by a string"),
        ((0, 8, 8, "cpu"), "m must be"),
        ((8, 8, -1, "cuda"), "k must be"),
        ((8, 2.5, 8, "cpu"), "n must be"),
        ((8, 8, 8, "cpu", 0), "block size must be"),
        ((8, 8, 8, "cpu", 4096), "from 1 to 1024"),
        ((10**10, 10**10, 8, "cpu"), "the matrices take"),
    ],
)
def test_bad_arguments(arguments, words):
    with pytest.raises(ValueError, match=words):
        omnum.tune.analyze_and_optimize_gemm(*arguments)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--device cuda", "install NVIDIA's driver"),
        ("--device rocm", "install ROCm's"),
        ("--device cpu --dtype text", "not a dtype"),
        ("--device cpu --budget nan", "number of seconds"),
        ("--device cpu --plot nowhere/chart.png", "can't write"),
    ],
)
def test_the_command_says_what_is_wrong_in_one_line(arguments, words, tmp_path):
    ran = run_python("-m", "omnum", "gemm", *arguments.split(), check=False, **environment("", tmp_path))
    assert (ran.returncode, ran.stdout, ran.stderr.count("\n")) == (1, "", 1)
    assert words in ran.stderr
