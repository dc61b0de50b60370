"""Programs outside the checkout, against what `cmake --install` gives."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from opencl.implementations import environment
from support.engine import BUILD, ROOT


def run(*command, **variables):
    result = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """It is moved after the installation, which must not matter."""
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--component", "c", "--prefix", folder / "first")
    shutil.copytree(ROOT / "examples/levels", folder / "examples")
    return (folder / "first").rename(folder / "prefix")


def test_c_and_cpp_by_find_package(prefix, tmp_path):
    strict = [f"-DCMAKE_{language}_FLAGS=-Wall -Wextra -Wpedantic -Werror" for language in ("C", "CXX")]
    run("cmake", "-S", prefix.parent / "examples", "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}", *strict)
    run("cmake", "--build", tmp_path)
    for device in ("cpu", "opencl"):
        assert run(tmp_path / "from_c", device, **environment("intel", tmp_path)) == "8 12 18 26\n"
        assert run(tmp_path / "from_cpp", device, **environment("intel", tmp_path)) == "-5 -0 -12 -26.5 -43\n"


def test_c_by_pkg_config(prefix, tmp_path):
    flags = run(
        "pkg-config", "--cflags", "--libs", "omnum", PKG_CONFIG_PATH=f"{prefix}/lib/pkgconfig"
    ).split()
    run("cc", "-std=c99", prefix.parent / "examples/from_c.c", *flags, "-o", tmp_path / "program")
    assert run(tmp_path / "program", LD_LIBRARY_PATH=f"{prefix}/lib") == "8 12 18 26\n"


def test_ctypes_with_no_numpy(prefix):
    client = prefix.parent / "examples/from_ctypes.py"
    assert run(sys.executable, "-I", "-S", client, prefix / "lib/libomnum.so") == "[1.0, 2.0, 3.0]\n"


def test_it_exports_what_the_header_declares_and_needs_no_python(prefix):
    library = prefix / "lib/libomnum.so"
    declared = re.findall(
        r"OM_API [^(]*?(\w+)\(", (prefix / "include/omnum/omnum.h").read_text().split("typedef", 1)[1]
    )
    assert sorted(run("nm", "-D", "--defined-only", "-j", library).split()) == sorted(declared)
    assert "python" not in run("ldd", library).lower()
