"""NumPy functions that are a few native ones in a row, which the scheduler then fuses."""

from omnum._composed import (
    basics,
    complex_functions,
    contractions,
    grids,
    indexing,
    masks,
    measures,
    missing_values,
    order_statistics,
    partial_reductions,
    rebound,
    shapes,
    signals,
    sorted_data,
    ufunc_methods,
    vector_products,
)
from omnum._composed.registry import COMPOSED

__all__ = [
    "COMPOSED",
    "basics",
    "complex_functions",
    "contractions",
    "grids",
    "indexing",
    "masks",
    "measures",
    "missing_values",
    "order_statistics",
    "partial_reductions",
    "rebound",
    "shapes",
    "signals",
    "sorted_data",
    "ufunc_methods",
    "vector_products",
]
