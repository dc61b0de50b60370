"""Finding the vendors' libraries, and what becomes of a machine that lacks some."""

import re

import pytest

from cuda_like.fake_drivers import LIBRARIES, STACKS, device_of, link, run_on
from cuda_like.toolchains import CUDA
from support.engine import ROOT

INFO = "from omnum._cli import main; assert main(['info']) == 0\n"
PRODUCT = """
with checks.only_on_device():
    x = checks.on_host(numpy.ones((20, 20)))
    assert (x @ x).sum() == 8000
"""
WITHOUT = """
assert np.devices() == ["cpu", "opencl:0"] and np.ones(10**7).sum() == 10**7
assert np.gpu_exp(np.zeros(3)).device == "opencl:0"
with pytest.raises(RuntimeError, match=f"{DEVICE} is not available: .*(nstall|CUDA_HOME)"):
    np.use(DEVICE)
"""


def line_of(name, result):
    return re.search(rf"^  {name} +(.*)", result.stdout, re.MULTILINE)[1]


@pytest.mark.parametrize("stack", STACKS)
def test_each_version_works_with_its_blas(stack, tmp_path):
    line = line_of(device_of(stack), run_on(stack, tmp_path, INFO + PRODUCT))
    assert re.match(
        rf"Stand-in \((sm_\d+, CUDA|gfx.*, ROCm) .*products by {tmp_path}/lib/lib(cu|roc)blas", line
    )


@pytest.mark.parametrize(
    ("stack", "settings", "words"),
    [
        ("cuda", {"without": ["cuda"]}, "libcuda.so.1 was not found in .*install NVIDIA's driver"),
        ("cuda", {"devices": 0}, "the driver has no device"),
        ("cuda", {"version": 10020}, "older than CUDA 11.2"),
        (
            "cuda12",
            {"without": ["nvrtc"]},
            r"libnvrtc.so.12 or .* not found in .*pip install 'omnum\[cuda12\]'",
        ),
        ("cuda", {"architecture": 61}, r"omnum\[cuda12\]"),
        ("hip", {"without": ["amdhip"]}, "libamdhip64.so.7 or .* not found in .*install ROCm's"),
        ("hip", {"devices": 0}, "the driver has no device"),
        ("hip", {"version": 50221153}, "older than ROCm 5.7"),
        ("hip-wave64", {"without": ["hiprtc"]}, "libhiprtc.so.7 was not found"),
    ],
)
def test_a_stack_that_is_incomplete_is_explained_and_left_out(stack, settings, words, tmp_path):
    result = run_on(stack, tmp_path, INFO + WITHOUT, opencl="pocl", **settings)
    assert re.search(words, line_of(device_of(stack)[:-2].upper(), result))


def test_so_is_the_real_stub_driver(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/libcuda.so.1").symlink_to(CUDA / "lib/stubs/libcuda.so")
    result = run_on("cuda", tmp_path, INFO + WITHOUT, opencl="pocl", without=["cuda"])
    assert "is the toolkit's stub, and no driver" in line_of("CUDA", result)


@pytest.mark.parametrize(
    ("stack", "settings", "words"),
    [
        ("hip", {"blas_aborts": 1}, "aborted in a trial (rocBLAS error: Cannot read TensileLibrary.dat"),
        ("hip", {"fail": "rocblas_zgemm_strided_batched 0 99 2"}, "it refused a product"),
        ("hip", {"without": ["rocblas"]}, "librocblas.so.4 was not found"),
        ("cuda12", {"without": ["cublas"]}, "pip install 'omnum[cuda12]'"),
    ],
)
def test_without_a_working_blas_our_kernel_multiplies(stack, settings, words, tmp_path):
    for _ in range(2):  # The second time, the probe's answer is on disk.
        line = line_of(device_of(stack), run_on(stack, tmp_path, PRODUCT + INFO, **settings))
        assert "products by omnum's kernel, as " in line
        assert words in line


@pytest.mark.parametrize(
    ("stack", "settings", "words"),
    [
        ("hip", {"fft_aborts": 1}, "aborted in a trial (rocFFT: no kernels"),
        ("hip", {"fail": "hipfftExecZ2D 0 99 6"}, "it refused a transform"),
        ("cuda12", {"without": ["cufft"]}, "pip install 'omnum[cuda12]'"),
    ],
)
def test_without_a_working_library_our_kernel_transforms(stack, settings, words, tmp_path):
    program = "checks.transforms([12], dtypes=['complex128'], elements=200)\n" + INFO
    line = line_of(device_of(stack), run_on(stack, tmp_path, program, **settings))
    assert words in line.partition("transforms by omnum's kernel, as ")[2]


@pytest.mark.parametrize("place", ["wheels", "toolkit"])
def test_nvrtc_and_cublas_are_found_outside_the_library_path(place, tmp_path):
    homes = (
        ["site/nvidia/cuda_nvrtc/lib", "site/nvidia/cublas/lib"] if place == "wheels" else ["kit/lib64"] * 2
    )
    for home, name in zip(homes, ["nvrtc", "cublas"], strict=True):
        link(tmp_path / home, f"lib{name}.so.12", name)
    more = {"CUDA_HOME": f"{tmp_path}/kit", "PYTHONPATH": f"{ROOT}/tests:{tmp_path}/site"}
    result = run_on("cuda12", tmp_path, PRODUCT + INFO, more, without=["nvrtc", "cublas"])
    assert f"products by {tmp_path / homes[1]}" in line_of("cuda:0", result)


@pytest.mark.parametrize(("stack", "vendor"), [("cuda", 0x10DE), ("hip", 0x1002)])
@pytest.mark.parametrize(("bus", "others"), [(0x2A, []), (0x2B, ["opencl:0"])])
def test_a_card_that_opencl_sees_too_counts_once(stack, vendor, bus, others, tmp_path):
    program = (
        f"assert np.devices() == ['cpu', DEVICE, *{others}] and np.gpu_sqrt(np.ones(2)).device == DEVICE\n"
    )
    layer = {"OPENCL_LAYERS": str(LIBRARIES / "libstand_in_opencl_layer.so")}
    result = run_on(
        stack, tmp_path, program + INFO, layer, opencl="pocl", opencl_vendor=vendor, opencl_bus=bus
    )
    assert (f"the same card as {device_of(stack)}" in line_of("opencl:0", result)) == (not others)


def test_a_card_that_nvrtc_does_not_know_gets_no_code_of_a_tegra(tmp_path):
    run_on("cuda11", tmp_path, "assert np.ones(3, device=DEVICE).sum() == 3", architecture=89)


def test_import_touches_no_driver(tmp_path):
    run_on("cuda", tmp_path, "np.ones(10**5).sum(); assert 'stand_in' not in open('/proc/self/maps').read()")
