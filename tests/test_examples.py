"""The examples run with no fallback, and their loops move only scalars to and from a device."""

import importlib

import numpy
import pytest

import omnum
from cuda_like import fake_drivers
from opencl.implementations import run_on
from support.engine import ROOT

# A few steps of each, and then what must hold of the values that they yield.
RUNS = {
    "wealth": ("100_000, 5", "0.5 < seen[0] < seen[-1] < 0.6"),
    "epidemic": ("100_000, 5", "{sum(day) for day in seen} == {100_000} and seen[-1][1] > 2 * seen[0][1]"),
    "diffusion": ("330, 50, picture", "seen[-1] < seen[0] <= 1 and os.path.getsize(picture) > 3 * 330**2"),
    "vortices": ("256, 50, picture", "seen[-1] < seen[0] and os.path.getsize(picture) > 3 * 256**2"),
    "kalman": ("100_000, 5", "seen[-1] < seen[0] < 1"),
    "transformer": ("8, 5", "seen[-1] < seen[0]"),
    "mamba": ("8, 5", "seen[-1] < seen[0]"),
}
PROGRAM = """
    import os, sys, omnum
    sys.path.append("{root}/examples")
    from {name} import simulate
    picture, seen, counters = "{folder}/picture.ppm", [], []
    for value in simulate({arguments}):
        seen.append(value)
        counters.append(omnum.stats())
    assert {outcome}, seen
    for way in ("bytes_to_device", "bytes_to_host"):
        assert counters[-1][way] - counters[0][way] <= 64 * 4, counters
    assert set(counters[-1]["kernels"] - counters[0]["kernels"]) == {{os.environ["OMNUM_DEVICE"]}}, counters
"""


def program(name, folder):
    arguments, outcome = RUNS[name]
    return PROGRAM.format(root=ROOT, name=name, folder=folder, arguments=arguments, outcome=outcome)


@pytest.mark.parametrize("name", RUNS)
def test_on_pocl(name, tmp_path):
    run_on(
        "pocl", tmp_path, program(name, tmp_path), "copies", OMNUM_DEVICE="opencl:0", OMNUM_FALLBACK="raise"
    )


@pytest.mark.parametrize(("stack", "name"), [("cuda", "epidemic"), ("hip", "wealth")])
def test_on_the_fake_drivers(stack, name, tmp_path):
    named = {"OMNUM_DEVICE": fake_drivers.device_of(stack), "OMNUM_FALLBACK": "raise"}
    fake_drivers.run_on(stack, tmp_path, program(name, tmp_path), named)


@pytest.mark.parametrize("name", ["transformer", "mamba"])
@pytest.mark.usefixtures("natively")
def test_the_gradients_are_the_slopes_of_the_loss(name, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    model, rng = importlib.import_module(name), omnum.gpu.DeviceRNG(0)
    weights, batch = model.initial_weights(rng, "float64"), model.make_batch(rng, 4)
    gradients = model.loss_and_gradients(weights, *batch)[1]
    for key, weight in weights.items():
        nudge = rng.standard_normal(weight.shape) * 1e-7
        up, down = (model.loss_and_gradients(weights | {key: weight + s * nudge}, *batch)[0] for s in (1, -1))
        numpy.testing.assert_allclose((gradients[key] * nudge).sum(), (up - down) / 2, rtol=1e-4, err_msg=key)


def test_every_example_is_run():
    assert {path.stem for path in (ROOT / "examples").glob("*.py")} == set(RUNS)
