"""Finding CUDA by its Windows names. tools/release-check builds the stand-in, and runs this under Wine."""

import pytest

from support.engine import BUILD, IS_WINDOWS, run_python


@pytest.mark.skipif(not IS_WINDOWS, reason="test_discovery.py has Linux's names")
def test_the_driver_and_the_compilers_wheel_are_found_and_used():
    ran = run_python(f"""
        import os, pytest, omnum
        os.add_dll_directory({str(BUILD / "driver")!r})
        print(omnum._native.devices(True)["cuda:0"]["description"])
        with pytest.raises(RuntimeError):
            omnum.use("cuda:0")
    """)
    assert "CUDA 13.2, NVRTC 13.2" in ran.stdout
    assert "stand-in: a real ELF image" in ran.stderr
