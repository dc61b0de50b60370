import os
from pathlib import Path

# Before omnum is imported: no test may fill or clear the user's own cache.
os.environ["OMNUM_CACHE_DIR"] = str(Path(__file__).parents[1] / "build/test-cache")

import numpy
import pytest

from support.engine import INSTRUCTION_SETS, settings


@pytest.fixture(params=["at-once", "deferred"])
def either_path(request):
    """Runs a test on small arrays twice: as they would run, and through the scheduler."""
    with settings(min_size=0 if request.param == "deferred" else None):
        yield


@pytest.fixture(params=INSTRUCTION_SETS)
def each_instruction_set(request):
    with settings(instruction_set=request.param):
        yield


@pytest.fixture
def natively():
    with settings(fallback="raise"):
        yield


@pytest.fixture
def quietly():
    with numpy.errstate(all="ignore"):
        yield
