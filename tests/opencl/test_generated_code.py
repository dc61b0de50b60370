"""What the kernels do to memory, under Oclgrind, and what they become on an RX 5700 XT."""

import re
import subprocess

import pytest

from opencl.implementations import environment, run_on
from opencl.machine_code import compile_for_gfx1010, sources_of
from support.engine import ROOT, run_python, thorough


@pytest.mark.parametrize(
    ("options", "call"),
    [
        ("specialised", "37, 70"),
        ("specialised,group32,aligned", "20, 420, 'int64', ['map', 'reduction', 'stages']"),
        ("specialised,group64,wide,spills", "35, 33, 'float16'"),
        ("", "17, 70, 'complex64'"),
    ],
)
def test_no_kernel_has_a_race_or_a_bad_access(options, call, tmp_path):
    run_on("oclgrind", tmp_path, f"checks.families({call})", options)


@pytest.mark.parametrize(
    "call", ["irregular(37, 30)", "irregular(9, 70, 'int64')", "irregular(5, 7, 'int8')", "generators(301)"]
)
def test_no_routine_has_one(call, tmp_path):
    run_on("oclgrind", tmp_path, f"checks.{call}")


@pytest.mark.parametrize(
    "call",
    [
        "transforms([42, 113, 1100], 6, ['complex128'], 300)",
        "factorisations([(40, 3), (3, 10), (1, 40)], ['float64'])",
    ],
)
def test_no_transform_or_factorisation_has_one(call, tmp_path):
    run_on("oclgrind", tmp_path, f"checks.{call}", "group32")


def test_no_transform_in_registers_has_one(tmp_path):
    program = "checks.transforms([64, 2048], 0, ['complex64', 'complex128'], 300)"
    run_on("oclgrind", tmp_path, program, "gpu-shapes,group64")


@pytest.mark.parametrize(
    "calls",
    [
        "sorts([(2, 1001), (9, 50)], 'int16'); scans([(1001,), (90, 7)], 'int32')",
        "quantiles([(32_768,)], 'int16')",
        "bins(600, 'int8', 'int64'); offsets(3, 99, 'float32'); rolls(5, 'float32')",
    ],
)
def test_no_algorithm_has_one(calls, tmp_path):
    run_on("oclgrind", tmp_path, f"from support.algorithms import *; {calls}", "specialised,group32,aligned")


def test_no_random_program_has_one_either(tmp_path):
    program = """
        import contextlib
        for seed in range(12):
            # Oclgrind 21.10 gets some vector selections wrong, so only its findings count here.
            with contextlib.suppress(AssertionError):
                checks.modes.run("gpu", [seed])
        assert checks.omnum.stats()["kernels"]["opencl:0"] > 100
    """
    run_on("oclgrind", tmp_path, program, "specialised")


@pytest.mark.parametrize(
    ("statement", "finding"), [("out[i / 2] = i", "data race"), ("out[i] = in[i + 1]", "Invalid read")]
)
def test_a_planted_fault_is_found(statement, finding, tmp_path):
    source = f"""__kernel void omnum_kernel(__global int* out, __global int* in, int n) {{
        int i = get_global_id(0); {statement};
    }}"""
    program = (
        f"import omnum as np; np.Kernel({source!r})(np.ones(64, 'i'), np.ones(1024, 'i')[-64:], 64, grid=64)"
    )
    with pytest.raises(AssertionError, match=finding):
        run_on("oclgrind", tmp_path, program + "; np.synchronize()", "copies")


def test_a_multiply_add_loads_twelve_bytes_and_stores_four(tmp_path):
    program = """
        import numpy
        a, b, c = (checks.on_host(numpy.ones(2**16, "float32")) for _ in range(3))
        with checks.only_on_device():
            result = a * b + c
    """
    counts = run_on("oclgrind", tmp_path, program, OCLGRIND_INST_COUNTS="1").stdout.split(
        "Instructions executed"
    )[-1]
    # Oclgrind counts the bytes of plain accesses, and the calls of vload4 and vstore4, which move 16.
    moved = {}
    for kind in ("load", "store"):
        plain = re.findall(rf"{kind} global \(([\d,]+) bytes", counts)
        calls = re.findall(rf"([\d,]+) - call _Z\dv{kind}4", counts)
        moved[kind] = sum(int(n.replace(",", "")) for n in plain) + 16 * sum(
            int(n.replace(",", "")) for n in calls
        )
    assert moved == {"load": 12 * 2**16, "store": 4 * 2**16}


@pytest.mark.parametrize("dtype", [thorough("float32"), "float64"])
def test_on_gfx1010_no_kernel_needs_scratch_memory(dtype, tmp_path):
    program = f"""checks.families(301, 523, '{dtype}'); checks.irregular(301, 523, '{dtype}')
with checks.only_on_device():
    x, np = checks.on_host(checks.numpy.ones((300, 300), '{dtype}')), checks.omnum
    wave = np.exp(-x * x / 2) * np.sin(x) + np.tanh(np.log(x))
    standard = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
    spectra = np.fft.fft(x), np.fft.ifft(x + 0j), np.fft.irfft(x)
    factors = np.linalg.det(x), np.linalg.det(x.reshape(-1, 3, 3))
    lower = np.linalg.cholesky(x[:9, :9] + np.eye(9))"""
    sources = sources_of(program, tmp_path, "gpu-shapes,copies")
    assert len(sources) > 20
    for source in sources:
        assert re.search(r"\.private_segment_fixed_size: (\d+)", compile_for_gfx1010(source))[1] == "0", (
            source
        )


@pytest.mark.parametrize("wavefront", [[], ["-mwavefrontsize64"]], ids=["wave32", "wave64"])
def test_on_gfx1010_contiguous_kernels_load_sixteen_bytes_and_round_each_step(wavefront, tmp_path):
    program = """with checks.only_on_device():
    x, d, u = (checks.on_host(checks.numpy.ones((500, 500), t)) for t in ('float32', 'float64', 'uint8'))
    for text in "x*x+x x/3 d+1 u+u x.sum() x.sum(0) x.max(1) x[1:,1:]-x[:-1,:-1]".split():
        kept = eval(text)
        checks.omnum.synchronize()"""
    sources = sources_of(program, tmp_path, "gpu-shapes,copies")
    assert len(sources) == 8
    for source in sources:
        code = compile_for_gfx1010(source, *wavefront)
        assert "global_load_dwordx4" in code, source
        if "divide_float32" in source.read_text():
            assert "v_div_fixup_f32" in code
        else:
            assert not re.search(r"v_(fma|mad|fmac|mac)\w*_f32", code), source


def test_our_declarations_are_those_of_the_header(tmp_path):
    ours = ROOT / "src/backends/opencl/api.h"
    constants = re.findall(r"\b([A-Z][A-Z_]+) =\s+[-\d]", ours.read_text())
    assert len(constants) > 30
    lines = [
        "#define CL_TARGET_OPENCL_VERSION 120",
        "#include <CL/cl.h>",
        "#include <CL/cl_ext.h>",
        "#include <array>",
        "#include <type_traits>",
        f'#include "{ours}"',
    ]
    lines += [f"static_assert(omnum::opencl::cl::{name} == CL_{name});" for name in constants]
    lines.append("""
        template <class R, class... A> constexpr auto shape(R (*)(A...)) {
          return std::array{sizeof(R), 2 * sizeof(A) + std::is_pointer_v<A>...};
        }
        #define SAME(result, name, ...) static_assert(shape(omnum::opencl::Api{}.name) == shape(cl##name));
        OMNUM_OPENCL_FUNCTIONS(SAME)
    """)
    subprocess.run(
        ["g++", "-std=c++20", "-fsyntax-only", f"-I{ROOT}/src", "-x", "c++", "-"],
        input="\n".join(lines),
        text=True,
        check=True,
    )


def test_a_kernel_that_does_not_compile_runs_on_the_cpu_with_one_warning(tmp_path):
    program = """
        import omnum as np
        with np.use("opencl:0"):
            assert [np.cbrt(np.full(9, 8.0))[0] for _ in range(3)] == [2, 2, 2]
        assert np.stats()["kernels"]["cpu"] == 3
    """
    broken = run_python(program, **environment("pocl", tmp_path), POCL_EXTRA_BUILD_FLAGS="-Dcbrt_float64=+")
    assert broken.stderr.count("could not compile a kernel, which runs on the CPU") == 1
