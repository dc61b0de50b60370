"""Compares random loops, compiled and interpreted. In `tests`: python -m loops FIRST_SEED COUNT"""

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
        loop = source.partition("word, codes")[2].partition("\n")[2]
        print(f"Seed {seed}:", *[each[:400] for each in found[:3]], loop, sep="\n", flush=True)
print(f"{count} programs, of which {compiled} ran compiled and {failed} differed.")
sys.exit(bool(failed))
