"""Shows the devices, instruction set, threads and libraries in use."""

import argparse
import contextlib
import importlib.metadata
import json
import os
import platform
import warnings
from typing import Any

import numpy

from _omnum_run import system
from omnum import _adapters, _fallback, _native


def version() -> str:
    try:
        return importlib.metadata.version("omnum")
    except importlib.metadata.PackageNotFoundError:
        return "(not installed)"


def _blas() -> str:
    if not _native.uses_numpy_blas:
        return "none: omnum's own blocked loop"
    blas = numpy.show_config("dicts").get("Build Dependencies", {}).get("blas", {})
    return f"NumPy's ({blas.get('name', 'unknown')} {blas.get('version', '')})"


def _libraries(name: str, facts: dict[str, Any]) -> dict[str, str]:
    is_native = name.startswith(("cuda", "hip")) and not facts["problem"]
    if not is_native:
        return {}
    return {"products": _native.product_library(name), "transforms": _native.transform_library(name)}


def describe(thorough: bool = False) -> dict[str, Any]:
    """To be thorough, it opens each device and its libraries."""
    if thorough:
        _open_all()
    engine = _native.engine()
    return {
        "omnum": version(),
        "python": platform.python_version(),
        "numpy": numpy.__version__,
        "processor": system.processor_name(),
        "instruction_set": engine["instruction_set"],
        "instruction_sets": engine["instruction_sets"],
        "threads": engine["threads"],
        "math_library": engine["math_library"],
        "jit_problem": _native.jit_problem(),
        "blas": _blas(),
        "fft": _native.transform_library("cpu") or "NumPy's loops",
        "min_size": _native.min_size(),
        "fallback": _fallback.POLICY,
        "device": os.environ.get("OMNUM_DEVICE") or "auto",
        "devices": {name: facts | _libraries(name, facts) for name, facts in _native.devices(True).items()}
        if thorough
        else _native.devices(True),
        "missing": _native.missing_back_ends(),
        "adapters": dict(_adapters.status),
    }


def _remedies(device: dict[str, Any]) -> list[str]:
    """For the work that a GPU would else not get under "auto"."""
    remedies = []
    if not device["float64"] and "rusticl" in device["description"]:
        remedies.append("set RUSTICL_FEATURES=fp64 for float64")
    if device["is_gpu"] and not (device["subnormals"] and device["exact_division"]):
        remedies.append(
            "auto gives it such float32 work only under fast_math: set OMNUM_DEVICE=gpu to use it anyway"
        )
    return remedies


def _device_line(name: str, device: dict[str, Any]) -> str:
    if device["problem"]:
        return f"{device['description']}: left out: {device['problem']}"
    if name == "cpu":
        return str(device["description"])
    notes = [
        device["same_as"] and f"the same card as {device['same_as']}, so used only by name",
        "uses host memory" if device["uses_host_memory"] else f"{device['memory'] / 2**30:.1f} GiB usable",
        "" if device["is_gpu"] else "no GPU, so used only when asked for",
        "" if device["float64"] else "no float64: that work runs on the CPU",
        "" if device["exact_division"] else "float32 division and sqrt are not correctly rounded",
        "" if device["subnormals"] else "float32 subnormals are flushed to zero",
        f"products by {device['products']}" if device.get("products") else "",
        f"transforms by {device['transforms']}" if device.get("transforms") else "",
        *_remedies(device),
    ]
    return "; ".join(filter(None, [device["description"], *notes]))


def _open_all() -> None:
    """So that each has had its check. The report says what came of it."""
    for name in _native.devices(True):
        with warnings.catch_warnings(), contextlib.suppress(RuntimeError):
            warnings.simplefilter("ignore")
            _native.device_handle(name)


def report(facts: dict[str, Any]) -> str:
    math_library = facts["math_library"]
    if math_library == "libm":
        math_library += " (SLEEF was not found when omnum was built: exp, log and sin are not vectorised)"
    sections = {
        f"omnum {facts['omnum']} on Python {facts['python']} and NumPy {facts['numpy']}": {
            "processor": facts["processor"],
            "instruction set": f"{facts['instruction_set']} (of {', '.join(facts['instruction_sets'])})",
            "threads": facts["threads"],
            "math library": math_library,
            "hot kernels": f"are interpreted, as {why}" if (why := facts["jit_problem"]) else "are compiled",
            "BLAS": facts["blas"],
            "FFT": facts["fft"],
            "deferred from": f"{facts['min_size']} elements",
            "fallback": facts["fallback"],
        },
        f"Devices (in use: {facts['device']})": {
            name: _device_line(name, device) for name, device in facts["devices"].items()
        }
        | facts["missing"],
        "Adapters": facts["adapters"],
    }
    width = 2 + max(len(name) for rows in sections.values() for name in rows)
    return "\n\n".join(
        "\n".join([title, *(f"  {name:{width}}{value}" for name, value in rows.items())])
        for title, rows in sections.items()
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the same as JSON")


def run(arguments: argparse.Namespace) -> int:
    facts = describe(thorough=True)
    print(json.dumps(facts, indent=2) if arguments.json else report(facts))
    _native.device_handle(facts["device"])  # Raises if OMNUM_DEVICE names none of them.
    return 0
