"""What the real NVRTC and hipRTC make of the kernels."""

import functools
import re

import pytest

from cuda_like.fake_drivers import run_on
from cuda_like.toolchains import CONDA, CUDA, compile_on_windows, compile_source, output_of
from support.engine import DTYPES, thorough

TARGETS = ["sm_75", thorough("sm_90"), "sm_120", "gfx1010", "gfx90a", thorough("gfx1100")]
# One of each family: a map, a transpose, reductions along, across and in stages, a search and a product.
FAMILIES = """
    a = checks.on_host(numpy.ones((256, 256), dtype))
    for text in "a*a+a a+a.T a.sum(1,dtype) a.max(0) a.argmin() a+a.max(1)[:,None]".split():
        kept = eval(text)
        np.synchronize()
    kept = a @ a
"""
EVERY_DTYPE = f"    for dtype in {DTYPES}:" + FAMILIES.replace("    ", " " * 8) + "        np.synchronize()"
# Where dtypes share their code, one stands for the others.
OPERATIONS = """
    for dtype in ("bool", "int8", "uint64", "float16", "float32", "float64", "complex64"):
        with contextlib.suppress(AssertionError, ValueError):
            checks.operations(dtype)
    with np.fast_math():
        x = checks.on_host(numpy.ones(9, "float32"))
        kept = sum(getattr(np, name)(x) for name in "sqrt exp exp2 log log2 log10 sin cos tan".split()) / x
"""
IRREGULAR = """
    kept = [np.random.default_rng(0).random(99, code) for code in "fd"]
    kept += [np.gpu.DeviceRNG(0).normal(size=99), np.gpu.DeviceRNG(0).integers(9, size=99)]
    for dtype in ("bool", "int8", "int32", "uint64", "float32", "float64", "complex128"):
        a, b = (checks.on_host(numpy.ones(256, dtype)) for _ in range(2))
        i = np.arange(256) // 2
        kept += [a[i], a.cumsum(0, dtype), np.sort(a), np.argsort(a)]
        long = checks.on_host(numpy.ones(2**16 + 1, dtype))
        kept += [np.sort(long), long.argsort(), long.cumprod(), long.prod(keepdims=True), np.roll(long, 1)]
        kept += [np.sort(long[:4000]), long[:4000].argsort(), np._native.select(long, 0, [9], True)]
        a[i] = b
        np.add.at(a[:9], i % 9, b)
        np.add.at(a, i, b)
        np.maximum.at(a.real, i, b.real)
        np.synchronize()
"""
SPECTRAL = """
    for code in "fdFD":
        x = checks.on_host(numpy.ones((2, 40, 40), code))
        kept = [np.fft.ifft(x, axis=1), np.fft.irfft(x, axis=1), np.fft.ifft(x), np.fft.rfft(x.real, axis=1)]
        kept.append(np.fft.fft(np.ones((2, 64, 9), code), axis=1))
        for a in x[:, :3, :3], x[:, :9, :9], x:
            a = a.astype(numpy.promote_types(code, "d"))
            kinds = np._native.Factorisation
            kept += [np._native.factorise(kind, a) for kind in kinds]
            kept.append(np._native.factorise(kinds.SOLVE, a, a))
        np.synchronize()
"""
CONTIGUOUS = """
    x, d, u, h = (checks.on_host(numpy.ones((512, 512), code)) for code in "fdBe")
    for text in ("x * x + x", "x / 3", "d * d + d", "u + u", "h + h", "x.sum()", "x.sum(0)", "x.max(1)"):
        kept = eval(text)
        np.synchronize()
"""


def vendor_of(target):
    return "cuda" if target.startswith("sm") else "hip"


@pytest.fixture(scope="module")
def sources_of(tmp_path_factory):
    """The kernels of a program, as omnum gives them to the compiler. They are not run."""

    @functools.cache
    def sources(stack, program):
        folder = tmp_path_factory.mktemp(stack)
        start = f"""import contextlib, shutil
with np.use(DEVICE):
    shutil.rmtree("{folder}/dump")
    os.environ["STAND_IN_DRY"] = "1"
"""
        dump = {"OMNUM_DUMP_DIR": f"{folder}/dump"}
        run_on(stack, folder, f"{start}{program}\nnp.synchronize()", dump, without=["cublas", "rocblas"])
        return [path.read_text() for path in sorted((folder / "dump").iterdir())]

    return sources


def as_one_program(sources, target):
    """A compiler takes longer to start than to make a kernel. Gives the source and the options."""
    options = [
        re.sub(r"(arch\w*=).*", rf"\1{target}", word) for word in sources[-1].splitlines()[1].split()[1:]
    ]
    whole = "\n".join(
        f"namespace each{n} {{\n{source.replace('omnum_kernel', f'kernel{n}')}}}"
        for n, source in enumerate(sources)
    )
    return whole, options


def compile_together(sources, target):
    """Gives the code, and each kernel's spills."""
    whole, options = as_one_program(sources, target)
    # Either would have 32 bits on Windows.
    code_alone = re.sub(r"//.*|\blong long\b", "", whole)
    assert not re.findall(r".*\b(?:long|\d\w*?(?<![lL])[lL])\b.*", code_alone)
    if vendor_of(target) == "cuda":
        code, log = compile_source("nvrtc", whole, [*options, "--ptxas-options=-v"])
        spills = re.findall(r"for kernel\d+\n.* (\d+) bytes spill stores", log)
    else:
        code, log = compile_source("hiprtc", whole, [*options, "-Rpass-analysis=kernel-resource-usage"])
        spills = re.findall(r"ScratchSize \[bytes/lane\]: (\d+)", log)
    assert len(spills) == len(sources), log[:2000]
    return code, [int(each) for each in spills]


@pytest.mark.parametrize("target", TARGETS)
def test_every_family_and_dtype_compiles_and_nothing_spills(target, sources_of):
    sources = sources_of(vendor_of(target), EVERY_DTYPE)
    assert len(sources) >= 7 * len(DTYPES) - 1
    assert not any(compile_together(sources, target)[1])


@pytest.mark.parametrize("target", TARGETS)
def test_every_routine_compiles_and_nothing_spills(target, sources_of):
    sources = sources_of(vendor_of(target), IRREGULAR)
    assert all(
        word in "".join(sources)
        for word in ("philox_below", "leap_factor", "SWAP", "winner", "PIECE", "DIGIT", "cells", "unscaled")
    )
    spills = compile_together(sources, target)[1]
    assert not [(bytes, source[-9000:]) for bytes, source in zip(spills, sources, strict=True) if bytes]


@pytest.mark.parametrize("target", ["sm_90", "gfx1010"])
def test_transforms_and_factorisations_compile_and_nothing_spills(target, sources_of):
    sources = sources_of(vendor_of(target), SPECTRAL)
    assert all(
        word in "".join(sources)
        for word in ("LOCATE", "BANKED", "as a library wants it", "TEAM 1\n", "TEAM 256")
    )
    assert not any(compile_together(sources, target)[1])


STENCILS = """
    for code in "fd":
        u, v = (checks.on_host(numpy.ones((8, 128, 128), code)) for _ in range(2))
        inner = (slice(1, -1),) * 3
        parts = slice(2, None), slice(-2)
        sides = [(*inner[:axis], part, *inner[axis + 1 :]) for axis in range(3) for part in parts]
        v[inner] = u[inner] + 0.1 * (sum(u[side] for side in sides) - 6 * u[inner])
        np.synchronize()
        u[inner] = sum(u[side] for side in sides) / 6
        np.synchronize()
        kept = sum(np.roll(u, shift, axis) for axis in range(3) for shift in (1, -1)) - 6 * u
        np.synchronize()
        u, v = (checks.on_host(numpy.ones((2048, 2048), code)) for _ in range(2))
        v[1:-1, 1:-1] = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
        np.synchronize()
"""


def test_a_stencil_leaves_registers_for_five_groups(sources_of):
    sources = sources_of("cuda", STENCILS)
    assert len(sources) == 8
    assert sum("kept" in source for source in sources) >= 2
    for source in sources:
        options = [*source.splitlines()[1].split()[1:], "--ptxas-options=-v"]
        options = [re.sub(r"(arch\w*=).*", r"\1sm_90", word) for word in options]
        log = compile_source("nvrtc", source, options)[1]
        assert int(re.search(r"Used (\d+) registers", log)[1]) <= 48
        assert " 0 bytes spill stores" in log


@pytest.mark.parametrize("target", ["sm_90", "gfx1010"])
def test_every_operation_compiles(target, sources_of):
    sources = sources_of(vendor_of(target), OPERATIONS)
    assert all(f"{name}_float32" in "".join(sources) for name in ("arctanh", "ldexp", "floor_divide"))
    assert any("return native_tan" in source for source in sources)
    compile_together(sources, target)


@pytest.mark.parametrize("target", TARGETS)
def test_contiguous_kernels_load_sixteen_bytes_and_round_each_step(target, sources_of, tmp_path):
    sources = sources_of(vendor_of(target), CONTIGUOUS)
    assert len(sources) == 8
    binary = tmp_path / "binary"
    binary.write_bytes(compile_together(sources, target)[0])
    if vendor_of(target) == "cuda":
        listing = re.split(r"\n\.text\.kernel(\d+):", output_of(CONDA / "bin/nvdisasm", "-c", binary))
        wide, fused = r"LDG\.E\.128", r"\b[FD]FMA\b"
    else:
        listing = re.split(r"<kernel(\d+)>:", output_of("llvm-objdump-15", "-d", f"--mcpu={target}", binary))
        wide, fused = r"global_load_(dwordx4|b128)", r"v_(pk_|dual_)?(fma|mad|fmac|mac)\w*_f(32|64)"
    assert len(listing) == 17
    for number, code in zip(listing[1::2], listing[2::2], strict=True):
        source = sources[int(number)]
        assert re.search(wide, code), source
        # An exact quotient is refined by fused steps.
        assert bool(re.search(fused, code)) == ("divide_float32" in source), source


@pytest.mark.parametrize("target", ["sm_90", "gfx1010"])
def test_the_benchmarks_kernels_compile(target, sources_of):
    program = """    from omnum._bench import kernels, timing
    kernels.SIDE = 256
    list(kernels.compare(DEVICE, timing.Orders(runs=1, limit=60)))"""
    by_hand = [source for source in sources_of(vendor_of(target), program) if "get_global_id" in source]
    assert compile_together(by_hand, target)[1] == [0, 0, 0]


PORTABLE = """    from support.tensors import PLACES, TOTALS
    for code in "fdil":
        x = np.ones(64, code)
        np.Kernel(TOTALS, defines={"GROUP": 64})(x, np.ones(3, "i"), x, 1, 64, grid=64)
    np.Kernel(PLACES)(x, np.ones(1, "F"), grid=1)
    wide = "kernel void wide(global long* x, unsigned long n) { x[0] = (long)n + (1L << 40) + 0xffUL; }"
    np.Kernel(wide)(x, 1, grid=1)"""


@pytest.mark.parametrize("target", ["sm_90", "gfx1010"])
def test_the_portable_dialect_compiles(target, sources_of):
    by_hand = [source for source in sources_of(vendor_of(target), PORTABLE) if "kernel_source" in source]
    assert compile_together(by_hand, target)[1] == [0] * 6


def accesses_of(ptx):
    """For each kernel, its kinds of access to memory. Two builds of NVRTC differ in the rest."""
    return [set(re.findall(rb"\s((?:ld|st|atom)\.\S+)", kernel)) for kernel in ptx.split(b".entry")[1:]]


@pytest.mark.windows_nvrtc
@pytest.mark.parametrize(
    "name", ["EVERY_DTYPE", "OPERATIONS", "IRREGULAR", "SPECTRAL", "STENCILS", "PORTABLE"]
)
def test_windows_compiler_compiles_each_family_with_the_same_widths(name, sources_of):
    whole, options = as_one_program(sources_of("cuda", globals()[name]), "compute_90")
    ours, theirs = (
        compile_source("nvrtc", whole, options, "PTX")[0],
        compile_on_windows(whole, options, "PTX")[0],
    )
    assert len(accesses_of(ours)) > 4
    assert accesses_of(theirs) == accesses_of(ours)


@pytest.mark.parametrize(
    ("stack", "settings", "image"),
    [("cuda", {}, "ELF"), ("cuda", {"architecture": 130}, "text"), ("hip", {}, "ELF")],
    ids=["cubin", "ptx", "code object"],
)
def test_omnum_itself_drives_the_real_compiler(stack, settings, image, tmp_path):
    """The stand-in driver can't run what that makes, but says what it was given."""
    program = "with pytest.raises(RuntimeError): np.use(DEVICE)"
    homes = {"CUDA_HOME": str(CUDA), "ROCM_PATH": str(CONDA)}
    said = run_on(stack, tmp_path, program, homes, without=["nvrtc", "hiprtc"], **settings).stderr
    assert f"stand-in: a real {image} image" in said


def test_the_real_hip_runtime_has_every_function_and_no_device(tmp_path):
    program = "print(np._native.missing_back_ends()['HIP'])"
    said = run_on(
        "hip", tmp_path, program, {"LD_LIBRARY_PATH": f"{CONDA}/lib"}, without=["amdhip", "hiprtc"]
    ).stdout
    assert said.startswith("the driver has no device")
