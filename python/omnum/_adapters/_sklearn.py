"""scikit-learn keeps an ndarray's unique values in the dtype of a view.

Such a view of ours is NumPy's, so in the array API mode the labels would be of another library than the data.
"""

import sys

from omnum._native import Array


def attach() -> None:
    attributes = vars(sys.modules["sklearn.utils._unique"])
    attach_unique = attributes["_attach_unique"]
    attributes["_attach_unique"] = lambda y: y if type(y) is Array else attach_unique(y)
