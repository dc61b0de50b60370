"""Replacing a function of a library that imports its helpers by name."""

import sys
from typing import Any


def replace_everywhere(package: str, function: Any, replacement: Any) -> None:
    """Each module of the package has its own reference."""
    own = function.__name__
    for name, module in list(sys.modules.items()):
        if f"{name}.".startswith(f"{package}.") and getattr(module, "__dict__", {}).get(own) is function:
            setattr(module, own, replacement)
