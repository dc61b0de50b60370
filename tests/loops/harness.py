"""Runs a program with its loops compiled and with them interpreted, and tells all that it could observe."""

import contextlib
import itertools
import random
import traceback
import warnings
from typing import NamedTuple

import numpy

import omnum
from _omnum_run import type_tests
from omnum import _native

NEVER, ALWAYS = 0, 2
_names = itertools.count()


@contextlib.contextmanager
def loops(eagerness):
    before = _native.set_loop_eagerness(eagerness)
    try:
        yield
    finally:
        _native.set_loop_eagerness(before)


def described(value, seen):
    """Its type and its bits. An object that was met before is told by its number, so that aliases show."""
    if isinstance(value, numpy.ndarray | list) or hasattr(type(value), "fields"):
        if id(value) in seen:
            return "the same as", seen[id(value)][0]
        seen[id(value)] = len(seen), value
    if isinstance(value, numpy.ndarray):
        plain = numpy.array(value)
        strides = [
            step for step, length in zip(value.strides, value.shape, strict=True) if length > 1 and value.size
        ]
        return type(value).__name__, str(plain.dtype), plain.shape, strides, repr(plain.tolist())
    if isinstance(value, list | tuple):
        return type(value).__name__, [described(each, seen) for each in value]
    if isinstance(value, dict):
        return [(key, described(each, seen)) for key, each in value.items()]
    if hasattr(type(value), "fields"):
        return type(value).__name__, described(value.fields(), seen)
    if isinstance(value, numpy.random.Generator):
        return value.bit_generator.state
    if isinstance(value, int) and value.bit_length() > 1000:
        return "huge", hash(value)
    is_plain = isinstance(value, int | float | complex | numpy.generic | str | range | slice | None)
    return (type(value).__name__, repr(value)) if is_plain else type(value).__name__


class Outcome(NamedTuple):
    variables: dict
    error: object
    warnings: list
    streams: tuple


def run(source, eagerness, action="default"):
    """`action` is the warnings filter's. A dict that the program leaves in `kept` joins its variables."""
    path = f"<program {next(_names)}>"
    code = type_tests.compile_users(source, path) if eagerness else compile(source, path, "exec")
    names, error = {"__name__": "program"}, None
    numpy.random.seed(1)
    random.seed(1)
    with loops(eagerness), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter(action)
        try:
            exec(code, names)
        except Exception as raised:
            lines = [
                line
                for frame, line in traceback.walk_tb(raised.__traceback__)
                if frame.f_code.co_filename == path
            ]
            error = type(raised).__name__, str(raised), lines
        omnum.synchronize()
    names |= names.pop("kept", {})
    seen = {}
    return Outcome(
        {name: described(names[name], seen) for name in sorted(names) if not name.startswith("__")},
        error,
        [(str(each.message), each.lineno) for each in caught],
        (numpy.random.standard_normal(), numpy.random.random(), random.gauss(0, 1), random.random()),
    )


def differences(source, action="default"):
    """What differs, and the number of iterations that ran compiled."""
    expected = run(source, NEVER, action)
    before = omnum.stats()
    got = run(source, ALWAYS, action)
    after = omnum.stats()
    pairs = {
        name: (got.variables.get(name), expected.variables.get(name))
        for name in got.variables | expected.variables
    }
    pairs |= {name: (getattr(got, name), getattr(expected, name)) for name in Outcome._fields[1:]}
    pairs["failed compilations"] = after["jit"]["failed"], before["jit"]["failed"]
    found = [f"{name}: {ours} is not {theirs}" for name, (ours, theirs) in pairs.items() if ours != theirs]
    return found, after["loops"]["iterations"] - before["loops"]["iterations"]
