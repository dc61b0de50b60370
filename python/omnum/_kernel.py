"""Users' own kernels."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy

from omnum import _native
from omnum._array import adopted
from omnum._streams import Stream, core_of


def _argument(value: Any) -> Any:
    """A tensor's array, and an ndarray's own memory."""
    if hasattr(type(value), "__omnum_array__"):
        return value.__omnum_array__
    return adopted(value.view) if type(value) is numpy.ndarray else value


def _extents(extents: int | Sequence[int]) -> list[int]:
    found = numpy.atleast_1d(numpy.asarray(extents))
    if found.ndim != 1 or found.dtype.kind != "i":
        raise TypeError(f"a grid or a group is one to three whole numbers, not {extents!r}")
    return list(found.tolist())


class Kernel:
    """A kernel that is written by hand. docs/kernels.md has the dialect.

    `name` picks one of the source's kernels. `language` is "portable", which runs on every back end, or
    "opencl", "cuda" or "hip". `defines` are macros. It is compiled at its first call on each device.
    """

    def __init__(
        self,
        source: str,
        name: str | None = None,
        *,
        language: str = "portable",
        defines: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(source, str):
            raise TypeError(f"a kernel's source is a string, not {type(source).__name__}")
        lines = []
        for macro, value in (defines or {}).items():
            if not macro.isidentifier() or "\n" in str(value):
                raise ValueError(f"{macro!r} can't be defined as {value!r}")
            lines.append(f"#define {macro} {int(value) if isinstance(value, bool) else value}\n")
        self._core = _native.Kernel(source, name or "", language, "".join(lines))

    @property
    def name(self) -> str:
        return self._core.name

    def __call__(
        self,
        *arguments: Any,
        grid: int | Sequence[int],
        group: int | Sequence[int] | None = None,
        stream: Stream | None = None,
    ) -> None:
        """Enqueues it, after the pending work that touches its arrays. It writes those that are not const.

        `grid` counts work-items. With a `group` it is rounded up to whole groups, and without it is exact.
        """
        groups = [] if group is None else _extents(group)
        _native.launch_kernel(
            self._core, tuple(map(_argument, arguments)), _extents(grid), groups, core_of(stream)
        )

    def __repr__(self) -> str:
        return f"<Kernel {self.name}>"
