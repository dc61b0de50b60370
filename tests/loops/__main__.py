"""Compares random loops, compiled and interpreted: `python -m loops FIRST_SEED COUNT`, from the folder `tests`."""

import sys

from loops.harness import differences
from loops.programs import program

first, count = map(int, sys.argv[1:])
failed = compiled = 0
for seed in range(first, first + count):
    source, action = program(seed)
    found, iterations = differences(source, action)
    compiled += iterations > 0
    failed += bool(found)
    if found:
        print(f"Seed {seed}:", *[each[:300] for each in found[:3]], source[source.rindex("\n", 0, source.rindex("body = ")) :], sep="\n", flush=True)
print(f"{count} programs, of which {compiled} ran compiled and {failed} differed.")
sys.exit(bool(failed))
