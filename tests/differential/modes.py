"""The settings under which programs run. Each new device joins them here."""

from differential import programs
from support.engine import delayed_device, settings

# The threshold, the devices that statements are spread over, and the extents of axes.
MODES = {
    "cpu-deferred": (0, ("cpu",), programs.SMALL),
    "cpu-mixed": (programs.MIDDLE_SIZE, ("cpu",), programs.SMALL),
    "delayed": (0, ("test",), programs.SMALL),
    "delayed-and-cpu": (programs.MIDDLE_SIZE, ("test", "cpu"), programs.SMALL),
    "cpu-at-once": (10**9, ("cpu",), programs.SMALL),
    "cpu-large": (2000, ("cpu",), programs.LARGE),
}

# These take whichever implementation the environment gives: see opencl/implementations.py.
OPENCL_MODES = {
    "opencl": (0, ("opencl:0",), programs.SMALL),
    "opencl-and-cpu": (programs.MIDDLE_SIZE, ("opencl:0", "opencl:0", "cpu"), programs.SMALL),
    "opencl-large": (2000, ("opencl:0",), programs.LARGE),
}


def run(mode, seeds):
    min_size, devices, extents = (MODES | OPENCL_MODES)[mode]
    delayed_device()
    with settings(min_size=min_size, threads=3):
        for seed in seeds:
            programs.run(seed, devices, extents)
