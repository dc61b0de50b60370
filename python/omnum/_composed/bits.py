"""Functions of the bits of numbers: packing them, and taking floats apart."""

from typing import Any

import numpy

from omnum._composed.registry import (
    Devices,
    checked_axis,
    composes,
    np,
    ours,
    require,
)


def _lines(a: Any, axis: Any) -> tuple[Any, int]:
    """With that axis last, and where it was."""
    require(a.size > 0 and a.flags.c_contiguous)
    a = a.reshape(-1) if axis is None else a
    axis = checked_axis(axis or 0, a.ndim)
    return np.moveaxis(a, axis, -1), axis


def _shifts(bitorder: Any) -> Any:
    require(bitorder in ("big", "little"), bitorder)
    shifts = np.arange(8, dtype="uint8")
    return 7 - shifts if bitorder == "big" else shifts


@composes("packbits", devices=Devices.GPUS)
def _packbits(a: Any, /, axis: Any = None, bitorder: Any = "big") -> Any:
    lines, axis = _lines(ours(a, "biu"), axis)
    outer = lines.shape[:-1]
    bits = np.concatenate([lines != 0, np.zeros((*outer, -lines.shape[-1] % 8), bool)], -1)
    packed = (bits.reshape(*outer, -1, 8).astype("uint8") << _shifts(bitorder)).sum(-1, dtype="uint8")
    return np.ascontiguousarray(np.moveaxis(packed, -1, axis))


@composes("unpackbits", devices=Devices.GPUS)
def _unpackbits(a: Any, /, axis: Any = None, *, bitorder: Any = "big") -> Any:
    require(ours(a).dtype == "uint8", a)
    lines, axis = _lines(ours(a), axis)
    bits = (lines[..., None] >> _shifts(bitorder)) & 1
    return np.ascontiguousarray(np.moveaxis(bits.reshape(*lines.shape[:-1], -1), -1, axis))


def _wide_floats(x: Any) -> Any:
    require(ours(x, "f").itemsize >= 4 and ours(x).ndim > 0, x)
    return ours(x)


@composes("frexp", devices=Devices.GPUS)
def _frexp(x: Any, /, *, out: None = None) -> Any:
    require(out is None, out)
    x = _wide_floats(x)
    limits = numpy.finfo(x.dtype)
    is_subnormal = abs(x) < limits.tiny
    normal = x * np.where(is_subnormal, x.dtype.type(2.0**limits.nmant), x.dtype.type(1))
    field = (normal.view(f"i{x.itemsize}") >> limits.nmant) & (2 * limits.maxexp - 1)
    of_infinity = int(numpy.frexp(numpy.inf)[1])  # The C library's choice, which NaN gets too.
    exponent = field - (limits.maxexp - 2) - is_subnormal * limits.nmant
    exponent = np.where(np.isfinite(x), exponent * (x != 0), of_infinity).astype("int32")
    return np.ldexp(x, -exponent), exponent


@composes("spacing", devices=Devices.GPUS)
def _spacing(x: Any, /) -> Any:
    x = _wide_floats(x)
    outwards = np.where(x < 0, x.dtype.type(-numpy.inf), x.dtype.type(numpy.inf))
    with numpy.errstate(invalid="ignore"):
        return np.nextafter(x, outwards) - x
