"""Makes other code take our arrays for ndarrays: compiled code at one boundary, Python case by case.

An adapter only converts arguments, but for those of masked arrays, polynomials and SciPy. It attaches when
its library is imported, before omnum or after, and imports no library itself.
"""

import importlib
import os
import sys
import warnings

from _omnum_run.import_hooks import when_imported
from omnum._adapters import _array_api_compat, _compiled, _protocols

# By the module whose import attaches it: a module of ours, and its function.
_ADAPTERS = {
    "numpy.ma": "_masked.attach",
    "numpy": "_polynomials.attach_poly1d",
    "numpy.polynomial": "_polynomials.attach",
    "pandas": "_pandas.attach",
    "numba": "_numba.attach",
    "pickle": "_pickling.attach",
    "joblib": "_pickling.attach_joblib",
    "duckdb": "_duckdb.attach",
    "networkx": "_modules.attach_networkx",
    "sympy": "_modules.attach_sympy",
    "sklearn.utils._unique": "_sklearn.attach",
    "torch.utils.data": "_torch.attach",
    "dask.array": "_dask.attach",
    "distributed": "_dask.attach_distributed",
    "threadpoolctl": "_threadpoolctl.attach",
    **{
        f"scipy.{name}": f"._scipy.{name}.attach"
        for name in ("fft", "ndimage", "signal", "sparse", "special", "stats")
    },
    "scipy.spatial.distance": "._scipy.distances.attach",
    "scipy._lib._array_api_override": "_array_api_compat.attach_scipy",
    **dict.fromkeys(_array_api_compat.COPIES, "_array_api_compat.attach"),
}

# What has become of each, for `omnum info`.
status: dict[str, str] = {}


def _attach(library: str, adapter: str) -> None:
    module, _, function = adapter.rpartition(".")
    try:
        getattr(importlib.import_module(f".{module}", __name__), function)()
    except Exception as error:
        status[library] = f"failed: {error!r}"
        warnings.warn(
            f"omnum could not adapt this version of {library} ({error!r}): pass it omnum.to_numpy(x)",
            stacklevel=2,
        )
    else:
        status[library] = "attached"


def _watch(library: str, module: str) -> None:
    status[library] = "attaches when it is imported"
    when_imported(library, lambda: _attach(library, module))


def install() -> None:
    setting = os.environ.get("OMNUM_ADAPTERS") or "1"
    if setting not in ("0", "1"):
        raise ValueError(f"OMNUM_ADAPTERS must be 0 or 1, not {setting!r}")
    status["compiled code"] = _compiled.install(setting == "1")
    if setting == "0":
        status.update(dict.fromkeys([*status, *_ADAPTERS], "off (OMNUM_ADAPTERS=0)"))
        return
    _protocols.install()
    for library, module in _ADAPTERS.items():
        _watch(library, module)
    if "scipy" in sys.modules:
        importlib.import_module("omnum._scipy.rows").rebind_earlier_imports()
