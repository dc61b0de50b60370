"""Choosing a device, and what is copied, compiled and kept."""

import concurrent.futures
import json

import pytest

from opencl import implementations
from support.engine import run_python

WITH_CACHE = {"OMNUM_CACHE_LIMIT": ""}


def environment(*arguments):
    return implementations.environment(*arguments) | WITH_CACHE


def run_on(*arguments, **more):
    return implementations.run_on(*arguments, **WITH_CACHE | more)


DIFFUSION = """
    import json, numpy, omnum
    def diffuse(np):
        u = np.array(numpy.random.default_rng(0).random((1030, 1030), "float32"))
        for step in range(100):
            u[1:-1, 1:-1] += 0.1 / (step + 1) * (
                u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
            )
        return numpy.asarray(u)
    assert (diffuse(omnum) == diffuse(numpy)).all()
    print(json.dumps(omnum.stats()))
"""
BYTES = 4 * 1030**2


@pytest.mark.parametrize(("options", "transfer"), [("copies", BYTES), ("gpu-shapes,copies", BYTES), ("", 0)])
def test_a_loop_compiles_thrice_and_moves_once_and_the_next_process_compiles_nothing(
    options, transfer, tmp_path
):
    first, second = (
        json.loads(run_on("pocl", tmp_path, DIFFUSION, options, OMNUM_DEVICE="opencl:0").stdout)
        for _ in range(2)
    )
    assert (first["bytes_to_device"], first["bytes_to_host"]) == (transfer, transfer)
    assert first["kernels"] == {"cpu": 0, "opencl:0": 101}
    assert 0 < first["compiles"] <= 3
    assert second["compiles"] == 0


def test_a_quarter_of_the_working_set_is_enough(tmp_path):
    program = """
        import numpy, omnum
        def relax(np):
            fields = [np.array(numpy.random.default_rng(i).random(2**18)) for i in range(16)]
            for step in range(48):
                fields[step % 16] += fields[step * 7 % 16] * 0.5
                fields[step * 3 % 16][5:9] = step
                omnum.synchronize()
                assert omnum._native.devices(True)["opencl:0"]["bytes_used"] <= 2**23
            before = omnum.stats()["kernels"]
            assert before["cpu"] == 0
            # Too large for the device, together or alone.
            return sum(fields), np.concatenate(fields) * 2
        want = relax(numpy)
        checks.assert_same(relax(omnum), want)
        stats = omnum.stats()
        # Each copy and each large update; a small write to an evicted field is the host's.
        assert stats["kernels"]["opencl:0"] >= 16 + 48 and stats["kernels"]["cpu"] >= 2, stats
        assert stats["bytes_to_device"] > 2**26, stats
        assert omnum._native.devices(True)["opencl:0"]["bytes_cached"] > 0
        omnum.release_memory()
        assert omnum._native.devices(True)["opencl:0"]["bytes_cached"] == 0
    """
    run_on("intel", tmp_path, program, "copies", OMNUM_DEVICE="opencl:0", OMNUM_MEMORY_LIMIT=str(2**23))


def test_random_programs_survive_constant_eviction(tmp_path):
    run_on("intel", tmp_path, "checks.differential('gpu', 500, 15)", "copies", OMNUM_MEMORY_LIMIT="1500")


def test_explicit_control(tmp_path):
    program = """
        import numpy, pytest, omnum as np
        def kernels():
            np.synchronize()
            return np.stats()["kernels"]
        assert np.devices() == ["cpu", "opencl:0", "opencl:1"] and not np.GPU_AVAILABLE
        x = np.arange(10**6) * 2.0
        assert (x.device, set(+kernels())) == ("cpu", {"cpu"})
        assert np.gpu_matmul(numpy.eye(2), [1.0, 2]).tolist() == [1, 2] and np.gpu_sum(np.ones(3)) == 3
        assert np.gpu_exp(x * 0).device == "opencl:0" and kernels()["opencl:0"] == 2
        assert not hasattr(np, "gpu_polydiv") and not hasattr(np, "gpu_nothing")

        there = x.to_device("opencl:1")
        assert there.to_device("opencl:1") is there and x.to_device("cpu") is x
        small = there[:3] + 1
        assert (x.device, small.device, small.tolist()) == ("cpu", "opencl:1", [1, 3, 5])
        assert kernels()["opencl:1"] == 2
        with np.use("opencl:0"):
            across = there + there
        assert (across[-1], across.device, kernels()["opencl:0"]) == (2 * x[-1], "opencl:0", 3)
        back = there.to_device("cpu")
        assert (back.device, there.device, (back + 1).device) == ("cpu", "opencl:1", "cpu")
        assert np.zeros(3, device=there.device).device == "opencl:1" and np.ones(2, device="cpu").sum() == 2
        with pytest.raises(RuntimeError, match="opencl:2 is not available"):
            x.to_device("opencl:2")
        assert np.gpu_sort([2, 1]).device == np.gpu_tile(numpy.ones(2), 2).device == "opencl:0"
    """
    for options in ("", "copies"):
        run_on("pocl", tmp_path, program, options, POCL_DEVICES="pthread pthread")


def test_a_named_device_counts_as_a_gpu_and_leaves_small_work_to_the_host(tmp_path):
    program = """
        import omnum as np
        assert np.GPU_AVAILABLE and (np.ones(9) + 1).sum() == 18 and not +np.stats()["kernels"]
        assert np.ones(10**5).sum() == 10**5 and set(+np.stats()["kernels"]) == {"opencl:0"}
    """
    run_on("intel", tmp_path, program, OMNUM_DEVICE="gpu")


def test_with_no_driver_the_cpu_works_and_errors_say_what_to_install(tmp_path):
    program = """
        import pytest, omnum as np
        assert np.devices() == ["cpu"] and not np.GPU_AVAILABLE and np.ones(10**7).sum() == 10**7
        with pytest.raises(RuntimeError, match="gpu is not available.*Install.*pocl-opencl-icd"):
            np.gpu_exp(np.ones(3))
        from omnum._cli import main
        main(["info"])
    """
    assert "no OpenCL driver has a device" in run_on("", tmp_path, program).stdout


def test_import_touches_no_driver(tmp_path):
    run_on(
        "pocl",
        tmp_path,
        "checks.omnum.ones(10**5).sum(); assert 'OpenCL' not in open('/proc/self/maps').read()",
    )


def test_a_device_that_fails_its_check_is_left_out_with_one_warning(tmp_path):
    program = """
        import pytest, omnum as np
        for _ in range(2):
            with pytest.raises(RuntimeError, match="wrong answer in a short check"):
                np.use("opencl:0")
        assert np.devices() == ["cpu"] and not np.GPU_AVAILABLE
    """
    result = run_on("oclgrind", tmp_path, program, OCLGRIND_BUILD_OPTIONS="-Disnan=isfinite")
    assert result.stderr.count("is left out") == 1


def test_auto_measures_a_gpu_once_and_gets_the_right_results(tmp_path):
    program = """
        import numpy, omnum as np
        x, step = np.arange(10**7) * 1.0, 0
        while "opencl:0" not in np.stats()["kernels"]:
            x, step = x + np.sqrt(x * 0 + 1), step + 1
            assert x[-1] == 10**7 - 1 + step and step < 10**4
        np._native.wait_for_background()
        assert (x + 1)[5] == step + 6
    """
    for dump in ("first", "second"):
        run_on("intel", tmp_path, program, "gpu,copies", OMNUM_DUMP_DIR=str(tmp_path / dump))
    # The trials of arithmetic are long chains of operations.
    assert [
        sum(" v96 = " in source.read_text() for source in (tmp_path / dump).iterdir())
        for dump in ("first", "second")
    ] == [2, 0]


def test_a_forked_child_computes_on_the_cpu_or_says_why_it_cannot(tmp_path):
    program = """
        import os, pytest, omnum as np
        fetched, away = np.arange(10**5) * 2, np.arange(10**5) * 3
        fetched.tobytes(), away[0]
        if os.fork() == 0:
            assert (fetched + 1)[-1] == 199_999 and np.stats()["kernels"]["cpu"] == 1
            with pytest.raises(RuntimeError, match="after a fork"):
                away[0]
            raise SystemExit
        assert os.wait()[1] == 0 and away[1] == 3
    """
    run_on("pocl", tmp_path, program, "copies", OMNUM_DEVICE="opencl:0")


@pytest.mark.parametrize("options", ["", "copies"])
def test_threads_share_a_device(options, tmp_path):
    program = """
        import concurrent.futures, numpy, omnum as np
        x = np.zeros((4, 100_000), int)
        def work(row):
            for step in range(1, 30):
                x[row] += 1
                assert (x[row] * 2).min() == 2 * step == 2 * numpy.array(x[row])[-1]
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(4)))
        x += 1
        np._native.submit()  # Exit comes with work in flight.
    """
    run_on("intel", tmp_path, program, options, OMNUM_DEVICE="opencl:0")


def test_selftest_passes_and_can_fail(tmp_path):
    passed = run_python("-m", "omnum", "selftest", **environment("intel", tmp_path)).stdout
    assert passed.count("checks, 0 failed") == 2
    assert "on cpu" not in passed
    program = """
        from omnum._cli import main, selftest
        selftest.SHAPE = (21, 23)
        assert main(["selftest", "opencl:0"]) == 1
    """
    wrong = run_on("oclgrind", tmp_path, program, OCLGRIND_BUILD_OPTIONS="-Dtanh=sin")
    assert "FAILED  float64 functions" in wrong.stdout


def test_kernels_by_hand_agree_with_ours(tmp_path):
    program = """
        from omnum._bench import kernels
        from omnum._cli import main
        kernels.SIDE = 256
        assert main(["bench", "kernels", "--runs=1"]) == 0
    """
    for options in ("", "copies"):
        assert run_on("intel", tmp_path, program, options).stdout.count(" ok") == 4


class TestCache:
    PROGRAM = """
        import omnum as np
        with np.use("opencl:0"):
            assert [f(np.ones(9))[0] for f in (np.sqrt, np.square, np.floor)] == [1, 1, 1]
        print(np.stats()["compiles"])
    """

    def compiles(self, folder, **more):
        return int(run_python(self.PROGRAM, **environment("intel", folder) | more).stdout)

    def test_a_damaged_entry_is_compiled_again(self, tmp_path):
        assert self.compiles(tmp_path) == 3
        for damage in (
            lambda data: data[: len(data) // 2],
            lambda data: b"",
            lambda data: data[:-9] + b"x" * 9,
        ):
            for entry in (tmp_path / "cache/kernels").iterdir():
                entry.write_bytes(damage(entry.read_bytes()))
            assert self.compiles(tmp_path) == 3
        assert self.compiles(tmp_path) == 0

    def test_processes_may_fill_it_together(self, tmp_path):
        settings = environment("intel", tmp_path)
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda _: run_python(self.PROGRAM, **settings), range(4)))
        assert self.compiles(tmp_path) == 0

    def test_it_need_not_be_writable(self, tmp_path):
        (tmp_path / "file").touch()
        assert self.compiles(tmp_path, OMNUM_CACHE_DIR=str(tmp_path / "file")) == 3

    def test_it_is_bounded_shown_and_cleared(self, tmp_path):
        def command(*words):
            return json.loads(
                run_python("-m", "omnum", "cache", *words, "--json", **environment("intel", tmp_path)).stdout
            )

        self.compiles(tmp_path)
        full, other = command(), tmp_path / "cache/kernels/not-ours"
        other.touch()
        assert (full["entries"] >= 3, command("clear")["entries"], other.exists()) == (True, 0, True)
        self.compiles(tmp_path, OMNUM_CACHE_LIMIT=str(full["bytes"] // 2))
        assert 0 < command()["bytes"] <= full["bytes"] // 2
