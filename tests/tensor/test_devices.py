"""Tensors, streams, kernels and native handles on each back end."""

import pytest

from cuda_like import fake_drivers
from opencl.implementations import run_on
from support.engine import ROOT

START = f"""
    import sys, numpy, pytest, omnum as np, omnum.tensor as om
    from support.tensors import *
    sys.path.append("{ROOT}/examples/levels")
"""


@pytest.mark.parametrize("options", ["", "copies"])
def test_streams_on_two_pocl_devices(options, tmp_path):
    program = """
    streams_and_events("opencl:1")
    random_streams(["cpu", "opencl:0", "opencl:1"], range(15))
    a = om.ones(2, device="opencl:0")
    with pytest.raises(ValueError, match="opencl:0 and opencl:1"):
        a + a.to("opencl:1")
    with pytest.raises(ValueError, match="stream is on opencl:1, and the work on opencl:0"):
        a.relu(stream=Stream("opencl:1"))
    with pytest.raises(TypeError, match="numpy()"):
        numpy.asarray(a)
    with counting() as change:
        assert Tensor([[1, 2], [3, 4]]).gpu().scale_shift(2.0, 1.0).numpy().tolist() == [[3, 5], [7, 9]]
    assert change["kernels"] == 1 and om.device_count("opencl") == 2 and not om.cuda_is_available()
    """
    run_on("pocl", tmp_path, START + program, options, POCL_DEVICES="pthread pthread")


@pytest.mark.parametrize("stack", ["cuda", "hip"])
def test_streams_on_the_fake_drivers(stack, tmp_path):
    program = """
    a = om.ones(100_000, device=DEVICE)
    stream = Stream()
    b = a.add(a, stream=stream)
    assert not stream.query()
    assert b.is_cuda == hasattr(b, "__cuda_array_interface__") == om.cuda_is_available()
    assert np.native.handles(DEVICE, stream).queue not in (0, np.native.handles(DEVICE).queue)
    with np.native.borrow(b[3:]) as buffer:
        assert stream.query() and buffer.handle + buffer.offset == b.data_ptr() + 12
    streams_and_events(DEVICE)
    random_streams(["cpu", DEVICE, DEVICE, DEVICE[:-1] + "1"], range(25))
    """
    fake_drivers.run_on(stack, tmp_path, START + program, devices=2)


@pytest.mark.parametrize("stack", ["cuda", "hip"])
def test_a_block_is_not_reused_under_another_stream(stack, tmp_path):
    """A stand-in's stream runs only when it is waited for, so later work comes first unless it is ordered."""
    program = """
    for first, second in ((None, Stream()), (Stream(), None), (Stream(), Stream())):
        dropped = om.ones(1000, device=DEVICE).synchronize()
        kept = dropped.add(1, stream=first)
        del dropped
        assert om.full(1000, 5, device=DEVICE, stream=second)[0] == 5 and kept[0] == 2
    """
    fake_drivers.run_on(stack, tmp_path, START + program)


KERNELS = """
    portable_kernels(checks.DEVICE)
    kernel_errors(checks.DEVICE)
"""
LEVELS = "    import three_levels; three_levels.compare(checks.DEVICE, 64, 3, 1)"


@pytest.mark.parametrize(
    ("name", "options", "more"),
    [
        ("pocl", "", LEVELS),
        ("intel", "copies", "    one_kernel_each('opencl:0')"),
        ("oclgrind", "copies", ""),
    ],
    ids=["pocl", "intel", "oclgrind"],
)
def test_kernels_in_opencl(name, options, more, tmp_path):
    run_on(name, tmp_path, START + KERNELS + more, options)


@pytest.mark.parametrize("stack", ["cuda", "hip"])
def test_kernels_on_the_fake_drivers(stack, tmp_path):
    fake_drivers.run_on(stack, tmp_path, START + KERNELS + LEVELS)


@pytest.mark.parametrize("options", ["", "copies"])
def test_clblast_on_our_buffers(options, tmp_path):
    program = f"import runpy; runpy.run_path('{ROOT}/examples/levels/clblast.py', run_name='__main__')"
    assert float(run_on("intel", tmp_path, program, options).stdout) == 6000 + 2 * sum(range(1000))
