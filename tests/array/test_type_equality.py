"""With a plain import, our type passes for ndarray in any test but `is`."""

import copy
import copyreg
import functools
import pickle
import sqlite3
import unittest

import numpy

import omnum


def test_comparisons_and_tables():
    kind = type(omnum.ones(2))
    unittest.TestCase().assertEqual(kind, numpy.ndarray)  # noqa: PT009
    assert (numpy.ndarray != kind, kind != list, kind == numpy.ma.MaskedArray) == (False, True, False)  # noqa: E721
    assert kind in {numpy.ndarray}
    table = {numpy.ndarray: 0}
    table[kind] = 5
    assert table == {numpy.ndarray: 5}
    match kind:
        case numpy.ndarray:
            return
    raise AssertionError("the pattern did not match")


def test_subclass_tests_views_and_construction():
    x = omnum.arange(4.0)
    assert (issubclass(type(x), numpy.ndarray), issubclass(type(x), list | numpy.matrix)) == (True, False)
    for view in x.view(type(x)), x.view(type=type(x)), numpy.arange(4.0).view(float, type(x)):
        assert (view.dtype, view.tolist()) == (float, [0, 1, 2, 3])
    made = type(x)((2, 3), "int8")
    assert (type(made) is omnum.Array, made.shape, made.dtype) == (True, (2, 3), "int8")


def test_the_type_keeps_its_identity_and_its_name():
    assert pickle.loads(pickle.dumps(omnum.Array)) is copy.deepcopy(omnum.Array) is omnum.Array
    assert (repr(omnum.Array), omnum.Array.__name__) == ("<class 'omnum.Array'>", "Array")


def test_a_reducer_for_ndarrays_gets_one(monkeypatch):
    monkeypatch.setitem(copyreg.dispatch_table, numpy.ndarray, None)
    copyreg.pickle(numpy.ndarray, lambda a: (list, (numpy.ndarray.tolist(a),)))
    assert pickle.loads(pickle.dumps(omnum.arange(2))) == [0, 1]


def test_handlers_that_were_registered_for_ndarray(monkeypatch):
    describe = functools.singledispatch(lambda _: "other")
    describe.register(numpy.ndarray, lambda _: "array")
    assert describe(omnum.ones(1)) == "array"
    monkeypatch.setitem(sqlite3.adapters, (numpy.ndarray, sqlite3.PrepareProtocol), lambda a: str(a.tolist()))
    assert sqlite3.adapt(omnum.arange(2)) == "[0, 1]"
