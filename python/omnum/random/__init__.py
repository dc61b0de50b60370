"""numpy.random, with its numbers, giving omnum arrays."""

import sys as _sys

import numpy.random as _original

from omnum import _mirror
from omnum._disabled import DISABLED as _DISABLED

if not _DISABLED:
    from omnum.random._generators import Generator as Generator
    from omnum.random._generators import RandomState as RandomState
    from omnum.random._generators import default_rng as default_rng

_mirror.reflect(_original, _sys.modules[__name__])
