"""numpy.random, with its numbers, giving omnum arrays."""

import sys as _sys

import numpy.random as _original

from omnum import _mirror, _twins
from omnum._disabled import DISABLED as _DISABLED

if not _DISABLED:
    from omnum.random import _mt19937
    from omnum.random._generators import Generator as Generator
    from omnum.random._generators import RandomState as RandomState
    from omnum.random._generators import default_rng as default_rng

    _mt19937.serve_global_functions()

    class _Module(_twins.Twin):
        """For `random_state=np.random`. Libraries know NumPy's by identity, but take any RandomState.

        This module has the methods of one, which draw from NumPy's global state.
        """

        __slots__ = ()
        __class__ = property(lambda _: _original.RandomState)

    _sys.modules[__name__].__class__ = _Module

_mirror.reflect(_original, _sys.modules[__name__])
