"""The product's kernel is right in every configuration, and its defaults suit their cards."""

import re

import pytest

from cuda_like import fake_drivers
from opencl.implementations import run_on
from opencl.machine_code import compile_for_gfx1010, sources_of

RANDOM = "checks.tilings({})"


@pytest.mark.parametrize(
    ("name", "options", "seeds"),
    [
        ("oclgrind", "", "0, 27"),
        ("oclgrind", "aligned,wide", "100, 9"),
        ("intel", "gpu-shapes,copies", "200, 18"),
        ("pocl", "gpu-shapes", "300, 2"),
    ],
)
def test_random_configurations_on_awkward_shapes(name, options, seeds, tmp_path):
    run_on(name, tmp_path, RANDOM.format(seeds), options)


@pytest.mark.parametrize(("stack", "seeds"), [("cuda", "400, 3"), ("hip", "405, 3")])
def test_the_same_in_cuda_and_hip(stack, seeds, tmp_path):
    fake_drivers.run_on(stack, tmp_path, RANDOM.format(seeds))


@pytest.mark.parametrize("options", ["", "gpu-shapes,copies,rdna", "gpu-shapes,group32"])
def test_the_defaults_on_every_kind_of_shape(options, tmp_path):
    program = """
        import numpy, omnum
        rng = numpy.random.default_rng(0)
        thin = [(1, 300, 77), (300, 1, 77), (20, 20, 0), (0, 9, 9)]
        for m, n, k in [(200, 193, 130), (17, 19, 3001), (5, 301, 9), *thin]:
            a, b = (rng.integers(-9, 9, shape).astype("float32") for shape in ((m, k), (k, n)))
            with omnum.use("opencl:0"):
                got = numpy.asarray(checks.on_host(a) @ checks.on_host(b))
            assert got.shape == (m, n) and (got == a @ b).all(), (m, n, k)
        methods = omnum.stats()["products"]
        assert methods["opencl:0 reduction"] == 2 and sum(methods.values()) == 5, methods
        assert any(not method.endswith("split=1") for method in methods if "split" in method), methods
    """
    run_on("intel", tmp_path, program, options)


@pytest.mark.parametrize("architecture", ["rdna", "gcn"])
def test_amds_defaults_need_no_scratch_memory_on_gfx1010(architecture, tmp_path):
    program = """with checks.only_on_device():
    for dtype in ("float32", "float64"):
        a = checks.on_host(checks.numpy.ones((256, 256), dtype))
        kept = (a @ a)[0, 0], (a.T @ a.T)[0, 0], (a[:16] @ a)[0, 0]"""
    sources = sources_of(program, tmp_path, f"gpu-shapes,{architecture}")
    assert len(sources) == 6
    assert sum("registers=8x8" in each.read_text() for each in sources) == 2
    for source in sources:
        code = compile_for_gfx1010(source)
        assert re.search(r"\.private_segment_fixed_size: (\d+)", code)[1] == "0", source
        if "registers=8x8" in source.read_text():
            assert all(wide in code for wide in ("ds_read_b128", "global_load_dwordx4")), source
