"""Calls NVRTC or hipRTC. As a script under Wine it serves Windows' NVRTC, by a line of JSON each way."""

import base64
import ctypes
import json
import sys
from pathlib import Path


def compile_by(library, prefix, source, options, product):
    """Gives the product, such as "PTX", and the log. The product is empty if the source does not compile."""
    program = ctypes.c_void_p()
    create = library[f"{prefix}CreateProgram"]
    assert create(ctypes.byref(program), source.encode(), b"k.cu", 0, None, None) == 0

    def fetch(what):
        size = ctypes.c_size_t()
        library[f"{prefix}Get{what}Size"](program, ctypes.byref(size))
        data = ctypes.create_string_buffer(size.value + 1)
        library[f"{prefix}Get{what}"](program, data)
        return data.raw[:-1]

    words = (ctypes.c_char_p * len(options))(*(option.encode() for option in options))
    status = library[f"{prefix}CompileProgram"](program, len(options), words)
    code, log = fetch(product) if status == 0 else b"", fetch("ProgramLog").decode()
    library[f"{prefix}DestroyProgram"](ctypes.byref(program))
    return code, log


def serve():
    packages = Path(sys.prefix, "Lib", "site-packages", "nvidia")
    ctypes.CDLL(str(next(packages.rglob("nvrtc-builtins64_*.dll"))))
    library = ctypes.CDLL(str(next(packages.rglob("nvrtc64_???_0.dll"))))
    for line in sys.stdin:
        code, log = compile_by(library, "nvrtc", *json.loads(line))
        print(json.dumps([base64.b64encode(code).decode(), log]), flush=True)


if __name__ == "__main__":
    serve()
