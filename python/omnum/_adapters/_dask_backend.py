"""What `dask.config.set({"array.backend": "omnum"})` and `to_backend("omnum")` find, by an entry point."""

from typing import Any

import numpy
from dask.array.backends import ArrayBackendEntrypoint, array_creation_dispatch
from dask.utils import Dispatch

import omnum

_to_omnum = Dispatch("to_omnum")
_to_omnum.register(numpy.ndarray, lambda chunk, **_: omnum.array(chunk))


def _like_ours(name: str) -> Any:
    def create(*arguments: Any, meta: Any = None, like: Any = None, **options: Any) -> Any:
        key = "like" if name == "arange" else "meta"
        make = getattr(array_creation_dispatch.dispatch("numpy"), name)
        return make(*arguments, **{key: omnum.empty(0)}, **options)

    return staticmethod(create)


class PCG64(numpy.random.PCG64):
    """Dask draws with the library that a bit generator's class comes from."""


class Backend(ArrayBackendEntrypoint):  # type: ignore[misc]
    ones, zeros, empty, full, arange = map(_like_ours, ("ones", "zeros", "empty", "full", "arange"))

    @classmethod
    def to_backend_dispatch(cls) -> Any:
        return _to_omnum

    @classmethod
    def to_backend(cls, data: Any, **options: Any) -> Any:
        return data if type(data._meta) is omnum.Array else data.map_blocks(_to_omnum, **options)

    @property
    def RandomState(self) -> Any:
        return omnum.random.RandomState

    @property
    def default_bit_generator(self) -> Any:
        return PCG64
