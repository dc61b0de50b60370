"""omnum.Array passes for an ndarray."""

import copy
import gc
import io
import operator
import pickle
import sys
import weakref

import numpy
import pytest

import omnum
from support.compare import assert_same, outcome
from support.engine import counting, run_python, through_dlpack

pytestmark = pytest.mark.usefixtures("either_path")

# Each runs with `x`, a pending 3 by 4 array, and ends with the expression to compare.
PROGRAMS = """
    repr(x), str(x.T), f'{x[0, 0, ...]:.2f}', repr(x.astype('float32')), repr(x[:0]), repr(x.flags), repr(x.T[::2].flags)
    [(c + y, c - y, c * y, c / (y + 1), c * 2, 2 - c) for c in (x[1, 1], np.float32(2), np.int64(3), np.complex128(1j)) for y in (x.astype('f4'), x.astype('i1'), x[0, 1, ...])]
    isinstance(x, np.ndarray), len(x), list(x), list(reversed(x[0])), 5 in x, x.tolist(), x.item(5), x.tobytes('F')
    float(x[1, 1, ...]), int(x[1, 1, ...]), bool(x[:1, :1]), [7, 8][np.array(1)], complex(np.array(2j)), x[1:2, 1].item()
    x.shape, x.strides, x.ndim, x.size, x.itemsize, x.nbytes, x.dtype, x.device, x.base is None, x[1:][1:].base is x
    x.flags['C'], x.flags.owndata, x[1].flags.owndata, x.T.flags.f_contiguous, x.flags == x.copy().flags
    x.view('int64'), x.view('complex128'), x.view(np.matrix) * 2, x.astype(str).tolist(), x.byteswap(), x.astype('>f4')
    x.cumsum(0), x.argsort(), x.nonzero(), x.trace(), x.repeat(2), x.take([1]), x.compress([1, 0], 0), x[0].searchsorted(3)
    divmod(x, 3), divmod(7, x), 2 ** x.astype(int), [1, 2, 3, 4] * x, x @ [1, 2, 3, 4], -x, x == None, x != 'a'
    x[[0, 2]], x[x > 5], x[np.array([0, 1]), 1:], x[True], x[np.int8(1)], x[np.array(1)], x[:, np.array(1):]
    x.shape = (2, 6); x.dtype = 'int64'; x
    x.flat[::5] = 0; x.real = x * 2; x.fill(x[0, 1]); x.T.sort(); x
    z = x * 1j; z.real = 2; z.imag[0] = x[1]; z, x.imag.flags.writeable
    x.resize((4, 4), refcheck=False); x
    x.resize(12); x
    x[0] = [9, 8, 7, 6]; x[:, 0] = np.ones((1, 1, 3)); x[1, 1] = np.array(4); x[2, 2] = '3'; x[..., 3] = range(3); x
    x @= np.eye(4)[::-1]; x **= 2; x //= 3; x
    v = x[1:]; x.setflags(write=False); v[0] = 0; x.flags.writeable = True; x += 1; x
    x.flags.writeable = False; x[1:].flags.writeable = True
    x + np.ma.array(np.ones(4), mask=[0, 1, 0, 0]), np.ma.masked_less(x, 3).sum(), np.matrix(x).T
    np.linalg.svd(x[:1, :1]).S, np.unique(x, return_counts=True), np.meshgrid(x[0], x[1]), np.array([x[0], x[1]])
    np.array([1, 2], 'longlong').dtype.char, np.zeros(2, 'datetime64[s]').tolist(), np.zeros(2, [('a', 'f4')])['a'] + 1
    np.vectorize(abs)(x), np.apply_along_axis(np.sum, 0, x), np.fromfunction(np.add, (2, 2)), np.einsum('ij->j', x)
    hash(x)
    bool(x)
    len(x[0, 0, ...])
    list(x[0, 0, ...])
    del x[0]; x
    x[0.5]
    x[0, 0] = [1, 2]; x
    x[0, 0] = 1j; x
    x.T.shape = 12; x
    i = x.astype('int8'); i += 1.5; i
    i = x.astype('int8'); i[0, 0] = 300; i
    i = x.astype('int8'); i[0] = [1, 2, 3, 300]; i
    i = x.astype(int); i[0] = float('nan'); i
    x[0] += x; x
    pow(x, 2, 3)
    x.sum(axis=2)
    x.anything = 1; x
"""  # noqa: E501


def run(program, np):
    names = {"np": np, "x": np.arange(12.0).reshape(3, 4) + 1}
    statements, _, expression = program.rpartition(";")
    exec(statements, names)
    return eval(expression.strip(), names) if " = " not in expression else exec(expression.strip(), names)


@pytest.mark.parametrize("program", PROGRAMS.strip().splitlines(), ids=lambda text: text.strip()[:40])
def test_it_behaves_as_an_ndarray(program):
    got, want = (outcome(run, program.strip(), np) for np in (omnum, numpy))
    assert_same(got, want)


def test_who_returns_which_type():
    x, host = omnum.ones(3), numpy.ones(3)
    ours = (
        x + host,
        host + x,
        numpy.float64(2) * x,
        numpy.exp(x),
        numpy.add.accumulate(x),
        omnum.exp(host),
        omnum.sort(host),
        x.cumsum(),
    )
    assert all(type(result) is omnum.Array for result in ours)
    theirs = (
        numpy.asarray(x),
        numpy.sort(x),
        numpy.concatenate([x, x]),
        numpy.transpose(x * 2),
        numpy.ones(2, like=x),
        host[x > 0],
    )
    assert all(type(result) is numpy.ndarray for result in theirs)
    assert type(x.sum()) is type(x[0]) is type(omnum.array(1.0) + 1) is numpy.float64
    assert omnum.asarray(x) is omnum.atleast_1d(x) is x.astype(float, copy=False) is x


@pytest.mark.parametrize(
    "function", [omnum.add, numpy.add, omnum.vecdot, lambda a, b, out: omnum.cumsum(a[0], out=out)]
)
@pytest.mark.parametrize("np", [numpy, omnum])
def test_out_is_returned_as_given(function, np):
    x = omnum.ones((2, 2))
    out = np.zeros_like(numpy.asarray(function(x, x, out=None)))
    assert function(x, x, out=out) is out
    assert out.all()


def test_other_array_types_get_their_turn():
    class Opaque:
        __array_ufunc__ = None

        def __radd__(self, other):
            return "reflected"

    class Duck:
        def __array_ufunc__(self, ufunc, method, *inputs, **options):
            return [type(x) for x in inputs]

        def __array_function__(self, function, types, arguments, options):
            return set(types)

    x = omnum.ones(2)
    assert x + Opaque() == "reflected"
    assert x * Duck() == numpy.multiply(x, Duck()) == [numpy.ndarray, Duck]
    assert numpy.concatenate([x, Duck()]) == omnum.concatenate([x, Duck()]) == {numpy.ndarray, Duck}


def test_a_class_may_return_our_array_from_its_array_method():
    class Holder:
        def __array__(self, dtype=None, copy=None):
            return omnum.arange(3)

    assert_same(omnum.asarray(Holder(), float), numpy.arange(3.0))


def test_copies_are_ours_and_apart():
    x = omnum.arange(6.0).reshape(2, 3).T
    copies = copy.copy(x), copy.deepcopy([x])[0]
    x += 1
    for each in copies:
        assert type(each) is omnum.Array
        assert_same(each, numpy.arange(6.0).reshape(2, 3).T)


def test_pickles_and_files_load_without_omnum(tmp_path):
    x = omnum.arange(6.0).reshape(2, 3) * 2
    for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
        (tmp_path / f"{protocol}.pickle").write_bytes(
            pickle.dumps((x, omnum.random.default_rng(1)), protocol)
        )
    omnum.save(tmp_path / "x.npy", x)
    run_python(f"""
        import pathlib, pickle, sys, numpy
        folder = pathlib.Path({str(tmp_path)!r})
        arrays = [pickle.loads(path.read_bytes())[0] for path in folder.glob("*.pickle")]
        arrays.append(numpy.load(folder / "x.npy"))
        assert [x.tolist() for x in arrays] == [[[0, 2, 4], [6, 8, 10]]] * 7 and "omnum" not in sys.modules
    """)
    assert type(omnum.load(tmp_path / "x.npy")) is omnum.Array


def test_buffers_and_dlpack():
    x = omnum.arange(6, dtype="int32") * 2
    with memoryview(x.reshape(2, 3).T) as memory:
        assert (memory.format, memory.shape, memory.strides, memory[2, 1]) == (
            numpy.dtype("int32").char,
            (3, 2),
            (4, 12),
            10,
        )
    io.BytesIO(bytes(4)).readinto(x[1:2])
    through_dlpack(x)[2] = 7
    assert x.tolist() == [0, 0, 7, 6, 8, 10]
    assert memoryview(omnum.broadcast_to(x, (1, 6))).readonly


def test_weak_references_die_with_the_array():
    x = omnum.ones(3)
    reference, pending = weakref.ref(x), x + 1
    assert reference() is x
    del x
    assert (reference(), pending.tolist()) == (None, [2, 2, 2])


def test_views_and_shapes_compute_nothing():
    with counting() as change:
        x = omnum.ones((300, 200)) * 2
        views = (
            omnum.moveaxis(x, 0, 1),
            omnum.split(x, 2)[1],
            omnum.flip(x),
            x.view("int64"),
            x.diagonal(),
            x.real,
        )
        assert (numpy.shape(x), numpy.ndim(x), omnum.result_type(x, x), x.flags.c_contiguous) == (
            (300, 200),
            2,
            float,
            True,
        )
    assert change["kernels"] == change["fallbacks"] == 0
    views[1][0] = 5
    assert x[150, 0] == views[0][0, 150] == 5


def test_no_reference_or_object_leaks():
    host, x = numpy.ones(4), omnum.ones(4)
    uses = [
        operator.add,
        omnum.append,
        numpy.convolve,
        lambda a, b: omnum.asarray(b[1:]),
        lambda a, b: omnum.split(a * 2, 2),
        lambda a, b: a[b > 0],
        lambda a, b: outcome(a.reshape, 3),
        lambda a, b: (a.flags.c_contiguous, a.data, a.flat),
    ]

    def counts(rounds):
        for _ in range(rounds):
            for use in uses:
                use(x, host)
        gc.collect()
        return sys.getrefcount(host), sys.getrefcount(x), sys.getallocatedblocks()

    first, *later = counts(100), counts(2000), counts(2000)
    assert all(each[:2] == first[:2] for each in later)
    # A leak grows in both runs. Reading this loop for the compiler, once it is hot, allocates in only one.
    assert min(later[0][2] - first[2], later[1][2] - later[0][2]) < 500


@pytest.mark.filterwarnings("error")
def test_a_resize_that_keeps_the_size_gives_no_warning_and_keeps_its_views():
    x = omnum.arange(6)
    view = x[1:]
    x.resize(2, 3)
    view[0] = 9
    assert x.tolist() == [[0, 9, 2], [3, 4, 5]]
