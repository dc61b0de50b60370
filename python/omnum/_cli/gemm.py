"""Finds the fastest matrix product for a device and a shape, and has matmul use it."""

import argparse
import contextlib
import json
import sys
import warnings
from typing import Any

from omnum._cli import roofline
from omnum.tune import analyze_and_optimize_gemm

_SHOWN = 5
_BAR = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for name, meaning in (("m", "rows of the result"), ("n", "its columns"), ("k", "terms of each sum")):
        parser.add_argument(f"--{name}", f"-{name}", type=int, default=1024, help=f"{meaning} (1024)")
    parser.add_argument(
        "--device", default="auto", help="cuda, rocm, opencl, cpu or a name (the best GPU, or cpu)"
    )
    parser.add_argument("--block_size", "--block-size", type=int, metavar="N", help="fix the block at N by N")
    parser.add_argument("--dtype", default="float32", help="an integer, float or complex type (float32)")
    parser.add_argument("--budget", type=float, default=30, metavar="SECONDS", help="how long to search (30)")
    parser.add_argument("--no-save", action="store_true", help="do not keep the result")
    parser.add_argument("--json", action="store_true", help="print the analysis as JSON")
    parser.add_argument(
        "--plot", metavar="FILE", help="draw the roofline and the candidates: .png, .svg or .pdf"
    )


class _ProgressBar:
    """In a log, which can't redraw a line, it shows each tenth."""

    def __init__(self) -> None:
        self._tenths = -1

    def __call__(self, spent: float, tried: int, gflops: float) -> None:
        line = (
            f"[{'#' * round(spent * _BAR):-<{_BAR}}] {spent:4.0%}  {tried} tried, best {gflops:.4g} GFLOP/s"
        )
        if sys.stderr.isatty():
            print(f"\r{line}\033[K", end="", file=sys.stderr, flush=True)
        elif int(spent * 10) > self._tenths:
            print(line, file=sys.stderr, flush=True)
        self._tenths = int(spent * 10)

    def close(self) -> None:
        if sys.stderr.isatty() and self._tenths >= 0:
            print("\r\033[K", end="", file=sys.stderr, flush=True)


def _gain(found: dict[str, Any], name: str) -> str:
    if found[f"{name}_gflops"] is None:
        return f"not measured: {found['skipped'].get(found.get(f'{name}_method', name), 'interrupted')}"
    return f"{found[f'gain_over_{name}']:.2f}x its {found[f'{name}_gflops']:.4g} GFLOP/s"


def _keeping(found: dict[str, Any]) -> str:
    kept = found["kept"]
    if kept is None:
        return "nothing: matmul on the CPU is its BLAS" if found["device"] == "cpu" else "nothing"
    which = "it" if kept["method"] == found["method"] else f"{kept['method']}, which is faster still,"
    return f"matmul now uses {which} for shapes near {kept['shape_class']}: {kept['file']}"


def report(found: dict[str, Any]) -> str:
    failed = len(found["skipped"]) - ("library" in found["skipped"])
    rows = {
        "best": found["method"],
        "block size": found["optimized_block_size"],
        "time": f"{found['performance_seconds'] * 1e3:.4g} ms, {found['gflops']:.4g} GFLOP/s",
        "over the default": _gain(found, "default"),
        "over the library": _gain(found, "library") + (f" ({found['library']})" if found["library"] else ""),
        "NumPy on the host": found["numpy_gflops"]
        and f"{found['gflops'] / found['numpy_gflops']:.0%} of its {found['numpy_gflops']:.4g} GFLOP/s",
        "arithmetic intensity": f"{found['arithmetic_intensity']:.4g} FLOP a byte, so {found['bound']} bound",
        "roofline": f"{found['roofline_share']:.0%} of {found['roofline_gflops']:.4g} GFLOP/s "
        f"(measured: {found['peak_gflops']:.4g} GFLOP/s and {found['bandwidth_gb_per_s']:.4g} GB/s)",
        "kept": _keeping(found),
    }
    return "\n".join(
        [
            "{m} x {n} x {k} in {dtype} on {device}, {description}".format_map(found),
            f"{'Interrupted after' if found['interrupted'] else 'Tried'} {len(found['candidates']) + failed} "
            f"candidates in {found['tuning_seconds']:.0f} s; {failed} failed.\n",
            f"  {'GFLOP/s':>9} {'ms':>9}  configuration",
            *(
                f"  {each['gflops']:9.4g} {each['seconds'] * 1e3:9.4g}  {each['method']}"
                for each in found["candidates"][:_SHOWN]
            ),
            "",
            *(f"  {name:22}{value}" for name, value in rows.items() if value),
        ]
    )


def run(arguments: argparse.Namespace) -> int:
    if arguments.plot:
        roofline.check_can_draw(arguments.plot)
    with contextlib.closing(_ProgressBar()) as bar, warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: print(f"omnum: warning: {message}", file=sys.stderr)
        try:
            found = analyze_and_optimize_gemm(
                arguments.m,
                arguments.n,
                arguments.k,
                arguments.device,
                arguments.block_size,
                dtype=arguments.dtype,
                budget=arguments.budget,
                save=not arguments.no_save,
                progress=bar,
            )
        except KeyboardInterrupt as interrupt:
            if "analysis" not in vars(interrupt):
                raise
            found = vars(interrupt)["analysis"]
    print(json.dumps(found, indent=2) if arguments.json else report(found))
    if arguments.plot:
        roofline.draw(found, arguments.plot)
    if found["interrupted"]:
        return 130
    return int(found["kept"] is None and found["device"] != "cpu" and not arguments.no_save)
