"""The chart of `omnum gemm --plot`."""

import importlib.util
import os
from pathlib import Path
from typing import Any

import numpy

_FORMATS = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def check_can_draw(file: str) -> None:
    """Before the tuning, so that a mistake costs no time."""
    path = Path(file)
    if path.suffix.lower() not in _FORMATS:
        raise ValueError(f"can't draw {file}: its name must end in one of {', '.join(_FORMATS)}")
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise ValueError(f"can't write {file}")
    if importlib.util.find_spec("matplotlib") is None:
        raise RuntimeError("a chart needs matplotlib: run \"pip install 'omnum[plot]'\"")


def draw(found: dict[str, Any], file: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 4.5), layout="constrained")
    figure.suptitle("{m} x {n} x {k} in {dtype} on {device}".format_map(found))
    roof, ranked = figure.subplots(1, 2)
    peak, bandwidth, intensity = (
        found[key] for key in ("peak_gflops", "bandwidth_gb_per_s", "arithmetic_intensity")
    )
    ridge = peak / bandwidth
    corners = numpy.array([min(ridge, intensity) / 8, ridge, max(ridge, intensity) * 8])
    speeds = sorted((each["gflops"] for each in found["candidates"]), reverse=True)

    label = f"roofline: {peak:.4g} GFLOP/s, {bandwidth:.4g} GB/s"
    roof.loglog(corners, numpy.minimum(corners * bandwidth, peak), color="black", label=label)
    roof.plot([intensity] * len(speeds), speeds, ".", color="silver", label="candidates")
    roof.set(xlabel="arithmetic intensity, FLOP a byte", ylabel="GFLOP/s")
    ranked.bar(range(1, len(speeds) + 1), speeds, width=1, color="silver")
    ranked.axhline(found["roofline_gflops"], color="black")
    ranked.set(xlabel="candidates, the fastest first", ylabel="GFLOP/s")
    ranked.xaxis.get_major_locator().set_params(integer=True)
    marked = {"best": "gflops", "default": "default_gflops", "library": "library_gflops"}
    for (name, key), marker, colour in zip(marked.items(), "*so", ("C3", "C0", "C2"), strict=True):
        if found[key] is not None:
            roof.plot(
                intensity, found[key], marker, color=colour, markersize=9, label=f"{name}: {found[key]:.4g}"
            )
            ranked.axhline(found[key], color=colour, linestyle="--")
    roof.legend()
    figure.savefig(file)
