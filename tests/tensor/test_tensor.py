"""Tensors on the host."""

import copy
import ctypes
import gc

import numpy
import pytest

import omnum
import omnum.tensor as om
from omnum.tensor import Stream, Tensor
from support import tensors


def test_the_first_steps():
    a, b = Tensor([[1, 2], [3, 4]]), om.ones([2, 2])
    assert type((a + b).sum()) is float
    assert ((a + b).sum(), (a @ b).tolist(), a.T.tolist(), a[1, 0]) == (
        14,
        [[3, 3], [7, 7]],
        [[1, 3], [2, 4]],
        3,
    )
    a[0, 0] = 9
    with Stream() as s:
        c = a.add(b, stream=s).mul(2.0, stream=s)
    assert c.tolist() == [[20, 6], [8, 10]]
    with pytest.raises(TypeError, match="dtype mismatch: float32 and int32"):
        Tensor.ones([2]) + Tensor([1, 2], dtype="int32")


def test_factories_and_metadata():
    t = om.zeros((2, 3), "int16")
    assert (t.shape, t.stride, t.T.stride, t.rank, t.size, t.itemsize, t.nbytes) == (
        (2, 3),
        (3, 1),
        (1, 3),
        2,
        6,
        2,
        12,
    )
    assert (t.dtype, t.device, t.device_index, t.is_cuda, t.stream) == (
        om.dtype("int16"),
        "cpu",
        0,
        False,
        None,
    )
    assert om.full(2, 1.5).flat() == [1.5, 1.5]
    assert om.ones(2, bool).tolist() == [True, True]
    assert om.empty([0, 3]).numpy().shape == (0, 3)
    assert om.arange(3).tolist() == [0, 1, 2]
    assert om.arange(5, 0, -2, "uint8").tolist() == [5, 3, 1]
    assert om.arange(0, 1, 0.25).tolist() == [0, 0.25, 0.5, 0.75]
    assert om.from_list([1, 2, 3, 4], (2, 2)).tolist() == [[1, 2], [3, 4]]
    assert om.from_numpy(numpy.array([2**62 + 1], ">i8")).item() == 2**62 + 1
    assert repr(Tensor([1, 2])) == "Tensor([1., 2.], dtype=float32, device='cpu')"


@pytest.mark.usefixtures("either_path")
def test_arithmetic_keeps_the_dtype():
    i = Tensor([7, -7, 6, 1], "int8")
    assert (i / Tensor([2, 2, -4, 0], "int8")).tolist() == [3, -3, -1, 0]
    assert ((20 / i).tolist(), (1 - i).flat(), (i * 2.0).dtype) == ([2, -2, 3, 20], [-6, 8, -5, 0], "int8")
    assert (i.sum(), i.mean(), i.min(), i.max(), type(i.sum())) == (7, 1.75, -7, 7, int)
    x = om.arange(6).reshape(2, 3)
    assert (numpy.float64(2) * x).dtype == "float32"
    assert (x.sum(0).tolist(), x.max(-1, keepdims=True).tolist()) == ([3, 5, 7], [[2], [5]])
    row = x[1]
    x += x[0]
    assert (row.tolist(), om.apply("where", row > 4, row, -1).tolist()) == ([3, 5, 7], [-1, 5, 7])


def test_shapes():
    t = om.arange(6).reshape([1, -1, 3])
    shapes = (
        t.squeeze(),
        t.unsqueeze(-1),
        t.permute(2, 0, 1),
        t.transpose(0, 1),
        t.transpose(),
        t[..., None, 0],
    )
    assert [each.shape for each in shapes] == [
        (2, 3),
        (1, 2, 3, 1),
        (3, 1, 2),
        (2, 1, 3),
        (3, 2, 1),
        (1, 2, 1),
    ]
    assert t.T.flatten().tolist() == [0, 3, 1, 4, 2, 5]


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("t[2, 0]", IndexError),
        ("t[0, 0, 0]", IndexError),
        ("t[0, -3] = 1", IndexError),
        ("t[[0]]", TypeError),
        ("t + om.ones(3, 'int32')", ValueError),
        ("t @ om.ones((3, 3), 'int32')", ValueError),
        ("t @ om.ones((2, 2))", TypeError),
        ("t * 0.5", TypeError),
        ("t + 2**40", ValueError),
        ("t[0] = om.ones(2)", TypeError),
        ("t + numpy.ones(2, 'int32')", TypeError),
        ("numpy.ones(2, 'int32') + t", TypeError),
        ("t.sigmoid()", TypeError),
        ("t.item()", ValueError),
        ("t.reshape(3)", ValueError),
        ("t[:0].mean()", ValueError),
        ("t.add(t, stream=1)", TypeError),
        ("t.to('tpu')", ValueError),
        ("om.zeros(-1)", ValueError),
        ("om.zeros((2**40, 2**40))", ValueError),
        ("om.empty(2**50)", MemoryError),
        ("om.zeros(1, object)", TypeError),
        ("om.arange(0, 1, 0)", ValueError),
        ("om.Tensor([[1], [1, 2]])", ValueError),
        ("om.Tensor([None])", TypeError),
        ("om.apply('cube', t)", ValueError),
        ("om.Event().synchronize()", ValueError),
    ],
)
def test_bad_input(statement, error):
    t = om.ones((2, 2), "int32")
    with pytest.raises(error):
        exec(statement, {"t": t, "om": om, "numpy": numpy})
    assert t.flat() == [1] * 4


@pytest.mark.usefixtures("either_path")
def test_what_is_shared_and_what_is_copied():
    array = omnum.arange(4.0) * 2
    t = Tensor(array)
    copies = t.numpy(), t.copy(), copy.deepcopy(t), Tensor(t)
    t[0], array[1] = 7, 8
    omnum.asarray(t)[2] = 9
    assert t.tolist() == array.tolist() == [7, 8, 9, 6]
    assert all(each.tolist() == [0, 2, 4, 6] for each in copies)

    view = numpy.asarray(t[1:])
    t.fill(1)
    view[0] = 5
    assert ctypes.c_double.from_address(t.data_ptr() + 8).value == t[1] == 5
    del t, array
    gc.collect()
    assert view.tolist() == [5, 1, 1]


def test_one_kernel_each():
    tensors.one_kernel_each("cpu")


def test_streams():
    tensors.streams_and_events("cpu")
    tensors.random_streams(["cpu"], range(30))


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("void f() {}", "has no kernel"),
        ("kernel void f(", "has no kernel"),
        ("kernel void f() {} kernel void g() {}", "name one of the source's kernels: f, g"),
        ("kernel void f(local int* x) {}", "in local memory"),
        ("kernel void f(global int** x) {}", "plain pointer"),
        ("kernel void f(int a,) {}", "needs a type and a name"),
    ],
)
def test_a_source_that_has_no_usable_kernel(source, words):
    with pytest.raises(ValueError, match=words):
        omnum.Kernel(source)
