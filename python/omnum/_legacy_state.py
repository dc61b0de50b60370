"""The state of a `RandomState` on MT19937, where it lies in memory.

NumPy's `get_state` and `set_state` go through the key an item at a time, which takes longer than a card
takes to draw a million numbers.
"""

import ctypes
import functools
import struct
from typing import Any

import numpy

MT19937_WORDS = 624
_RandomState = numpy.random.RandomState


class _Twister(ctypes.Structure):
    _fields_ = (("key", ctypes.c_uint32 * MT19937_WORDS), ("pos", ctypes.c_int))


class _Spare(ctypes.Structure):
    """The second of a pair of normal numbers."""

    _fields_ = (("has_gauss", ctypes.c_int), ("gauss", ctypes.c_double))


def _sample() -> Any:
    sample = _RandomState(0)
    sample.standard_normal()
    return sample


@functools.cache
def spare_offset() -> int:
    """Where a `RandomState` keeps its spare normal number. Negative if that is not known."""
    sample = _sample()
    whole = ctypes.string_at(id(sample), _RandomState.__basicsize__)
    return whole.find(struct.pack("d", sample.get_state()[4])) - _Spare.gauss.offset


def _parts_of(generator: Any) -> tuple[_Twister, _Spare]:
    twister = _Twister.from_address(generator._bit_generator.ctypes.state_address)
    return twister, _Spare.from_address(id(generator) + spare_offset())


@functools.cache
def _is_known() -> bool:
    """The layouts are not public, so they are checked against what a generator says of itself."""
    sample = _sample()
    twister, spare = _parts_of(sample)
    _, key, *rest = sample.get_state()
    return (
        spare_offset() > 0
        and bytes(twister.key) == key.tobytes()
        and [twister.pos, spare.has_gauss, spare.gauss] == rest
    )


def spare_address(generator: Any) -> int:
    """0 if it is not known."""
    return id(generator) + spare_offset() if _is_known() else 0


def get_state(generator: Any) -> Any:
    """As NumPy's gives it with `legacy=False`."""
    if not _is_known():
        return _RandomState.get_state(generator, legacy=False)
    twister, spare = _parts_of(generator)
    return {
        "bit_generator": "MT19937",
        "state": {"key": numpy.frombuffer(twister.key, "uint32").copy(), "pos": twister.pos},
        "has_gauss": spare.has_gauss,
        "gauss": spare.gauss,
    }


def set_state(generator: Any, state: Any) -> None:
    if not _is_known():
        return _RandomState.set_state(generator, state)
    twister, spare = _parts_of(generator)
    numpy.frombuffer(twister.key, "uint32")[:] = state["state"]["key"]
    twister.pos, spare.has_gauss, spare.gauss = state["state"]["pos"], state["has_gauss"], state["gauss"]
    return None
