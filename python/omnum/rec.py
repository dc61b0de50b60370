# For editors: written by tools/write_hints.py, and never run. _mirror.py makes these names.
# ruff: noqa
# fmt: off
# mypy: ignore-errors
from numpy.rec import *
from numpy.rec import (
    array as array, find_duplicate as find_duplicate, format_parser as format_parser,
    fromarrays as fromarrays, fromfile as fromfile, fromrecords as fromrecords, fromstring as fromstring,
    recarray as recarray, record as record,
)
