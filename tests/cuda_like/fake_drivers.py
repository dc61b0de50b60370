"""Installs the libraries of tests/fake_drivers as a vendor's, where omnum's own search finds them.

Their settings are variables that start with STAND_IN_, which a running program may change:

    DEVICES, ARCHITECTURE, WARP   the cards
    FREE_MIB                      what other programs have left of them
    VERSION, NVRTC_MAJOR          the driver's and the compiler's
    FAIL                          "function first count status": those calls fail. "*" is every function.
    BLAS_ABORTS, FFT_ABORTS       as ROCm's libraries do on a card that they have no kernels for
    DRY                           kernels are not really compiled, and do nothing
    IDLE                          launches and downloads do nothing, so the card measures as a fast one
    INIT_MS, INIT_GATE            the driver takes so long to start, or waits until that file exists
    INIT_FORKS                    it forks as it starts, as NVIDIA's may
    OPENCL_VENDOR, OPENCL_BUS     what the OpenCL layer claims
    OPENCL_COPIES, OPENCL_ABORTS  it copies a file's memory, as rusticl does; it aborts when it is loaded
"""

import ctypes
import textwrap

from opencl import implementations
from support.engine import BUILD, run_python

LIBRARIES = BUILD / "tests/fake_drivers"


def _cuda(major, version, capability):
    files = {
        "libcuda.so.1": "cuda",
        "libnvrtc.so.11.2" if major == 11 else f"libnvrtc.so.{major}": "nvrtc",
        f"libcublas.so.{major}": "cublas",
        f"libcufft.so.{major - 1}": "cufft",
    }
    return files, {"VERSION": version, "NVRTC_MAJOR": major, "ARCHITECTURE": capability}


def _rocm(major, version, architecture, warp):
    files = {
        f"libamdhip64.so.{major}": "amdhip5" if major == 5 else "amdhip",
        f"librocblas.so.{major - 2}": "rocblas",
        "libhipfft.so.0": "hipfft",
    }
    if major > 5:
        files[f"libhiprtc.so.{major}"] = "hiprtc"
    return files, {"VERSION": version, "ARCHITECTURE": architecture, "WARP": warp, "FIRST_DEVICE": 0}


STACKS = {
    "cuda11": _cuda(11, 11020, 61),
    "cuda12": _cuda(12, 12020, 120),  # NVRTC is older than the card, so the driver is given PTX.
    "cuda": _cuda(13, 13000, 90),
    "hip5": _rocm(5, 50731921, "gfx906", 64),
    "hip": _rocm(6, 60342134, "gfx1010:xnack-", 32),
    "hip-wave64": _rocm(7, 70051831, "gfx90a:sramecc+:xnack-", 64),
}


def device_of(stack):
    return "cuda:0" if stack.startswith("cuda") else "hip:0"


def link(folder, name, stand_in):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).unlink(missing_ok=True)
    (folder / name).symlink_to(LIBRARIES / f"libstand_in_{stand_in}.so")


def environment(stack, folder, without=(), opencl="", **settings):
    """For `run_python`. `without` names the stand-ins to leave out; `opencl` is an implementation to have."""
    files, usual = STACKS[stack]
    for name, stand_in in files.items():
        if stand_in not in without:
            link(folder / "lib", name, stand_in)
    settings = usual | {"FOLDER": folder} | {name.upper(): value for name, value in settings.items()}
    base = implementations.environment(opencl, folder)
    return (
        base
        | dict.fromkeys(
            ("CUDA_HOME", "CUDA_PATH", "ROCM_PATH", "HIP_PATH", "CONDA_PREFIX"), str(folder / "nowhere")
        )
        | {"LD_LIBRARY_PATH": f"{folder}/lib", "OMNUM_TEST_DEVICE": device_of(stack)}
        | {f"STAND_IN_{name}": str(value) for name, value in settings.items()}
    )


def calls(name="*"):
    """How often this process has called a function of the stand-ins."""
    return ctypes.CDLL(str(LIBRARIES / "libstand_in_machine.so")).stand_in_calls(name.encode())


def run_on(stack, folder, program, more=None, **settings):
    """Runs a program that has `checks`, `numpy`, `np`, `os`, `pytest` and DEVICE."""
    start = "import os, numpy, pytest, omnum as np; from support import checks; DEVICE = checks.DEVICE\n"
    return run_python(
        "-c", start + textwrap.dedent(program), **environment(stack, folder, **settings) | (more or {})
    )
