"""The vendors' real compilers and headers. One that is missing is a failure: tools/test installs them."""

import base64
import ctypes
import functools
import json
import os
import subprocess

from cuda_like import nvrtc
from support.engine import ROOT

FOLDER = ROOT / "build/toolchains"
CUDA, CONDA, HEADERS = FOLDER / "cuda", FOLDER / "conda", FOLDER / "debian/usr/include"


@functools.cache
def _library(prefix):
    # Each opens its companion by a bare name.
    folder, companion = (CUDA, "nvrtc-builtins") if prefix == "nvrtc" else (CONDA, "amd_comgr")
    ctypes.CDLL(folder / f"lib/lib{companion}.so")
    return ctypes.CDLL(folder / f"lib/lib{prefix}.so")


def compile_source(prefix, source, options, product=None):
    """By "nvrtc" or "hiprtc". Gives the machine code, unless another product is named, and the log."""
    product = product or ("CUBIN" if prefix == "nvrtc" else "Code")
    code, log = nvrtc.compile_by(_library(prefix), prefix, source, options, product)
    assert code, log[:3000]
    return code, log


def compile_on_windows(source, options, product):
    """By Windows' own NVRTC, in the Python that tools/release-check names."""
    command = [os.environ["OMNUM_TEST_WINDOWS_PYTHON"], nvrtc.__file__]
    request = json.dumps([source, options, product])
    code, log = json.loads(
        subprocess.run(command, input=request, capture_output=True, text=True, check=True).stdout
    )
    assert code, log[:3000]
    return base64.b64decode(code), log


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout
