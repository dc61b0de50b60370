"""Adapters for libraries that check for an ndarray and then pass it to compiled code.

An adapter only converts arguments. It attaches when its library is imported, before omnum or after, and
imports no library itself.
"""

import importlib
import os
import warnings

from omnum._adapters._hooks import when_imported

_ADAPTERS = {"pandas": "_pandas", "numba": "_numba"}

# What has become of each, for `omnum info`.
status: dict[str, str] = {}


def _attach(library: str, module: str) -> None:
    try:
        importlib.import_module(f"{__name__}.{module}").attach()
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
    _watch("numpy.random", "_shuffle")
    for library, module in _ADAPTERS.items():
        if os.environ.get("OMNUM_ADAPTERS") == "0":
            status[library] = "off (OMNUM_ADAPTERS=0)"
        else:
            _watch(library, module)
