"""The OpenCL implementations that need no GPU. One that is missing is a failure: tools/test installs them."""

import sys
import textwrap
from pathlib import Path

import pytest

from support.engine import IS_WINDOWS, run_python


def _library(name):
    if name == "intel":
        return str(Path(sys.prefix) / "lib/libintelocl.so")
    if name == "oclgrind":
        return "/usr/lib/oclgrind/liboclgrind-rt-icd.so"
    return Path(f"/etc/OpenCL/vendors/{name}.icd").read_text().strip()


def environment(name, folder, options=""):
    """For `run_python`. `options` are those of OMNUM_OPENCL_TEST."""
    if IS_WINDOWS:
        if name != "pocl":
            pytest.skip("Wine passes OpenCL on to PoCL alone")
        return {"OMNUM_OPENCL_TEST": options, "OMNUM_CACHE_DIR": str(folder / "cache")}
    vendors = folder / "vendors"
    vendors.mkdir(exist_ok=True)
    if name and not (vendors / f"{name}.icd").exists():
        (vendors / f"{name}.icd").write_text(_library(name))
    return {
        "OCL_ICD_VENDORS": f"{vendors}/",
        "OMNUM_OPENCL_TEST": options,
        "OMNUM_CACHE_DIR": str(folder / "cache"),
        # Asking these two for a binary has them compile a second time.
        "OMNUM_CACHE_LIMIT": "0" if name in ("pocl", "intel") else "",
        "LD_LIBRARY_PATH": f"{sys.prefix}/lib" if "intel" in name else "",
        "RUSTICL_ENABLE": "llvmpipe",
        "OCLGRIND_DATA_RACES": "1",
        "OCLGRIND_LOG": str(folder / "oclgrind.log"),
    }


def run_on(name, folder, program, options="", **more):
    """Runs a program, in which `checks` is imported, and asserts that Oclgrind found nothing."""
    result = run_python(
        "-c",
        "from support import checks\n" + textwrap.dedent(program),
        **environment(name, folder, options) | more,
    )
    if name == "oclgrind":
        findings = (folder / "oclgrind.log").read_text()
        assert not findings, findings[:2000]
    return result
