"""NumPy functions that are a few native ones in a row, which the scheduler then fuses."""

from omnum._composed import (
    basics,
    contractions,
    indexing,
    measures,
    missing_values,
    shapes,
    sorted_data,
    ufunc_methods,
)
from omnum._composed.registry import COMPOSED

__all__ = [
    "COMPOSED",
    "basics",
    "contractions",
    "indexing",
    "measures",
    "missing_values",
    "shapes",
    "sorted_data",
    "ufunc_methods",
]
