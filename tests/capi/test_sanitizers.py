"""The C++ tests under sanitizers: see tests/core/CMakeLists.txt."""

import os
import platform
import subprocess

import pytest

from opencl.implementations import environment
from support.engine import BUILD, thorough


def passes(program, *arguments, **variables):
    # The sanitizers of GCC 12 can't place their shadow memory under the widest address randomisation.
    command = [
        "setarch",
        platform.machine(),
        "-R",
        BUILD / "tests/core" / program,
        "--gtest_brief=1",
        *arguments,
    ]
    # A chain of events holds more locks at once than the 64 that the search for deadlocks can track.
    variables["TSAN_OPTIONS"] = "detect_deadlocks=0"
    result = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr[:6000]


# Each build takes minutes.
@pytest.mark.parametrize("program", ["omnum_address_tests", thorough("omnum_thread_tests")])
def test_the_core_is_clean(program, tmp_path, tmp_path_factory):
    subprocess.run(["cmake", "--build", BUILD, "--target", program], check=True)
    # The drivers' own leaks are not ours.
    no_drivers = environment("", tmp_path_factory.mktemp("empty"))
    on_pocl = environment("pocl", tmp_path, "copies") | {
        "OMNUM_TEST_DEVICE": "opencl:0",
        "ASAN_OPTIONS": "detect_leaks=0",
    }
    # No sanitizer sees into generated code.
    passes(program, "--gtest_filter=-*Jit.*", **no_drivers)
    passes(program, "--gtest_filter=CInterface.Streams*:CInterface.Eight*", **on_pocl)
