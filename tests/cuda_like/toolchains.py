"""The vendors' real compilers and headers. One that is missing is a failure: tools/test installs them."""

import ctypes
import functools
import subprocess

from support.engine import ROOT

FOLDER = ROOT / "build/toolchains"
CUDA, CONDA, HEADERS = FOLDER / "cuda", FOLDER / "conda", FOLDER / "debian/usr/include"


@functools.cache
def _library(prefix):
    # Each opens its companion by a bare name.
    folder, companion = (CUDA, "nvrtc-builtins") if prefix == "nvrtc" else (CONDA, "amd_comgr")
    ctypes.CDLL(folder / f"lib/lib{companion}.so")
    return ctypes.CDLL(folder / f"lib/lib{prefix}.so")


def compile_source(prefix, source, options):
    """By "nvrtc" or "hiprtc". Gives the machine code and the log."""
    library, program = _library(prefix), ctypes.c_void_p()
    assert (
        library[f"{prefix}CreateProgram"](ctypes.byref(program), source.encode(), b"k.cu", 0, None, None) == 0
    )

    def fetch(what):
        size = ctypes.c_size_t()
        library[f"{prefix}Get{what}Size"](program, ctypes.byref(size))
        data = ctypes.create_string_buffer(size.value + 1)
        library[f"{prefix}Get{what}"](program, data)
        return data.raw[:-1]

    words = (ctypes.c_char_p * len(options))(*(option.encode() for option in options))
    status = library[f"{prefix}CompileProgram"](program, len(options), words)
    log = fetch("ProgramLog").decode()
    assert status == 0, log[:3000]
    code = fetch("CUBIN" if prefix == "nvrtc" else "Code")
    library[f"{prefix}DestroyProgram"](ctypes.byref(program))
    return code, log


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout
