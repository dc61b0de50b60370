"""Tells the core how to start its code generator, which is `generator.py` in a process of its own."""

import os
import sys

from omnum import _native


def install(package_directories: list[str]) -> None:
    """It imports nothing and starts nothing: the core does, once a kernel is hot."""
    # In a frozen or an embedding program, `sys.executable` would start that program again.
    if getattr(sys, "frozen", False) or not os.path.basename(sys.executable or "").startswith("python"):
        return _native.set_code_generator([], [], "this program has no Python interpreter to start")
    script = os.path.join(os.path.dirname(__file__), "generator.py")
    for directory in package_directories:
        version = os.path.join(directory, "llvmlite", "_version.py")
        if os.path.exists(version):
            command = [os.fsencode(word) for word in (sys.executable, "-I", "-S", script, directory)]
            return _native.set_code_generator(command, [os.fsencode(version), os.fsencode(script)], "")
    return _native.set_code_generator([], [], "llvmlite is not installed: run 'pip install llvmlite'")
