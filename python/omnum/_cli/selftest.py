"""Checks every device against NumPy, and prints a report to paste into a bug."""

import argparse
import importlib.util
import time
import warnings
from typing import Any

import numpy

import omnum
from omnum import _native
from omnum._cli import info

# Odd, to leave tails, and large enough for the kernels that large arrays get.
SHAPE = (301, 523)
# By what each covers: an expression, and the largest error that it may have, relative to its largest element.
# `x` is float32, `d` float64, `h` float16, `z` complex64, `i` int64 and `u` uint8.
CHECKS: dict[str, tuple[str, float]] = {
    "rounding of each step": ("x * x[::-1] + x", 0),
    "division and square root": ("np.sqrt(abs(x)) / (x + 0.3)", 0),
    "subnormal numbers": ("x * 1e-39 * 1024", 0),
    "float64": ("(d * d[::-1] + d) / 3", 0),
    "float16": ("h * h + h", 0),
    "complex numbers": ("z * z[::-1] / (z + 9j)", 1e-6),
    "exp, log and sin": ("np.exp(x) + np.log(abs(x)) * np.sin(100 * x)", 1e-6),
    "float64 functions": ("np.tanh(d) + np.arctan2(d, 1 - d) + abs(d) ** 1.3", 1e-14),
    "NaN and infinity": (
        "np.where(np.isnan(x * np.inf * (x > 1)), 1, np.maximum(x, np.inf * (x > 2)) > 0)",
        0,
    ),
    "integer division and shifts": ("i * i * i // (i % 7) + (i << u) + (i >> u) % (i & 15)", 0),
    "bytes and booleans": ("(u + u[::-1]) * ((u > 9) & (i < 0))", 0),
    "casts": ("(x * 100).astype('int16') + u.astype('float32')", 0),
    "unaligned views": ("x[1:, 2:] - x[:-1, 1:-1] + x[1:, :1]", 0),
    "transposes": ("x.T + x.T[::-1] * np.arange(len(x), dtype='float32')", 0),
    "rolls": ("np.roll(u, 1, 0) + np.roll(u, -3, 1)", 0),
    "a whole sum": ("(x * x).sum()", 1e-6),
    "sums of columns": ("i.sum(axis=0)", 0),
    "maxima of rows": ("x.max(axis=1)", 0),
    "searches": ("u.argmax(axis=0) + x.argmin()", 0),
    "softmax": ("np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)", 2e-6),
    "matrix products": ("x @ x.T", 1e-5),
    "integer products": ("i.T @ i", 0),
    "matrix by vector": ("x @ x[0]", 1e-5),
    "indexing": ("x.take(i % x.size)[x > 0]", 0),
    "atomic sums": ("np.bincount(u.ravel()) + np.bincount(u.ravel(), i.ravel())", 0),
    "scans": ("i.cumsum()", 0),
    "sorts": ("np.sort(x, None) + u.argsort(None, stable=True)", 0),
    "Fourier transforms": ("np.fft.irfft2(np.fft.ifft(z)[:, :100], (64, 198))", 1e-5),
    "transforms of a prime length": ("np.fft.ifft(z[:36].reshape(6, 6, -1).mT, axis=1)", 1e-5),
    "float64 transforms": ("np.fft.fft2(d[:64, :120])", 1e-14),
    "stacks of matrices": ("np.linalg.inv(d[:300, :16].reshape(-1, 4, 4) + 9 * np.eye(4))", 1e-14),
    "blocked factorisations": ("np.linalg.solve(d[:70, :70] + 20 * np.eye(70), d[:70, :9])", 1e-13),
    "random numbers": ("np.random.default_rng(0).random(x.shape, 'float32')", 0),
}
# These run if SciPy is installed.
SCIPY_CHECKS: dict[str, tuple[str, float]] = {
    "special functions": (
        "special.ndtri(special.expit(d)) + special.gammaln(abs(d)) + special.j1(d * 20)",
        1e-13,
    ),
    "image filters": ("ndimage.median_filter(u, 3) + ndimage.sobel(x, mode='wrap')", 0),
    "interpolation": ("ndimage.rotate(x, 30, order=1)", 0),
    "recursive filters": ("signal.sosfilt([[1, 2, 1, 1, -0.5, 0.25]] * 2, d, 0)", 0),
}
# What `omnum info` says of a device excuses these.
_NEEDS = {"division and square root": "exact_division", "subnormal numbers": "subnormals"}


def _inputs() -> dict[str, Any]:
    rng = numpy.random.default_rng(0)
    d = rng.normal(size=SHAPE)
    x, i = d.astype("float32"), rng.integers(-(2**40), 2**40, d.shape)
    return {
        "x": x,
        "d": d,
        "h": d.astype("float16"),
        "z": x + 1j * x[::-1],
        "i": i,
        "u": (i % 70).astype("uint8"),
    }


def _problem(expression: str, tolerance: float, hosts: dict[str, Any], arrays: dict[str, Any]) -> str:
    want = numpy.asarray(eval(expression, {"np": numpy, **hosts}))
    try:
        got = numpy.asarray(eval(expression, {"np": omnum, **arrays}))
    except Exception as error:
        return f"raised {error!r}"
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"gave {got.dtype} {got.shape} for {want.dtype} {want.shape}"
    wrong = numpy.flatnonzero(~(abs(got - want) <= tolerance * abs(want).max()) if tolerance else got != want)
    if not wrong.size:
        return ""
    at = wrong[0]
    return f"{wrong.size} of {want.size} differ, the first at {at}: {got.flat[at]} for {want.flat[at]}"


def _check(device: str, facts: dict[str, Any]) -> int:
    print(f"\n{device}: {facts['driver'] if device != 'cpu' else facts['description']}", flush=True)
    if facts["problem"]:
        print(f"  FAILED  left out: {facts['problem']}")
        return 1
    hosts, failures, start, checks = _inputs(), 0, time.monotonic(), CHECKS
    with omnum.use("cpu"):
        arrays = {name: omnum.array(host) for name, host in hosts.items()}
    if importlib.util.find_spec("scipy"):
        modules = {
            name: importlib.import_module(f"scipy.{name}") for name in ("ndimage", "signal", "special")
        }
        hosts, arrays, checks = hosts | modules, arrays | modules, checks | SCIPY_CHECKS
    for name, (expression, tolerance) in checks.items():
        before = omnum.stats()["kernels"][device]
        with omnum.use(device), numpy.errstate(all="ignore"), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("default")
            problem = _problem(expression, tolerance, hosts, arrays) or "".join(
                str(each.message) for each in caught
            )
        if problem and not facts.get(_NEEDS.get(name, ""), True):
            print(f"  inexact {name}, as the device says")
        elif problem:
            failures += 1
            print(f"  FAILED  {name}: {expression}: {problem}", flush=True)
        elif device != "cpu" and omnum.stats()["kernels"][device] == before:
            print(f"  on cpu  {name}")
    print(f"  {len(checks)} checks, {failures} failed, in {time.monotonic() - start:.0f} s", flush=True)
    return failures


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("devices", nargs="*", metavar="DEVICE", help="by default, all")


def run(arguments: argparse.Namespace) -> int:
    print(info.report(info.describe(thorough=True)))
    devices = _native.devices(True)
    if unknown := [name for name in arguments.devices if name not in devices]:
        raise ValueError(f"there is no device named {unknown[0]!r}; there are {', '.join(devices)}")
    failures = sum(_check(name, devices[name]) for name in arguments.devices or devices)
    print(f"\n{failures} FAILED. Please report this whole text." if failures else "\nAll passed.")
    return 1 if failures else 0
