"""Adapters for libraries that check for an ndarray and then pass it to compiled code.

An adapter only converts arguments. It attaches when its library is imported, before omnum or after, and
imports no library itself.
"""

import importlib
import os
import warnings

from omnum._adapters._hooks import when_imported

# By the module whose import attaches it: a module of ours, and its function.
_ADAPTERS = {
    "pandas": "_pandas.attach",
    "numba": "_numba.attach",
    "h5py": "_arguments.attach_h5py",
    "pyarrow": "_arguments.attach_pyarrow",
    "scipy.ndimage": "_arguments.attach_ndimage",
    "scipy.spatial.distance": "_arguments.attach_distance",
    "scipy.sparse.linalg": "_arguments.attach_superlu",
    "skimage.transform.hough_transform": "_arguments.attach_hough",
    "skimage.feature.haar": "_arguments.attach_haar",
    "jax": "_arguments.attach_jax",
    "dask.array": "_dask.attach",
    "distributed": "_dask.attach_distributed",
}

# What has become of each, for `omnum info`.
status: dict[str, str] = {}


def _attach(library: str, adapter: str) -> None:
    module, _, function = adapter.partition(".")
    try:
        getattr(importlib.import_module(f"{__name__}.{module}"), function)()
    except Exception as error:
        status[library] = f"failed: {error!r}"
        warnings.warn(
            f"omnum could not adapt this version of {library} ({error!r}): pass it numpy.asarray(x)",
            stacklevel=2,
        )
    else:
        status[library] = "attached"


def _watch(library: str, module: str) -> None:
    status[library] = "attaches when it is imported"
    when_imported(library, lambda: _attach(library, module))


def install() -> None:
    # It only turns a wrong answer into an error, so it is never off.
    _watch("numpy.random", "_shuffle.attach")
    setting = os.environ.get("OMNUM_ADAPTERS") or "1"
    if setting not in ("0", "1"):
        raise ValueError(f"OMNUM_ADAPTERS must be 0 or 1, not {setting!r}")
    for library, module in _ADAPTERS.items():
        if setting == "0":
            status[library] = "off (OMNUM_ADAPTERS=0)"
        else:
            _watch(library, module)
