"""Settings that a user would give in the environment, changed within one process."""

import contextlib
import ctypes
import functools
import os
import subprocess
import sys
import sysconfig
import textwrap
import types
from pathlib import Path

import numpy

import omnum
from omnum import _fallback, _native

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("OMNUM_TEST_BUILD", ROOT / "build/dev"))
IS_WINDOWS = sys.platform == "win32"
# On any other Python the results are alike, but loops are not compiled and no work waits in a statement.
READS_FRAMES = sys.version_info < (3, 16) and not sysconfig.get_config_var("Py_GIL_DISABLED")
IS_NUMPY_2_0 = numpy.__version__.startswith("2.0.")
INSTRUCTION_SETS = _native.engine()["instruction_sets"]
DTYPES = [
    "bool",
    "int8",
    "uint8",
    "int16",
    "uint16",
    "int32",
    "uint32",
    "int64",
    "uint64",
    "float16",
    "float32",
    "float64",
    "complex64",
    "complex128",
]


@functools.cache
def delayed_device():
    """Adds the device "test", and gives its library."""
    library = ctypes.CDLL(str(BUILD / f"tests/core/libomnum_delayed_device.{'dll' if IS_WINDOWS else 'so'}"))
    _native.add_device(ctypes.cast(library.omnum_make_delayed_device, ctypes.c_void_p).value)
    return library


# For the CPU's compiled loops and its pipelines.
NEVER, WHERE_IT_PAYS, ALWAYS = range(3)


@contextlib.contextmanager
def eagerness(jit=WHERE_IT_PAYS, pipelines=WHERE_IT_PAYS, target=""):
    omnum.synchronize()
    _native.wait_for_background()
    before = _native.set_eagerness(jit, pipelines)
    _native.set_jit_target(target)
    try:
        yield
    finally:
        _native.set_eagerness(*before)
        _native.set_jit_target("")


@contextlib.contextmanager
def settings(min_size=None, large_size=-1, instruction_set=None, threads=None, fallback=None):
    before = {**_native.engine(), "min_size": _native.min_size()}
    omnum.synchronize()
    _native.set_min_size(before["min_size"] if min_size is None else min_size, large_size)
    _native.set_instruction_set(instruction_set or before["instruction_set"])
    _native.set_threads(threads or before["threads"])
    _fallback.set_policy(fallback or _fallback.POLICY)
    try:
        yield
    finally:
        _native.set_min_size(before["min_size"], -1)
        _native.set_instruction_set(before["instruction_set"])
        _native.set_threads(before["threads"])
        _fallback.set_policy(_fallback.POLICY)


@contextlib.contextmanager
def counting():
    """Gives a dict that afterwards holds how much each counter rose, summed over the devices."""

    def totals():
        stats = omnum.stats()
        return {
            name: sum(value.values()) if isinstance(value, dict) else value for name, value in stats.items()
        }

    omnum.synchronize()
    before, change = totals(), {}
    yield change
    change.update({name: value - before[name] for name, value in totals().items()})


def is_deferred(x):
    """True if work on this large array waits, so that it can fuse."""
    before = omnum.stats()["kernels"].total()
    kept = x * 2
    del kept
    return omnum.stats()["kernels"].total() == before


def run_python(*arguments, check=True, **environment):
    """Runs a new interpreter. One argument is its program."""
    arguments = ["-c", textwrap.dedent(arguments[0])] if len(arguments) == 1 else arguments
    path = os.pathsep.join(filter(None, [str(ROOT / "tests"), os.environ.get("PYTHONPATH")]))
    result = subprocess.run(
        [sys.executable, *arguments],
        env={**os.environ, "PYTHONPATH": path, **environment},
        capture_output=True,
        text=True,
        timeout=1200,
    )
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result


def linux_only(reason):
    """The mark of a test that can't apply to Windows."""
    import pytest

    return pytest.mark.skipif(IS_WINDOWS, reason=reason)


def needing_long_double(*values):
    """Parameters of a test that measures the error of float64."""
    import pytest

    return pytest.param(*values, marks=linux_only("Windows' NumPy has no type wider than float64"))


def thorough(*values, **options):
    """Parameters of a test that only the release check runs."""
    import pytest

    return pytest.param(*values, marks=pytest.mark.thorough, **options)


def unseen_address(ndarray):
    """Read from the object itself, as C code would, so that omnum does not learn of it."""
    return ctypes.c_void_p.from_address(id(ndarray) + object.__basicsize__).value


def through_dlpack(x):
    """NumPy's import. Its early versions mark the view read-only, where other consumers would write."""
    view = numpy.from_dlpack(x)
    if numpy.from_dlpack(numpy.ones(1)).flags.writeable:
        return view
    interface = view.__array_interface__ | {"data": (view.ctypes.data, False)}
    return numpy.asarray(types.SimpleNamespace(__array_interface__=interface, view=view))
