# For editors: written by tools/write_hints.py, and never run. _mirror.py makes these names.
# ruff: noqa
# fmt: off
# mypy: ignore-errors
from numpy.exceptions import *
from numpy.exceptions import (
    AxisError as AxisError, ComplexWarning as ComplexWarning, DTypePromotionError as DTypePromotionError,
    ModuleDeprecationWarning as ModuleDeprecationWarning, TooHardError as TooHardError,
    VisibleDeprecationWarning as VisibleDeprecationWarning,
)
