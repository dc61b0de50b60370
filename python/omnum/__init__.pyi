# For editors and type checkers: NumPy's own hints, and omnum's names. An Array passes for an ndarray.
from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from omnum import gpu as gpu
from omnum import native as native
from omnum import tensor as tensor
from omnum import tune as tune
from omnum._control import devices as devices
from omnum._control import fast_math as fast_math
from omnum._control import release_memory as release_memory
from omnum._control import stats as stats
from omnum._control import synchronize as synchronize
from omnum._control import use as use
from omnum._explain import benchmark as benchmark
from omnum._explain import explain as explain
from omnum._fallback import FallbackError as FallbackError
from omnum._fallback import FallbackWarning as FallbackWarning
from omnum._kernel import Kernel as Kernel
from omnum._native import Array as Array
from omnum._native import CompileError as CompileError
from omnum._profile import Profile as _Profile

def to_numpy(x: Any) -> NDArray[Any]: ...

# NumPy's hints allow only the device "cpu". These come before them, and so prevail.
_Creator = Callable[..., NDArray[Any]]
arange: _Creator
asarray: _Creator
empty: _Creator
empty_like: _Creator
eye: _Creator
from_dlpack: _Creator
full: _Creator
full_like: _Creator
linspace: _Creator
ones: _Creator
ones_like: _Creator
zeros: _Creator
zeros_like: _Creator

from numpy import *  # noqa: E402, F403

np: Any
profile = _Profile
GPU_AVAILABLE: bool

def __getattr__(name: str) -> Any: ...
