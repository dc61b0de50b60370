"""The emitted kernels give NumPy's results, in each launch shape and on each implementation."""

import pytest

from opencl.implementations import run_on
from support.engine import DTYPES, thorough

GPU = "gpu-shapes,copies,specialised"


@pytest.mark.parametrize("dtypes", [DTYPES[:5], DTYPES[5:9], DTYPES[9:]], ids=["short", "long", "inexact"])
@pytest.mark.parametrize(
    ("name", "options"), [thorough("pocl", "specialised"), ("intel", GPU), ("intel", "")]
)
def test_operations_on_edge_values(name, options, dtypes, tmp_path):
    run_on(name, tmp_path, f"checks.operations(*{dtypes})", options)


def test_operations_on_pocl(tmp_path):
    run_on("pocl", tmp_path, "checks.operations('int8', 'float64')", "specialised")


@pytest.mark.parametrize(("name", "sources"), [("pocl", ["float64"]), ("intel", DTYPES)])
def test_casts(name, sources, tmp_path):
    run_on(name, tmp_path, f"checks.casts(*{sources})", "specialised")


@pytest.mark.parametrize(("name", "options"), [("pocl", ""), ("intel", GPU)])
def test_rounding(name, options, tmp_path):
    run_on(name, tmp_path, "checks.rounding()", options)


@pytest.mark.parametrize(
    ("name", "options", "calls"),
    [
        ("pocl", "", ["301, 523"]),
        thorough("pocl", GPU, ["301, 523"]),
        (
            "intel",
            GPU,
            [f"37, 70, '{dtype}'" for dtype in ("bool", "int8", "uint64", "float16", "float64", "complex64")],
        ),
        ("intel", f"{GPU},group32", ["130, 1001", "5, 7"]),
        ("intel", f"{GPU},group64,aligned", ["128, 1000", "2001, 33"]),
        ("intel", "specialised,wide,spills", ["67, 130, 'int32'"]),
        ("intel", "gpu-shapes", ["37, 70"]),
        ("rusticl", "specialised", ["67, 130"]),
    ],
)
def test_each_family_of_kernels(name, options, calls, tmp_path):
    run_on(name, tmp_path, "\n".join(f"checks.families({call})" for call in calls), options)


@pytest.mark.parametrize(
    ("name", "options", "calls"),
    [
        ("pocl", "", ["irregular(301, 523)", "generators()"]),
        ("intel", GPU, [f"irregular(37, 70, '{dtype}')" for dtype in ("bool", "int8", "int64", "float64")]),
        (
            "intel",
            f"{GPU},group32,wide",
            ["irregular(130, 1001, 'uint32')", "generators(200_001)", "composed()"],
        ),
        ("intel", "", ["irregular(5, 7, 'float16')", "irregular(33, 2, 'complex128')"]),
    ],
)
def test_indexing_scans_sorts_and_generators(name, options, calls, tmp_path):
    run_on(name, tmp_path, "\n".join(f"checks.{call}" for call in calls), options)


@pytest.mark.parametrize(
    ("options", "calls"),
    [
        ("", ["sorts([(9001,), (3, 5001), (7, 2048), (300, 7)], 'float32', 'int8', 'int64')"]),
        (
            ",group32,wide",
            ["sorts([(90_001,), (700, 300), (50, 64)], 'float64', 'uint16')", "rolls(17, 'int8')"],
        ),
        (",group64", ["scans([(300_001,), (3, 9001), (300, 7), (200, 1000)], 'float32', 'int8', 'int64')"]),
        ("", ["quantiles([(100_001,), (3, 40_000)], 'float64', 'int16')", "long_rows(33, 40_001)"]),
        ("", ["partition_within_a_median()"]),
        ("", ["sorts([(3, 2304), (2, 2305), (5, 4096), (77, 1), (40, 10)], 'float32', 'complex128')"]),
        ("", ["products([(30_002,), (3, 9002), (300, 8), (90, 400)], 'float32', 'float64')"]),
        (
            ",aligned",
            ["bins(20_000, 'int8', 'int64', 'float64')", "offsets(9, 523, 'int16')", "rolls(45, 'float32')"],
        ),
    ],
)
def test_algorithms(options, calls, tmp_path):
    run_on("intel", tmp_path, "from support.algorithms import *\n" + "\n".join(calls), GPU + options)


@pytest.mark.parametrize(
    ("name", "options", "call"),
    [
        ("intel", GPU, "transforms([*range(1, 301), 1024, 2048, 3000, 10007, 65537], 60)"),
        ("intel", f"{GPU},group32,wide", "transforms([2 * 3 * 109**2, 2**17, 4099], 20, ['complex128'])"),
        ("intel", GPU, "transforms([2**n for n in (6, 7, 8, 9, 12, 13, 18)], elements=9000)"),
        ("intel", GPU, "planes_of_powers()"),
        ("intel", "gpu-shapes,copies", "draws(700_000, *checks.DRAWS)"),
        ("pocl", "", "transforms([12, 113, 5000], dtypes=['complex128'])"),
        ("intel", GPU, "factorisations([(999, 1), (300, 3), (90, 8), (9, 20), (3, 33), (1, 100)])"),
        thorough("intel", GPU, "factorisations([(2, 300)])"),
        ("intel", "wide", "factorisations([(300, 4), (2, 70)], ['float32'])"),
    ],
)
def test_transforms_draws_and_factorisations(name, options, call, tmp_path):
    run_on(name, tmp_path, f"checks.{call}", options)


@pytest.mark.parametrize(
    ("name", "options", "mode", "count"),
    [
        thorough("pocl", "", "gpu", 4),
        ("pocl", GPU, "gpu-and-cpu", 4),
        ("intel", GPU, "gpu", 15),
        thorough("intel", "specialised", "gpu-and-cpu", 15),
        ("intel", "gpu-shapes,copies", "gpu-large", 10),
    ],
)
def test_random_programs(name, options, mode, count, tmp_path):
    run_on(name, tmp_path, f"checks.differential('{mode}', {count * len(options)}, {count})", options)


def test_float64_goes_to_the_cpu_where_a_device_lacks_it(tmp_path):
    program = """
        import numpy, omnum as np
        host = numpy.random.default_rng(0).random(100_000)
        with np.use("opencl:0"):
            single = np.array(host.astype("float32")) * 2
            single[0]
            assert np.stats()["kernels"]["cpu"] == 0
            checks.assert_same(single + checks.on_host(host) / 3, host.astype("float32") * 2 + host / 3)
        assert np.stats()["kernels"]["cpu"] == 1
        from omnum._cli import main
        main(["info"])
    """
    said = run_on("rusticl", tmp_path, program).stdout
    assert all(words in said for words in ("no float64", "not correctly rounded", "flushed to zero"))
    assert "set RUSTICL_FEATURES=fp64" in said
