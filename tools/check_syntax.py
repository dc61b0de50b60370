"""Compiles the core and the binding, for syntax and warnings only, with each compiler that is named.

The commands are those of build/dev, so run tools/test first.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# conda-forge's compilers have a system root of their own, which lacks SLEEF.
SYSTEM_HEADERS = ["-idirafter", "/usr/include", "-idirafter", f"/usr/include/{os.uname().machine}-linux-gnu"]
# CMakeLists.txt says why these are off.
CLANG_WARNINGS = [
    "-Wno-deprecated-declarations",
    "-Wno-bitwise-instead-of-logical",
    "-Wno-bitwise-conditional-parentheses",
]
# These mark executables and the builds for an instruction set, which the precompiled header does not fit.
OWN_TARGET = {"-fno-math-errno", "-fPIE"}
NOT_FOR_ALL = r" -[oc] \S+| -include \S+| -Wno-restrict| -Winvalid-pch| -mmem\w+-strategy=\S+"


def commands() -> dict[str, list[str]]:
    """The options for each file. Of the loops' builds for each instruction set, the last stands for all."""
    found = {}
    for entry in json.loads((ROOT / "build/dev/compile_commands.json").read_text()):
        if entry["file"].startswith(str(ROOT / "src")) and "-fsanitize" not in entry["command"]:
            options = re.sub(NOT_FOR_ALL, "", entry["command"])
            found[entry["file"]] = shlex.split(options)[1:]
    return found


def check(compiler: str, folder: Path) -> bool:
    # To read the standard library's headers only once saves half the time.
    header = folder / "standard.h"
    header.write_text((ROOT / "build/dev/CMakeFiles/omnum_core.dir/cmake_pch.hxx").read_text())
    precompiled = f"{header}.{'pch' if 'clang' in compiler else 'gch'}"
    subprocess.run(
        [
            compiler,
            "-std=gnu++20",
            "-O3",
            "-DNDEBUG",
            "-fPIC",
            "-w",
            "-xc++-header",
            header,
            "-o",
            precompiled,
        ],
        check=True,
    )

    def passes(file: str, options: list[str]) -> bool:
        shared = [] if OWN_TARGET.intersection(options) else ["-include", str(header)]
        warnings = CLANG_WARNINGS if "clang" in compiler else ["-Wno-restrict"]
        command = [compiler, *options, *warnings, *shared, *SYSTEM_HEADERS, "-fsyntax-only", file]
        return subprocess.run(command, check=False).returncode == 0

    files = commands()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failed = list(pool.map(passes, files, files.values())).count(False)
    version = subprocess.check_output([compiler, "--version"], text=True).splitlines()[0]
    print(f"{version}: {len(files) - failed} of {len(files)} files compile", flush=True)
    return failed == 0 and len(files) > 0


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        results = [check(compiler, Path(tempfile.mkdtemp(dir=folder))) for compiler in sys.argv[1:]]
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
