"""OMNUM_DISABLE: NumPy's names are NumPy's own, and omnum's remain, so that a program needs no edit."""

import os

_value = os.environ.get("OMNUM_DISABLE", "")
if _value not in ("", "0", "1"):
    raise ImportError(f"OMNUM_DISABLE must be 0 or 1, not {_value!r}")
DISABLED = _value == "1"
