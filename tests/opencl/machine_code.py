"""What the OpenCL kernels become on an RX 5700 XT."""

import subprocess
from pathlib import Path

from opencl.implementations import run_on


def sources_of(program, folder, options):
    """The kernels of the program alone, without those that open the device."""
    start = "import os, shutil; checks.omnum.use('opencl:0'); shutil.rmtree(os.environ['OMNUM_DUMP_DIR'])"
    run_on("intel", folder, f"{start}\n{program}", options, OMNUM_DUMP_DIR=str(folder / "dump"))
    return sorted((folder / "dump").iterdir())


def compile_for_gfx1010(source, *more):
    """Gives its metadata and its instructions."""
    options = source.read_text().splitlines()[1].split()[1:]
    libraries = next(Path("/usr/lib").glob("*/amdgcn/bitcode"))
    command = [
        "clang-15",
        "-x",
        "cl",
        "-target",
        "amdgcn-amd-amdhsa",
        "-mcpu=gfx1010",
        "-O3",
        "-S",
        "-o",
        "-",
        *more,
    ]
    return subprocess.run(
        [*command, f"--rocm-device-lib-path={libraries}", *options, source],
        capture_output=True,
        text=True,
        check=True,
    ).stdout
