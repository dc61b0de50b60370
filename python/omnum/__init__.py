"""NumPy's interface on an engine that defers, fuses and threads array operations.

    import omnum as np

Every name of NumPy is here. docs/reference.md lists omnum's own.
"""

import sys as _sys
import typing as _typing

import numpy as _numpy

from omnum import _adapters, _array, _faults, _gpu, _mirror
from omnum import gpu as gpu
from omnum._control import devices as devices
from omnum._control import fast_math as fast_math
from omnum._control import release_memory as release_memory
from omnum._control import stats as stats
from omnum._control import synchronize as synchronize
from omnum._control import use as use
from omnum._fallback import FallbackError as FallbackError
from omnum._fallback import FallbackWarning as FallbackWarning
from omnum._kernel import Kernel as Kernel
from omnum._native import Array as Array
from omnum._native import CompileError as CompileError

np = _sys.modules[__name__]

if _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> _typing.Any: ...


_faults.install()
_array.install()
_mirror.install()
_mirror.reflect(
    _numpy, np, {"gpu_": _gpu.attribute, "GPU_AVAILABLE": _gpu.attribute}, ("native", "tensor", "tune")
)
_adapters.install()
