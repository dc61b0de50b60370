"""What a new interpreter is given in the place of a script that is to be rewritten."""

import sys

from _omnum_run.main_module import run_as_main

run_as_main(sys.argv[1:])
