# For editors and type checkers: NumPy's own hints, and omnum's names. An Array passes for an ndarray.
import builtins
from typing import Any, Literal, TypeAlias, Union, overload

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
from omnum._names import *
from omnum._native import Array as Array
from omnum._native import CompileError as CompileError
from omnum._profile import Profile as _Profile

# With Any, a variable that held an Array may be given an ndarray. Jedi understands only this spelling.
_Made: TypeAlias = Union[Array, Any]  # noqa: UP007

def to_numpy(x: Any) -> NDArray[Any]: ...

# NumPy's hints allow only the device "cpu". These come before them, and so prevail.
def arange(*bounds: Any, dtype: Any = None, device: str | None = None, **options: Any) -> _Made: ...
def array(object: Any, dtype: Any = None, **options: Any) -> _Made: ...
def asarray(
    a: Any, dtype: Any = None, order: Any = None, *, device: str | None = None, **options: Any
) -> _Made: ...
def empty(
    shape: Any, dtype: Any = None, order: Any = "C", *, device: str | None = None, like: Any = None
) -> _Made: ...
def empty_like(
    prototype: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: builtins.bool = True,
    shape: Any = None,
    *,
    device: str | None = None,
) -> _Made: ...
def eye(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: Any = None,
    order: Any = "C",
    *,
    device: str | None = None,
    like: Any = None,
) -> _Made: ...
def from_dlpack(x: Any, /, *, device: str | None = None, copy: builtins.bool | None = None) -> _Made: ...
def full(
    shape: Any,
    fill_value: Any,
    dtype: Any = None,
    order: Any = "C",
    *,
    device: str | None = None,
    like: Any = None,
) -> _Made: ...
def full_like(
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: builtins.bool = True,
    shape: Any = None,
    *,
    device: str | None = None,
) -> _Made: ...
def ones(
    shape: Any, dtype: Any = None, order: Any = "C", *, device: str | None = None, like: Any = None
) -> _Made: ...
def ones_like(
    a: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: builtins.bool = True,
    shape: Any = None,
    *,
    device: str | None = None,
) -> _Made: ...
def zeros(
    shape: Any, dtype: Any = None, order: Any = "C", *, device: str | None = None, like: Any = None
) -> _Made: ...
def zeros_like(
    a: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: builtins.bool = True,
    shape: Any = None,
    *,
    device: str | None = None,
) -> _Made: ...
@overload
def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: builtins.bool = True,
    *,
    retstep: Literal[False] = False,
    device: str | None = None,
    **options: Any,
) -> _Made: ...
@overload
def linspace(start: Any, stop: Any, *others: Any, **options: Any) -> Any: ...

from numpy import *  # type: ignore[assignment, no-redef, unused-ignore]  # noqa: E402

np: Any
profile = _Profile
GPU_AVAILABLE: builtins.bool
