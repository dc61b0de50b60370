"""PyTorch: its data loader knows an array by the module of its type."""

import functools
import sys
from typing import Any

import numpy

from omnum._adapters._patching import replace_everywhere
from omnum._native import Array


def attach() -> None:
    convert = sys.modules["torch.utils.data"].default_convert

    @functools.wraps(convert)
    def default_convert(data: Any) -> Any:
        return convert(numpy.asarray(data) if type(data) is Array else data)

    replace_everywhere("torch.utils.data", convert, default_convert)
