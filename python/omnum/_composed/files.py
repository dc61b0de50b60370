"""`load`, whose archives give omnum arrays. As ndarrays, a model's weights would be uploaded at each use."""

import functools
from typing import Any

import numpy

from omnum._composed.registry import COMPOSED, np

_numpys_load = numpy.load


def _adopted(value: Any) -> Any:
    return np.asarray(value) if type(value) is numpy.ndarray else value


@functools.cache
def _archive_class() -> type:
    class NpzFile(numpy.lib.npyio.NpzFile):
        def __getitem__(self, key: str) -> Any:
            return _adopted(super().__getitem__(key))

    return NpzFile


def _load(*arguments: Any, **options: Any) -> Any:
    loaded = _numpys_load(*arguments, **options)
    if type(loaded) is numpy.lib.npyio.NpzFile:
        loaded.__class__ = _archive_class()
    return _adopted(loaded)


COMPOSED["load"] = _load
