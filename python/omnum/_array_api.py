"""What the array API standard asks beyond NumPy's own answers."""

from typing import Any

import numpy

import omnum
from omnum import _native


def namespace(self: Any, /, *, api_version: Any = None) -> Any:
    numpy.empty(0).__array_namespace__(api_version=api_version)  # It knows the versions.
    return omnum


class Info:
    """The standard's inspection interface. Where a device lacks a dtype, the CPU computes it."""

    def __init__(self) -> None:
        self._numpy = numpy.__array_namespace_info__()

    def capabilities(self) -> dict[str, Any]:
        return dict(self._numpy.capabilities())

    def default_device(self) -> str:
        return str(omnum.empty(0).device)

    def devices(self) -> list[str]:
        return omnum.devices()

    def default_dtypes(self, *, device: str | None = None) -> dict[str, Any]:
        _native.device_handle(device or "cpu")
        return dict(self._numpy.default_dtypes())

    def dtypes(self, *, device: str | None = None, kind: Any = None) -> dict[str, Any]:
        _native.device_handle(device or "cpu")
        return dict(self._numpy.dtypes(kind=kind))
