"""Shows or clears the cache of compiled kernels and device measurements."""

import argparse
import json

from omnum import _native


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("show", "clear"), default="show")
    parser.add_argument("--clear", action="store_true", help="the same as the action")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: argparse.Namespace) -> int:
    clears = arguments.clear or arguments.action == "clear"
    if clears:
        _native.clear_cache()
    facts = _native.cache_facts()
    if arguments.json:
        print(json.dumps(facts, indent=2))
    elif facts["directory"]:
        used, limit = facts["bytes"] / 2**20, facts["limit"] / 2**20
        print(f"{facts['directory']}: {facts['entries']} entries, {used:.1f} of {limit:.0f} MiB")
    else:
        print("There is no cache: set OMNUM_CACHE_DIR.")
    if clears and facts["entries"]:
        raise RuntimeError(f"could not remove every entry in {facts['directory']}")
    return 0
