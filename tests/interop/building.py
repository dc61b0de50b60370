"""Builds the small extension modules in extensions/, each with its own tool."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import nanobind
import numpy
import numpy.f2py
import pybind11
import pytest

from support.engine import BUILD, IS_WINDOWS

SOURCES = Path(__file__).with_name("extensions")


def _steps(source):
    name, python = source.stem, [sys.executable, "-m"]
    target = name + sysconfig.get_config_var("EXT_SUFFIX")
    flags = ["-shared", "-fPIC", "-w", f"-I{sysconfig.get_path('include')}", f"-I{numpy.get_include()}", "-o"]
    f2py, own = Path(numpy.f2py.get_include()), Path(nanobind.include_dir()).parent
    return {
        "in_c": [["gcc", source, *flags, target]],
        "in_cython": [[*python, "cython", "-3", source, "-o", "made.c"], ["gcc", "made.c", *flags, target]],
        "in_pybind11": [["g++", "-std=c++17", f"-I{pybind11.get_include()}", source, *flags, target]],
        "in_nanobind": [
            ["g++", "-std=c++17", f"-I{own}/include", f"-I{own}/ext/robin_map/include", "-fvisibility=hidden",
             source, own / "src/nb_combined.cpp", *flags, target],
        ],
        "in_fortran": [
            [*python, "numpy.f2py", source, "-m", name],
            ["gfortran", source, f"{name}module.c", f2py / "fortranobject.c", f"-I{f2py}", *flags, target],
        ],
        "in_swig": [
            ["swig", "-c++", "-python", "-O", "-outdir", ".", "-o", "made.cpp", source],
            ["g++", "made.cpp", *flags, "_" + target],
        ],
    }[name]  # fmt: skip


def build(name, folder):
    if IS_WINDOWS:
        # tools/release-check has built it, if its compiler for Windows can.
        if not (built := BUILD / f"{name}.pyd").exists():
            pytest.skip("There is no compiler under Wine")
        shutil.copyfile(built, folder / built.name)
        return
    (source,) = SOURCES.glob(f"{name}.*")
    for step in _steps(source):
        done = subprocess.run(step, cwd=folder, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
