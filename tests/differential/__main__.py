import argparse

import omnum
from differential import modes

parser = argparse.ArgumentParser(description="Runs random programs on NumPy and on omnum, until one differs.")
parser.add_argument(
    "modes", nargs="*", metavar="MODE", help=f"any of {', '.join(modes.MODES | modes.GPU_MODES)}"
)
parser.add_argument("--programs", type=int, default=1000, help="for each mode")
parser.add_argument("--first", type=int, default=0, help="the first seed")
arguments = parser.parse_args()
for mode in arguments.modes or modes.MODES:
    modes.run(mode, range(arguments.first, arguments.first + arguments.programs))
    print(f"{mode}: {arguments.programs} programs agree. The JIT: {omnum.stats()['jit']}", flush=True)
