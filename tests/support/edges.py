"""The values of each dtype at which operations tend to go wrong."""

import itertools

import numpy


def _floats(dtype):
    info = numpy.finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.tiny, info.eps, 0.1, 0.5, 1, 1 + info.eps, 1.5, 2, 2.5, 3]
    sizes += [numpy.pi, 11, 88.5, 709.7, 710, 65504, 2.0**24, 2.0**31, 2.0**53, 2.0**63, 1e22, 1e200]
    sizes += [info.max, numpy.inf]
    with numpy.errstate(over="ignore"):
        sizes = numpy.unique(numpy.array(sizes, "float64").astype(dtype))
    return numpy.concatenate([sizes, -sizes, numpy.array([numpy.nan], dtype)])


def edges(dtype):
    dtype = numpy.dtype(dtype)
    if dtype.kind == "b":
        return numpy.array([False, True])
    if dtype.kind == "f":
        return _floats(dtype)
    if dtype.kind == "c":
        parts = [0.0, -0.0, 1, -2.5, 0.1, 1e-10, 3e10, numpy.inf, -numpy.inf, numpy.nan]
        return numpy.array([complex(*pair) for pair in itertools.product(parts, parts)], dtype)
    info = numpy.iinfo(dtype)
    values = {
        0,
        1,
        2,
        3,
        7,
        10,
        info.bits - 1,
        info.bits,
        info.bits + 1,
        100,
        info.max // 2 + 1,
        info.max - 1,
        info.max,
    }
    return numpy.array(
        sorted(values | ({-value for value in values} | {info.min} if info.min else set())), dtype
    )


def pairs(first, second):
    """Each edge of one dtype beside each of another."""
    a, b = edges(first), edges(second)
    return numpy.repeat(a, len(b)), numpy.tile(b, len(a))


def defined_casts(sources, targets):
    """Each target with those edge values of each source whose cast to it has a specified result."""
    for source, target in itertools.product(sources, targets):
        values = edges(source)
        if values.dtype.kind == "c" and "complex" not in target:
            continue
        if values.dtype.kind == "f" and "int" in target:
            wide, info = values.astype("longdouble"), numpy.iinfo(target)
            values = values[(wide > numpy.longdouble(info.min) - 1) & (wide < numpy.longdouble(info.max) + 1)]
        yield values, target
