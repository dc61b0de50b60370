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
