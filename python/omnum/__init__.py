"""NumPy's interface on an engine that defers, fuses and threads array operations.

    import omnum as np

Every name of NumPy is here. docs/reference.md lists omnum's own.
"""

import sys as _sys

import numpy as _numpy

from omnum import _adapters, _array, _faults, _mirror
from omnum._control import devices as devices
from omnum._control import fast_math as fast_math
from omnum._control import stats as stats
from omnum._control import synchronize as synchronize
from omnum._control import use as use
from omnum._fallback import FallbackError as FallbackError
from omnum._fallback import FallbackWarning as FallbackWarning
from omnum._native import Array as Array

np = _sys.modules[__name__]

_faults.install()
_array.install()
_mirror.install()
_mirror.reflect(_numpy, np)
_adapters.install()
