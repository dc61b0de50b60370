"""Runs a program unchanged, with omnum in the place of NumPy in its own modules."""

import argparse
import os
import subprocess
import sys
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "omnum run [--include PACKAGE] [--profile] [--trace FILE] (SCRIPT | -m MODULE | -c CODE) [ARG...]"
    )
    parser.add_argument("--include", action="append", default=[], metavar="PACKAGE", help="give it omnum too")
    parser.add_argument(
        "--profile", action="store_true", help="say by line where the time went, and write a trace"
    )
    parser.add_argument(
        "--trace", metavar="FILE", help="the profile's trace, for Perfetto (omnum-trace.json)"
    )


def split(words: list[str]) -> tuple[list[str], list[str]]:
    """Our options, and what Python gets. argparse would take some of the program's options for ours."""
    i = 0
    while (
        i < len(words)
        and words[i].startswith("-")
        and not words[i].startswith(("-m", "-c"))
        and words[i] != "-"
    ):
        if words[i] == "--":
            return words[:i], words[i + 1 :]
        i += 2 if words[i] in ("--include", "--trace") else 1
    return words[:i], words[i:]


def run(arguments: argparse.Namespace) -> int:
    if not arguments.program:
        raise ValueError("run what? Give a script, or -m and a module.")
    startup = Path(__file__).parents[1] / "_startup"
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(startup), os.environ.get("PYTHONPATH")])),
        "OMNUM_RUN_PREFIX": sys.prefix,
        "OMNUM_RUN_INCLUDE": " ".join(arguments.include).replace(",", " "),
    }
    if arguments.profile or arguments.trace:
        trace = Path(arguments.trace or "omnum-trace.json").absolute()
        if trace.is_dir() or not os.access(trace if trace.exists() else trace.parent, os.W_OK):
            raise ValueError(f"can't write {trace}: name another file with --trace")
        environment["OMNUM_RUN_PROFILE"] = str(trace)
    command = [sys.executable, *arguments.program]
    if os.name != "posix":
        return subprocess.call(command, env=environment)
    os.execve(sys.executable, command, environment)
