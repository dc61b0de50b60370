"""All of NumPy is there, by every way of importing it."""

import copy
import inspect
import pickle

import numpy
import pytest

import omnum
from omnum import _effects
from omnum._native import Role
from support.compare import assert_same, outcome
from support.engine import run_python

SUBMODULES = [
    "linalg",
    "fft",
    "random",
    "ma",
    "testing",
    "polynomial",
    "lib",
    "lib.stride_tricks",
    "char",
    "strings",
    "rec",
    "emath",
    "exceptions",
    "typing",
]


def test_every_public_name_is_there():
    for path in ["", *(f".{name}" for name in SUBMODULES)]:
        theirs, ours = eval(f"numpy{path}"), eval(f"omnum{path}")
        assert [name for name in getattr(theirs, "__all__", []) if not hasattr(ours, name)] == []
    public = [name for name in dir(numpy.ndarray) if name[0] != "_" and hasattr(numpy.ones((1, 1)), name)]
    assert [name for name in public if not hasattr(omnum.Array, name)] == []
    assert not hasattr(omnum, "no_such_name")


def test_every_form_of_import_works():
    run_python("""
        stats = "the program's own"
        from omnum import *
        from omnum import np
        import omnum.linalg, omnum.lib.stride_tricks, omnum.typing as npt
        from omnum.fft import *
        from omnum.random import default_rng
        from omnum.polynomial.chebyshev import chebval
        assert np is omnum and stats == "the program's own" and npt.NDArray[float64]
        results = zeros(2), omnum.linalg.inv(eye(2)), fft([1, 2]), default_rng(0).random(2)
        results += chebval(ones(2), [1, 2]), mgrid[:2], r_[1, 2], ogrid[:2, :2][0]
        assert all([type(x) is np.Array for x in results])
        try:
            import omnum.nothing
        except ModuleNotFoundError as error:
            assert error.name == "omnum.nothing"
    """)


def test_classes_are_numpys_own():
    assert (omnum.ndarray, omnum.float32, omnum.linalg.LinAlgError) == (
        numpy.ndarray,
        numpy.float32,
        numpy.linalg.LinAlgError,
    )
    assert omnum.__version__ == numpy.__version__


def test_a_stand_in_passes_for_its_original():
    assert isinstance(omnum.add, numpy.ufunc)
    assert (omnum.add.nin, omnum.sum.__name__, omnum.sum.__doc__) == (2, "sum", numpy.sum.__doc__)
    assert {numpy.sum: 1}[omnum.sum] == 1
    assert inspect.signature(omnum.linalg.norm) == inspect.signature(numpy.linalg.norm)
    assert pickle.loads(pickle.dumps(omnum.exp)) is copy.deepcopy(omnum.exp) is numpy.exp


def test_ufunc_methods():
    results = []
    for np in (numpy, omnum):
        x = np.arange(6)
        before = x * 2
        np.add.at(x, np.array([1, 1]), 5)
        results.append(
            (
                before,
                np.add.reduce(x),
                np.maximum.accumulate(x),
                np.multiply.outer(x, x),
                np.add.reduceat(x, [0, 3]),
            )
        )
    assert_same(results[1], results[0])
    assert type(results[1][2]) is omnum.Array


def trial_arguments():
    """Arguments of many kinds, so that each function accepts some."""
    square, row, index = numpy.array([[4.0, 1], [1, 3]]), numpy.array([2.0, 1]), numpy.array([1, 0])
    octets, pair = index.astype("uint8"), numpy.array([[1, 0], [0, 1]])
    return [
        *([x] for x in (square, row, index, octets, [square, square], square[None])),
        *([square, x] for x in (square, row, index, 1, 4, "float32", (1, 4))),
        *([row, x] for x in (row, index)),
        *([row > 1, x] for x in (row, square)),
        [index, (2, 2)], [pair, (2, 2)], [index, [row, row]], [row, row, row],
        [square, 0, 1], [square, pair, 0], ["ij->", square], [[row > 1], [row]], [row, 1, 5.0],
        [row, row, 1], [numpy.eye(3), numpy.eye(3)], [row, row, row, row], [numpy.eye(4).reshape(2, 2, 2, 2)],
    ]  # fmt: skip


def pure_callables():
    yield from (
        getattr(numpy.ndarray, name)
        for name, (role, _) in _effects.METHODS.items()
        if role == Role.PURE and name[0] != "_"
    )
    for module in (numpy, numpy.linalg, numpy.fft, numpy.emath):
        for name in module.__all__:
            function = getattr(module, name)
            is_function = callable(function) and not isinstance(function, type | numpy.ufunc)
            if is_function and _effects.role_of(f"{module.__name__}.{name}", function)[0] == Role.PURE:
                yield function


@pytest.mark.filterwarnings("ignore")
def test_the_pure_functions_do_not_write():
    def frozen(value):
        if isinstance(value, list):
            return [frozen(item) for item in value]
        return numpy.broadcast_to(value, value.shape) if isinstance(value, numpy.ndarray) else value

    for function in pure_callables():
        name = function.__name__
        if function.__qualname__.startswith("ndarray"):
            inputs = _effects.METHODS[name][1]
        else:
            inputs = _effects._inputs(function)
        accepted = 0
        for arguments in [*trial_arguments(), [4]]:
            if len(arguments) <= inputs and not isinstance(
                outcome(function, *copy.deepcopy(arguments)), type
            ):
                function(*frozen(arguments))
                accepted += 1
        assert accepted, name


def test_the_table_knows_where_each_function_takes_its_output():
    for function in pure_callables():
        signature = outcome(inspect.signature, function)
        if isinstance(signature, type):
            continue
        is_method = function.__qualname__.startswith("ndarray")
        inputs = _effects.METHODS[function.__name__][1] if is_method else _effects._inputs(function)
        positional = [p.name for p in signature.parameters.values() if p.kind <= p.POSITIONAL_OR_KEYWORD]
        assert not {"out", "overwrite_input", "inplace"} & set(positional[:inputs]), function


def test_a_second_import_gives_the_first_ones_modules():
    run_python("""
        import importlib, sys, numpy.random
        from unittest import mock
        with mock.patch.dict(sys.modules):
            import omnum as first, omnum.random, omnum.linalg
        assert "omnum" not in sys.modules
        import omnum.linalg, omnum.random
        assert omnum is first is importlib.reload(omnum) and sys.modules["omnum._native"] is first._native
        assert omnum.linalg.norm(omnum.ones(250_000)) == 500 and type(omnum.random.rand(2)) is omnum.Array
        del sys.modules["omnum"], sys.modules["omnum._native"]
        assert importlib.import_module("omnum") is first
    """)
