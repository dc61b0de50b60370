"""The `omnum` command."""

import argparse
import sys
from collections.abc import Sequence

from _omnum_run import launch
from omnum._cli import bench, cache, gemm, info, run, selftest


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="omnum", description="NumPy programs, fused, vectorised and threaded."
    )
    parser.add_argument("--version", action="version", version=f"omnum {info.version()}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (run, info, bench, selftest, gemm, cache):
        name = command.__name__.rpartition(".")[2]
        own = commands.add_parser(
            name, help=command.__doc__, description=command.__doc__, allow_abbrev=command is not run
        )
        command.add_arguments(own)
        own.set_defaults(command=command)
    words = list(sys.argv[1:] if argv is None else argv)
    if words[:1] == ["run"]:
        words[1:] = [launch.run(words[1:])]
    arguments = parser.parse_args(words)
    try:
        return int(arguments.command.run(arguments))
    except (RuntimeError, ValueError, MemoryError, OSError) as error:
        print("omnum:", *str(error).splitlines(), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
