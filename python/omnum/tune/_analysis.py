"""The figures of a run of the tuner, and the keeping of its result."""

import warnings
from typing import Any

from omnum import _native
from omnum.tune._space import parse
from omnum.tune._tuner import Tuner


def _block_size(tuner: Tuner) -> int:
    """A BLAS is given the whole result as one block."""
    tilings = filter(None, (parse(each.method) for each in tuner.ranking()))
    return tuner.block or next((tiling.block_m for tiling in tilings), max(tuner.shape[:2]))


def _keep(tuner: Tuner) -> dict[str, Any] | None:
    """The fastest of all is kept, even if it has another block than was asked for."""
    if tuner.device == "cpu":
        return None
    fastest, trial = tuner.ranking()[0], tuner.problem.trial
    # One that was stored before may be better than any that has been timed.
    if tuner.stored is not None and tuner.stored not in tuner.candidates:
        return None
    speed = tuner.operations / fastest.seconds / 1e9
    try:
        trial.store(fastest.method, f"{speed:.4g} GFLOP/s at {'x'.join(map(str, tuner.shape))}")
    except RuntimeError as error:
        warnings.warn(f"the result is not kept: {error}", RuntimeWarning, stacklevel=4)
        return None
    return {"file": _native.tuning_file(), "shape_class": trial.shape_class(), "method": fastest.method}


def analyse(tuner: Tuner, save: bool, interrupted: bool) -> dict[str, Any]:
    kept = _keep(tuner) if save else None
    tuning_seconds = tuner.elapsed()
    best = tuner.winner()
    assert best is not None
    m, n, k = tuner.shape

    def gflops(seconds: float) -> float:
        return tuner.operations / seconds / 1e9

    def baseline(name: str, method: str) -> dict[str, float | None]:
        candidate = tuner.candidates.get(method)
        seconds = candidate.seconds if candidate and not candidate.problem else None
        return {
            f"{name}_gflops": seconds and gflops(seconds),
            f"gain_over_{name}": seconds and seconds / best.seconds,
        }

    # Each matrix crosses the memory bus at least once.
    intensity = tuner.operations / ((m * k + k * n + m * n) * tuner.dtype.itemsize)
    peak, bandwidth = 2 * tuner.roofline[0] / 1e9, tuner.roofline[1] / 1e9
    roof = min(peak, intensity * bandwidth)
    # NumPy multiplies integers without a BLAS, and would take longer than all of the tuning.
    on_host = None if interrupted or tuner.dtype.kind in "iu" else gflops(tuner.problem.numpy_seconds())
    library = tuner.candidates.get("library")
    return {
        "optimized_block_size": _block_size(tuner),
        "performance_seconds": best.seconds,
        "result_shape": (m, n),
        "m": m,
        "n": n,
        "k": k,
        "dtype": tuner.dtype.name,
        "device": tuner.device,
        "description": _native.devices(False)[tuner.device]["description"],
        "method": best.method,
        "gflops": gflops(best.seconds),
        "default_method": tuner.default,
        **baseline("default", tuner.default),
        "library": (_native.product_library(tuner.device) or "the host's")
        if library and not library.problem
        else None,
        **baseline("library", "library"),
        "numpy_gflops": on_host,
        "arithmetic_intensity": intensity,
        "peak_gflops": peak,
        "bandwidth_gb_per_s": bandwidth,
        "roofline_gflops": roof,
        "roofline_share": gflops(best.seconds) / roof,
        "bound": "compute" if roof == peak else "memory",
        "candidates": [
            {"method": each.method, "seconds": each.seconds, "gflops": gflops(each.seconds)}
            for each in tuner.ranking()
        ],
        "skipped": {each.method: each.problem for each in tuner.candidates.values() if each.problem},
        "tuning_seconds": tuning_seconds,
        "interrupted": interrupted,
        "kept": kept,
    }
