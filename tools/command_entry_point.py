"""Gives the build the entry point of the `omnum` command, which only Windows has: see cmake/Linux.cmake."""

import os
import sys
from collections.abc import Mapping


def dynamic_metadata(settings: Mapping[str, object], project: Mapping[str, object]) -> dict[str, object]:
    is_for_windows = os.environ.get("_PYTHON_HOST_PLATFORM", sys.platform).startswith("win")
    return {"scripts": {"omnum": "_omnum_run:main"} if is_for_windows else {}}
