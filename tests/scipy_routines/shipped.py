"""Runs SciPy's own tests, with their ndarrays taken as a user's are: `python shipped.py PYTEST_OPTION...`."""

import sys

import pytest

import omnum

omnum._native.take_ndarray_operators(lambda namespace: "test_" in str(namespace.get("__name__")))
status = pytest.main(
    ["-q", "--tb=short", "-p", "no:cacheprovider", "-c", "/dev/null", "-m", "not slow", *sys.argv[1:]]
)
print(omnum.stats()["kernels"].total(), "kernels")
sys.exit(status)
