"""`load`, whose archives give omnum arrays. As ndarrays, a model's weights would be uploaded at each use."""

import functools
from typing import Any

import numpy

from omnum._composed.registry import (
    COMPOSED,
    Composed,
    np,
)

_numpys_load = numpy.load
_OPENED_BY_US = "_gives_omnum_arrays"


def _adopted(value: Any) -> Any:
    return np.asarray(value) if type(value) is numpy.ndarray else value


@functools.cache
def _adapt_archives() -> None:
    """A subclass would fail a test of the exact type."""
    archive = numpy.lib.npyio.NpzFile
    read = archive.__getitem__

    @functools.wraps(read)
    def __getitem__(self: Any, key: str) -> Any:
        return _adopted(read(self, key)) if _OPENED_BY_US in vars(self) else read(self, key)

    archive.__getitem__ = __getitem__  # type: ignore[method-assign]


def _load(*arguments: Any, **options: Any) -> Any:
    loaded = _numpys_load(*arguments, **options)
    if type(loaded) is numpy.lib.npyio.NpzFile:
        _adapt_archives()
        vars(loaded)[_OPENED_BY_US] = True
    return _adopted(loaded)


COMPOSED["numpy.load"] = Composed(_load)
