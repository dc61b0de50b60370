"""Runs a program unchanged, with omnum in the place of NumPy in its modules and pure-Python packages."""

# This is only for the usage and the help: _omnum_run/launch.py reads the words, and runs the program.

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "omnum run [OPTION...] (SCRIPT | NOTEBOOK | -m MODULE | -c CODE) [ARG...]"
    parser.epilog = "Python's own options, such as -u and -X, are passed on."
    parser.add_argument("--device", help="run on it, as OMNUM_DEVICE would have it")
    parser.add_argument("--include", metavar="PACKAGE", help="give it omnum, though it would keep NumPy")
    parser.add_argument("--exclude", metavar="PACKAGE", help="leave it NumPy; `all` for every installed one")
    parser.add_argument(
        "--check", action="store_true", help="run it on NumPy too, and compare results, time and memory"
    )
    parser.add_argument(
        "--profile", action="store_true", help="say by line where the time went, and write a trace"
    )
    parser.add_argument(
        "--trace", metavar="FILE", help="the profile's trace, for Perfetto (omnum-trace.json)"
    )
