"""The settings under which programs run. Each new device joins them here."""

import os

from differential import programs
from support.engine import ALWAYS, INSTRUCTION_SETS, delayed_device, eagerness, settings

# The threshold, the devices that statements are spread over, and the extents of axes.
MODES = {
    "cpu-deferred": (0, ("cpu",), programs.SMALL),
    "cpu-mixed": (programs.MIDDLE_SIZE, ("cpu",), programs.SMALL),
    "delayed": (0, ("test",), programs.SMALL),
    "delayed-and-cpu": (programs.MIDDLE_SIZE, ("test", "cpu"), programs.SMALL),
    "cpu-unfused": (4, ("cpu",), programs.SMALL),
    "cpu-at-once": (10**9, ("cpu",), programs.SMALL),
    "cpu-sized-large": (2000, ("cpu",), programs.SIZED),
    "cpu-large": (2000, ("cpu",), programs.LARGE),
    "cpu-compiled": (0, ("cpu",), programs.VECTORS),
    "cpu-compiled-large": (2000, ("cpu",), programs.SIZED),
    "cpu-pipelined": (0, ("cpu",), programs.VECTORS),
    "cpu-pipelined-large": (2000, ("cpu",), programs.SIZED),
    # Only parts of such buffers cross to the other device.
    "delayed-and-cpu-large": (2000, ("test", "cpu"), programs.LARGE),
}

# These compile every kernel at once, or interleave all in tiny bands.
EAGERNESS = {
    "cpu-compiled": {"jit": ALWAYS},
    "cpu-compiled-large": {"jit": ALWAYS, "pipelines": ALWAYS},
    "cpu-pipelined": {"pipelines": ALWAYS},
    "cpu-pipelined-large": {"pipelines": ALWAYS},
}

if "avx2" in INSTRUCTION_SETS:
    MODES["cpu-compiled-masked"] = MODES["cpu-compiled"]
    EAGERNESS["cpu-compiled-masked"] = {"jit": ALWAYS, "target": "avx512-on-avx2"}

# In these, a batch runs unfused until it has come back. In the others, all are planned.
LARGE_SIZES = {"cpu-unfused": 200, "cpu-sized-large": 32768}

# Such a device is real, or an implementation or a stand-in that the environment gives.
GPU = os.environ.get("OMNUM_TEST_DEVICE", "opencl:0")
GPU_MODES = {
    "gpu": (0, (GPU,), programs.SMALL),
    "gpu-and-cpu": (programs.MIDDLE_SIZE, (GPU, GPU, "cpu"), programs.SMALL),
    "gpu-large": (2000, (GPU,), programs.LARGE),
}


def run(mode, seeds, threads=3):
    min_size, devices, extents = (MODES | GPU_MODES)[mode]
    if "test" in devices:
        delayed_device()
    with (
        settings(min_size, LARGE_SIZES.get(mode, min_size), threads=threads),
        eagerness(**EAGERNESS.get(mode, {})),
    ):
        return [programs.run(seed, devices, extents) for seed in seeds]
