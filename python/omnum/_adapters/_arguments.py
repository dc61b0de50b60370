"""Libraries that need no more than host views in the arguments of a few functions."""

import sys
from typing import Any

import numpy

from omnum import _native


def converting(function: Any) -> Any:
    return _native.make_function(function, function.__name__, _native.Role.LENDS)


def attach_h5py() -> None:
    dataset = sys.modules["h5py"].Dataset
    for name in ("__getitem__", "__setitem__", "read_direct", "write_direct"):
        setattr(dataset, name, converting(getattr(dataset, name)))


def attach_pyarrow() -> None:
    """Its hook, `__arrow_array__`, would ignore `from_pandas` and `mask`."""
    pyarrow = sys.modules["pyarrow"]
    # It only reads them, so those in a list can be converted too.
    for module in (pyarrow, pyarrow.lib):
        vars(module)["array"] = _native.make_function(module.array, "array", _native.Role.SHOWS)
    _native.set_method(pyarrow.Tensor, "from_numpy", staticmethod(converting(pyarrow.Tensor.from_numpy)))


def convert_in(module: str, *names: str) -> None:
    attributes = vars(sys.modules[module])
    attributes.update({name: converting(attributes[name]) for name in names})


def attach_ndimage() -> None:
    convert_in("scipy.ndimage", "label")


def attach_distance() -> None:
    convert_in("scipy.spatial.distance", "cdist", "pdist")


def attach_superlu() -> None:
    factors = sys.modules["scipy.sparse.linalg"].SuperLU
    _native.set_method(factors, "solve", converting(factors.solve))


def attach_hough() -> None:
    convert_in(
        "skimage.transform.hough_transform",
        "_hough_circle",
        "_hough_ellipse",
        "_hough_line",
        "_prob_hough_line",
    )


def attach_haar() -> None:
    convert_in("skimage.feature.haar", "haar_like_feature_wrapper")


def attach_jax() -> None:
    """For `asarray` and `device_put`. Versions without the hook convert by themselves."""
    dtypes = sys.modules["jax._src.dtypes"]
    if register := getattr(dtypes, "register_canonicalize_value_handler", None):
        register(_native.Array, lambda array: dtypes.canonicalize_value(numpy.array(array)))
