"""omnum.gpu, with a GPU and without."""

import numpy
import pytest

import omnum
from omnum import gpu
from opencl.implementations import run_on
from support.compare import assert_same


def test_with_no_gpu_the_helpers_give_numpy(tmp_path):
    program = """
        import numpy, pytest
        from omnum import gpu
        from omnum.gpu import *
        assert GPU_AVAILABLE is False and device_name() == "cpu" and get_array_module() is numpy
        host = numpy.ones(3)
        assert to_device(host) is host and to_host(host) is host and type(to_device([1])) is numpy.ndarray
        for call in (require_gpu, make_device_rng):
            with pytest.raises(RuntimeError, match="Install"):
                call()
        assert 0 <= DeviceRNG(0).random() < 1
        synchronize()
        print_status()
    """
    assert (
        "No GPU" in run_on("pocl", tmp_path, program, CUDA_VISIBLE_DEVICES="", HIP_VISIBLE_DEVICES="").stdout
    )


def test_with_one_they_keep_arrays_there(tmp_path):
    program = """
        import numpy, omnum
        from omnum import gpu
        gpu.require_gpu()
        assert gpu.GPU_AVAILABLE and (gpu.get_array_module(), gpu.get_array_module(False)) == (omnum, numpy)
        x = gpu.to_device(numpy.arange(4))
        assert gpu.scatter_add(x, [0, 0, 3], 2) is x and x.device == "opencl:0"
        checks.assert_same(gpu.to_host(x), numpy.array([4, 1, 2, 5]))
        assert type(gpu.to_host(x)) is type(gpu.to_device(["text"])) is numpy.ndarray
        assert gpu.make_device_rng(1).random(3).tolist() == gpu.DeviceRNG(1, "cpu").random(3).tolist()
        print(gpu.device_name())
        gpu.print_status()
    """
    name, status = run_on("intel", tmp_path, program, "gpu,copies").stdout.splitlines()
    assert status == f"GPU: {name} (opencl:0)"


@pytest.mark.parametrize("np", [numpy, omnum])
@pytest.mark.parametrize(
    ("dtype", "values", "wider"),
    [
        ("int64", 2, None),
        ("float32", 0.5, None),
        ("int8", 300, "int32"),
        ("int32", 0.5, "float64"),
        ("int32", [0.5, 1, 2], "float64"),
        ("bool", 1, "int64"),
        ("float64", numpy.array([1, 2, 3], "int8"), None),
    ],
)
def test_scatter_add_adds_repeats_and_widens_only_if_it_must(np, dtype, values, wider):
    base = np.zeros(3, dtype)
    want = numpy.zeros(3, wider or dtype)
    numpy.add.at(want, [2, 0, 2], values)
    result = gpu.scatter_add(base, np.array([2, 0, 2]), values)
    assert type(result) is type(base)
    assert_same(result, want)
    assert (result is base) == (wider is None) == base.any()


def test_scatter_add_refuses_what_it_could_not_change():
    with pytest.raises(TypeError, match="list"):
        gpu.scatter_add([0, 0], [1], 1)
    with pytest.raises(IndexError):
        gpu.scatter_add(omnum.zeros(2), [2], 1)
