"""The native ufuncs, and how close each must come to NumPy."""

import numpy

from omnum import _native
from support.compare import assert_same, mismatches, ulps
from support.edges import edges, pairs
from support.engine import IS_WINDOWS

UFUNCS = sorted(
    {
        f
        for f in vars(numpy).values()
        if isinstance(f, numpy.ufunc) and not f.signature and _native.has_native(f.__name__)
    }
    | {numpy.divmod, numpy.modf},
    key=lambda f: f.__name__,
)
TRANSCENDENTAL = {
    "power",
    "float_power",
    "cbrt",
    "exp",
    "exp2",
    "expm1",
    "log",
    "log2",
    "log10",
    "log1p",
    "logaddexp",
    "logaddexp2",
    "sin",
    "cos",
    "tan",
    "arcsin",
    "arccos",
    "arctan",
    "arctan2",
    "hypot",
    "sinh",
    "cosh",
    "tanh",
    "arcsinh",
    "arccosh",
    "arctanh",
}
ROUNDED_BY_NORM = {"multiply", "divide", "square", "reciprocal", "absolute", "sign", "sqrt", "exp"}
# glibc's complex power takes the same steps as ours, and Microsoft's takes others.
ROUNDED_BY_NORM |= {"power"} if IS_WINDOWS else set()
WITHOUT_ZERO_SIGNS = {"maximum", "minimum", "fmax", "fmin"}


def is_left_to_numpy(ufunc, want, operands):
    """The gaps that docs/differences.md lists."""
    name, dtype = ufunc.__name__, numpy.result_type(*operands)
    if name.startswith("logical_"):  # Only NumPy 2.0 takes these at all.
        return any(type(x) is int and x >= 2**63 for x in operands)
    if ufunc is numpy.modf:
        return dtype.kind != "f"
    if name in ("floor", "ceil", "trunc"):
        return dtype.kind in "biu" and want.dtype.kind == "f"
    if name in ("nextafter", "ldexp"):
        return want.dtype == "float16"
    return dtype.kind == "c" and name in TRANSCENDENTAL - {"exp"}


def assert_agrees(ufunc, got, want, operands, bound=4):
    name = ufunc.__name__
    if ufunc.nout == 2 or want.dtype.kind in "biu":
        return assert_same(got, want)
    is_complex = numpy.result_type(*operands).kind == "c"
    if name not in (ROUNDED_BY_NORM if is_complex else TRANSCENDENTAL):
        return assert_same(got, want, zero_signs=name not in WITHOUT_ZERO_SIGNS)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    got = numpy.asarray(got)
    if is_complex:
        exact = ufunc(*(numpy.asarray(x, "clongdouble") for x in operands))
        # A power goes through its logarithm, whose rounding error it magnifies.
        growth = numpy.maximum(abs(numpy.log(exact)), 1) if name == "power" else 1
        close = abs(got - exact) <= 4 * numpy.finfo(got.dtype).eps * abs(exact) * growth
        wrong = mismatches(got, want) & ~close
    else:
        exact = ufunc(*(numpy.asarray(x).astype(want.dtype).astype("longdouble") for x in operands))
        wrong = (ulps(got, exact) > bound) | ((exact == 0) & mismatches(got, exact.astype(got.dtype)))
        if name.startswith("logaddexp"):
            # It adds to the larger operand, as NumPy's does, so its error is in that one's last place.
            larger = numpy.maximum(*(numpy.asarray(x).astype(got.dtype) for x in operands))
            wrong &= ~(abs(got - exact) <= bound * abs(numpy.spacing(larger)))
        # The C library's long double pow has faults of its own.
        wrong &= mismatches(got, want)
    at = numpy.flatnonzero(wrong)[:3]
    assert not at.size, (
        f"{[numpy.broadcast_to(x, got.shape)[at] for x in operands]} give {got[at]}, not {exact[at]}"
    )


def edge_operands(ufunc, dtype):
    # That is a cast of infinity, which C leaves undefined, and Microsoft's compiler does in another way.
    if IS_WINDOWS and ufunc is numpy.reciprocal and dtype == "uint64":
        return (edges(dtype)[edges(dtype) != 0],)
    if ufunc.nin == 1:
        return (edges(dtype),)
    a, b = pairs(dtype, "int32" if ufunc is numpy.ldexp else dtype)
    return (a[b >= 0], b[b >= 0]) if ufunc is numpy.power and a.dtype.kind == "i" else (a, b)
