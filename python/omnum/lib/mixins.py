# For editors: written by tools/write_hints.py, and never run. _mirror.py makes these names.
# ruff: noqa
# fmt: off
# mypy: ignore-errors
from numpy.lib.mixins import *
from numpy.lib.mixins import (
    NDArrayOperatorsMixin as NDArrayOperatorsMixin,
)
