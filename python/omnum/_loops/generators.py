"""Tells the core of the random generators that the program has imported, and where they keep their state.

No such layout is public, so each is found by experiment. Where that fails, draws are not compiled.
"""

import ctypes
import os
import struct
import sys
from typing import Any

from omnum import _native

_LEGACY, _GENERATOR, _PYTHON = range(3)
_described: set[str] | None = None


def _is_pythons_known(kind: type) -> bool:
    sample = kind(0)
    sample.random()
    *key, position = sample.getstate()[1]
    whole = ctypes.string_at(id(sample), kind.__basicsize__)
    return whole.find(struct.pack("i624I", position, *key)) == object.__basicsize__


def describe() -> None:
    global _described
    modules: set[str] = {name for name in ("random", "numpy.random", "omnum.random") if name in sys.modules}
    if modules == _described:
        return
    _described = modules
    # The program may have a module of that name itself.
    pythons: Any = getattr(sys.modules.get("random"), "Random", None)
    is_pythons = pythons and pythons.__base__ is getattr(sys.modules.get("_random"), "Random", None)
    apis: dict[type, int] = {pythons: _PYTHON} if is_pythons and _is_pythons_known(pythons) else {}
    kinds, spare = [], -1
    if numpys := sys.modules.get("numpy.random"):
        from omnum._legacy_state import spare_offset

        kinds = [numpys.MT19937, numpys.PCG64, numpys.PCG64DXSM, numpys.Philox, numpys.SFC64]
        spare = spare_offset()
        for module in map(sys.modules.__getitem__, modules - {"random"}):
            apis[module.Generator] = _GENERATOR
            apis |= {module.RandomState: _LEGACY} if spare > 0 else {}
        _native.borrow_samplers(os.fsencode(numpys._generator.__file__))
    _native.describe_generators(apis, tuple(kinds), spare)
