"""Runs SciPy's own tests, with their ndarrays taken as a user's are: `python shipped.py OPTION...`."""

import sys

import pytest

import omnum

if __name__ == "__main__":
    omnum._native.take_ndarray_operators(lambda namespace: "test_" in str(namespace.get("__name__")))
    options = ["-q", "--tb=short", "-p", "no:cacheprovider", "-c", "/dev/null", "-m", "not slow"]
    status = pytest.main([*options, *sys.argv[1:]])
    print(omnum.stats()["kernels"].total(), "kernels")
    sys.exit(status)
