"""NumPy itself, the standard library and the program's own classes take our arrays for ndarrays."""

import copyreg
import io
import pickle
import subprocess
import sys
from unittest import mock

import cloudpickle
import numpy
import pytest

import omnum
from support.compare import assert_same, outcome

pytestmark = pytest.mark.usefixtures("either_path")


def agree(program):
    assert_same(outcome(program, omnum), outcome(program, numpy))


@pytest.mark.parametrize(
    "name", ["sqrt", "log", "abs", "exp", "negative", "masked_invalid", "sort", "cumsum"]
)
@pytest.mark.parametrize("whose", [numpy.ma, omnum.ma], ids=["numpy", "omnum"])
def test_a_masked_result_can_be_used(whose, name, quietly):
    def program(np):
        result = numpy.ma.asarray(getattr(whose, name)(np.arange(-2.0, 2) * 1))
        return result.filled(9), result.mean(), repr(result), whose.power(np.arange(3) * 1, 2).filled()

    agree(program)


@pytest.mark.parametrize(
    "name", ["SeedSequence", "PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64", "default_rng"]
)
def test_an_array_is_a_seed(name):
    agree(lambda np: numpy.random.default_rng(getattr(numpy.random, name)(np.arange(3) + 1)).random(2))


@pytest.mark.parametrize("make", [numpy.random.RandomState, numpy.random.default_rng])
def test_numpys_own_generators_shuffle_rows(make):
    def program(np):
        rows = np.arange(12).reshape(6, 2) * 2
        before = rows + 1
        make(0).shuffle(rows)
        return rows, before

    agree(program)


def test_an_ndarray_reads_our_index_as_it_would_its_own():
    def program(np):
        host, x = numpy.arange(6).reshape(2, 3), np.arange(6).reshape(2, 3) * 2
        host[np.array(1)][:] = 0  # It is a copy.
        host.flat[x.ravel() > 6] = 7
        empty = host[:0][x[:0] > 0], host[:0, :][:, np.zeros(0, int)]
        return (
            host,
            empty,
            x.flat[x.ravel() > 2],
            host[np.array(0), x[0] > 0],
            numpy.ma.array(host)[x > 2].data,
        )

    agree(program)


def test_an_array_method_may_return_ours():
    def program(np):
        class Field:
            def __array__(self, dtype=None, copy=None):
                return np.asarray(np.arange(3.0) * 2, dtype)

        made = type("Made", (), {"__array__": lambda self, dtype=None, copy=None: np.ones(2)})
        ours = np.max(Field()), np.abs(Field()), np.array([Field(), Field()]), np.ones(3) + Field()
        return ours, numpy.mean(Field()), numpy.concatenate([Field(), Field()]), np.asarray(made())

    agree(program)


def test_a_protocol_method_finds_the_programs_function_by_identity():
    def program(np):
        class Wrapper(numpy.lib.mixins.NDArrayOperatorsMixin):
            def __array_ufunc__(self, ufunc, method, *inputs, **options):
                return self._name(ufunc)

            def _name(self, ufunc):
                return "sum" if ufunc is np.add else "other"

            def __array_function__(self, function, types, arguments, options):
                return np.mean is function

        class Units(np.ndarray):
            def __array_wrap__(self, result, context=None, return_scalar=False):
                return context[0] is np.square

        x, w = np.ones(2), Wrapper()
        return np.add(w, 1), x + w, numpy.ones(2) + w, w + 1, w * 2, np.mean(w), np.square(x.view(Units))

    assert program(omnum) == program(numpy) == ("sum", "sum", "sum", "sum", "other", True, True)


def test_a_protocol_method_that_means_numpys_function_still_gets_that():
    class Wrapper:
        def __array_ufunc__(self, ufunc, method, *inputs, **options):
            return ufunc is numpy.add

    assert omnum.ones(2) + Wrapper() is True


def test_a_picklers_table_for_ndarrays_applies(monkeypatch):
    def as_list(array):
        return list, (array.tolist(),)

    class Saver(pickle.Pickler):
        dispatch_table = {numpy.ndarray: as_list}  # noqa: RUF012

    x = omnum.arange(3) * 2
    Saver(file := io.BytesIO()).dump([x])
    assert pickle.loads(file.getvalue()) == [[0, 2, 4]]
    assert pickle.dumps(x) == pickle.dumps(numpy.arange(3) * 2)
    monkeypatch.setitem(copyreg.dispatch_table, numpy.ndarray, as_list)
    assert pickle.loads(pickle.dumps(x)) == [0, 2, 4]


@pytest.mark.parametrize(
    "path", ["loadtxt", "exp", "pi", "linalg.norm", "random.default_rng", "random", "fft"]
)
@pytest.mark.parametrize("patched", ["numpy", "omnum"])
def test_a_patch_is_seen_through_both_modules_until_it_ends(patched, path):
    def both():
        return eval(f"numpy.{path}, omnum.{path}")

    before = both()
    with mock.patch(f"{patched}.{path}") as replacement:
        assert all(each is replacement for each in both())
    assert all(now is then for now, then in zip(both(), before, strict=True))


def test_a_new_name_is_on_both_modules_but_omnums_own_are_not(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(omnum, "float", float, raising=False)
        patch.setattr(omnum, "stats", None)
        assert (numpy.float, hasattr(numpy, "stats")) == (float, False)
    assert "float" not in vars(numpy) | vars(omnum)


def test_looking_a_name_up_on_omnum_leaves_numpys_as_it_is():
    for name in dir(numpy):
        if not name.startswith("_") and isinstance(vars(numpy).get(name), type(sys)):
            assert getattr(omnum, name).__name__.startswith("omnum.")
            assert getattr(numpy, name).__name__.startswith("numpy.")


def test_a_function_that_names_the_modules_is_still_sent_by_cloudpickle():
    def task():
        return numpy.ones(2).sum() + omnum.linalg.norm([3, 4])

    program = "import pickle, sys; print(pickle.load(sys.stdin.buffer)())"
    said = subprocess.check_output([sys.executable, "-c", program], input=cloudpickle.dumps(task))
    assert said.split() == [b"7.0"]
