# For editors: written by tools/write_hints.py, and never run. _mirror.py makes these names.
# ruff: noqa
# fmt: off
# mypy: ignore-errors
from numpy.lib.array_utils import *
from numpy.lib.array_utils import (
    byte_bounds as byte_bounds, normalize_axis_index as normalize_axis_index,
    normalize_axis_tuple as normalize_axis_tuple,
)
