"""Tells the core how to start its code generator, which is `generator.py` in a process of its own."""

import os
import sys

from omnum import _native


def _interpreter() -> list[str]:
    """In a frozen or an embedding program, `sys.executable` alone would start that program again."""
    if getattr(sys, "frozen", False):
        return list(getattr(sys, "_omnum_interpreter", ()))  # See _omnum_run/pyinstaller.
    is_python = os.path.basename(sys.executable or "").lower().startswith("python")
    return [sys.executable, "-I", "-S"] if is_python else []


def install(package_directories: list[str]) -> None:
    """It imports nothing and starts nothing: the core does, once a kernel is hot."""
    if not (interpreter := _interpreter()):
        return _native.set_code_generator([], [], "this program has no Python interpreter to start")
    script = os.path.join(os.path.dirname(__file__), "generator.py")
    for directory in package_directories:
        version = os.path.join(directory, "llvmlite", "_version.py")
        if os.path.exists(version):
            command = [os.fsencode(word) for word in (*interpreter, script, directory)]
            return _native.set_code_generator(command, [os.fsencode(version), os.fsencode(script)], "")
    return _native.set_code_generator([], [], "llvmlite is not installed: run 'pip install llvmlite'")
