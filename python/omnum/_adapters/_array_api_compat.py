"""array-api-compat finds an array's library by its type, and would take ours for NumPy's."""

import functools
import sys
from typing import Any

from omnum._native import Array

COPIES = tuple(
    f"{holder}array_api_compat" for holder in ("", "scipy._lib.", "scipy._external.", "sklearn.externals.")
)
# A typed cache tells the two types apart, by their metaclasses.
_cached = functools.lru_cache(100, typed=True)


def _adapt(helpers: dict[str, Any]) -> None:
    is_subclass = helpers["_issubclass_fast"].__wrapped__
    helpers.update(
        {
            name: _cached(each.__wrapped__)
            for name, each in helpers.items()
            if "cls" in name and hasattr(each, "cache_info")
        }
    )
    helpers["_issubclass_fast"] = _cached(lambda cls, *parent: cls is not Array and is_subclass(cls, *parent))


def attach() -> None:
    """Versions before 1.12 go by `isinstance`, and have always computed with NumPy."""
    for name in COPIES:
        helpers = getattr(sys.modules.get(f"{name}.common._helpers"), "__dict__", {})
        if "_issubclass_fast" in helpers and not helpers["_issubclass_fast"].cache_parameters()["typed"]:
            _adapt(helpers)


def attach_scipy() -> None:
    """It sorts its arguments before it asks its copy."""
    names = vars(sys.modules["scipy._lib._array_api_override"])
    classify, unknown = names["_validate_array_cls"].__wrapped__, names["_ArrayClsInfo"].unknown
    names["_validate_array_cls"] = _cached(
        lambda cls, **options: unknown if cls is Array else classify(cls, **options)
    )
