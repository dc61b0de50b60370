"""Explicit arrays on omnum's engine: they stay where they are put, and their dtypes never promote.

docs/tensors.md is the manual.
"""

from omnum import _native
from omnum._control import devices as _devices
from omnum._control import synchronize
from omnum._streams import Event, Stream
from omnum.tensor._conversion import dtype
from omnum.tensor._tensor import Tensor, apply

__all__ = [
    "Event",
    "Stream",
    "Tensor",
    "apply",
    "arange",
    "cuda_is_available",
    "device_count",
    "dtype",
    "empty",
    "from_list",
    "from_numpy",
    "full",
    "ones",
    "synchronize",
    "zeros",
]

arange, empty, full, ones, zeros = Tensor.arange, Tensor.empty, Tensor.full, Tensor.ones, Tensor.zeros
from_list, from_numpy = Tensor.from_list, Tensor.from_numpy


def device_count(kind: str = "gpu") -> int:
    """The real GPUs; or the devices of "cuda", "hip" or "opencl"."""
    if kind not in ("gpu", "cuda", "hip", "opencl"):
        raise ValueError(f"a kind of device is gpu, cuda, hip or opencl, not {kind!r}")
    facts = _native.devices(True)
    if kind == "gpu":
        return sum(facts[name]["is_gpu"] for name in _devices())
    return sum(name.startswith(kind) and not each["problem"] for name, each in facts.items())


def cuda_is_available() -> bool:
    return device_count("cuda") > 0
