"""What the array API standard asks beyond NumPy's own answers."""

from typing import Any

import numpy

import omnum
from omnum import _native

_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_DTYPES = ["bool", *_INTEGERS, "float32", "float64", "complex64", "complex128"]


def namespace(self: Any, /, *, api_version: Any = None) -> Any:
    numpy.empty(0).__array_namespace__(api_version=api_version)  # It knows the versions.
    return omnum


class Info:
    """The standard's inspection interface. Where a device lacks a dtype, the CPU computes it."""

    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 64}

    def default_device(self) -> str:
        return str(omnum.empty(0).device)

    def devices(self) -> list[str]:
        return omnum.devices()

    def default_dtypes(self, *, device: str | None = None) -> dict[str, Any]:
        _native.device_handle(device or "cpu")
        kinds = {"real floating": float, "complex floating": complex, "integral": int, "indexing": numpy.intp}
        return {kind: numpy.dtype(each) for kind, each in kinds.items()}

    def dtypes(self, *, device: str | None = None, kind: Any = None) -> dict[str, Any]:
        _native.device_handle(device or "cpu")
        every = {name: numpy.dtype(name) for name in _DTYPES}
        return {name: dtype for name, dtype in every.items() if kind is None or numpy.isdtype(dtype, kind)}
