"""The part of `omnum bench` that runs its programs on other libraries too, where they are installed."""

import functools
import importlib
import itertools
import os
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy

import omnum
from omnum import _native
from omnum._cli import rewrites
from omnum._cli.programs import PROGRAMS, Program
from omnum._cli.timing import Rows, difference, parts_of, random_inputs, time_in_place, verdict

# Other libraries contract and reassociate, which can move a few of Mandelbrot's points.
_PEER_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Library:
    np: Any
    wait: Callable[[Any], Any]
    fetch: Callable[[Any], Any] = numpy.asarray
    compiled: Callable[[Any], Any] = lambda run: run

    def time(self, run: Callable[..., Any], hosts: list[Any], runs: int) -> tuple[float, list[Any]]:
        def inputs() -> list[Any]:
            return [self.np.array(host) for host in hosts]

        seconds, results = time_in_place(
            self.compiled(functools.partial(run, self.np)), inputs, self.wait, runs
        )
        return seconds, [numpy.asarray(self.fetch(result)) for result in results]


NUMPY = Library(numpy, lambda _: None)
OMNUM = Library(omnum, lambda _: omnum.synchronize())


def _cupy(cupy: Any, on_gpu: bool) -> Library | None:
    return Library(cupy, lambda _: cupy.cuda.Device().synchronize(), cupy.asnumpy) if on_gpu else None


def _torch(torch: Any, on_gpu: bool) -> Library | None:
    if on_gpu and not torch.cuda.is_available():
        return None
    torch.set_default_device("cuda" if on_gpu else "cpu")
    # The NumPy interface that torch.compile uses.
    np = importlib.import_module("torch._numpy")
    return Library(np, lambda _: on_gpu and torch.cuda.synchronize(), lambda x: x.tensor.cpu().numpy())


def _jax(jax: Any, on_gpu: bool) -> Library | None:
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_default_device", jax.devices("gpu" if on_gpu else "cpu")[0])
    return Library(importlib.import_module("jax.numpy"), jax.block_until_ready, compiled=jax.jit)


def _rewritten(make: Callable[[Any], rewrites.Rewrites], module: Any, on_gpu: bool) -> Library | None:
    programs = make(module)
    return None if on_gpu else Library(numpy, NUMPY.wait, compiled=lambda run: programs[run.func.__name__])


_LOADERS: dict[str, Callable[[Any, bool], Library | None]] = {
    "cupy": _cupy,
    "torch": _torch,
    "jax": _jax,
    "numexpr": functools.partial(_rewritten, rewrites.for_numexpr),
    "numba": functools.partial(_rewritten, rewrites.for_numba),
}


def load(name: str, on_gpu: bool) -> Library | None:
    """None if that peer is not installed, or does not serve the device."""
    # Else JAX takes most of the card.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    try:
        return _LOADERS[name](importlib.import_module(name), on_gpu)
    except (ImportError, RuntimeError):
        return None


def _installed(on_gpu: bool) -> Iterator[tuple[str, Library]]:
    return ((name, library) for name in _LOADERS if (library := load(name, on_gpu)))


def _row(program: Program, device: str, peers: dict[str, Library], runs: int) -> dict[str, Any]:
    hosts = random_inputs(program.shapes, program.dtype)
    references = parts_of(program.run(numpy, *(host.copy() for host in hosts)))
    with omnum.use(device):
        ours, results = OMNUM.time(program.run, hosts, runs)
    speeds = {}
    for name, peer in peers.items():
        try:
            theirs, answers = peer.time(program.run, hosts, runs)
        except Exception:  # There is no rewrite; or JAX has met an assignment to a slice.
            continue
        if all(
            numpy.isclose(got, want, _PEER_TOLERANCE, _PEER_TOLERANCE).mean() > 1 - _PEER_TOLERANCE
            for got, want in zip(answers, references, strict=True)
        ):
            speeds[name] = theirs / ours
    correct = difference(results, references) <= program.tolerance
    return {"group": program.group, "omnum_ms": 1e3 * ours, "speed": speeds, "correct": correct}


def compare(device: str, runs: int) -> Iterator[tuple[str, dict[str, Any]]]:
    peers = dict(_installed(_native.devices(True)[device]["is_gpu"]))
    for name, program in PROGRAMS.items():
        if program.group in ("fused", "single"):
            yield name, _row(program, device, peers, runs)
        elif "cupy" in peers and program.group != "small":
            # Only CuPy runs these as they are. JAX would spend minutes on their unrolled loops.
            yield name, _row(program, device, {"cupy": peers["cupy"]}, runs)


def table(title: str, rows: Rows) -> str:
    peers = sorted({peer for row in rows.values() for peer in row["speed"]})
    lines = [
        f"Programs on {title}: omnum's speed as a multiple of each peer's, with data on the device",
        f"{'':19}{'omnum ms':>9}" + "".join(f"{peer:>9}" for peer in peers) + "  result",
    ]
    for name, row in rows.items():
        speeds = "".join(
            f"{row['speed'][peer]:8.2f}x" if peer in row["speed"] else f"{'-':>9}" for peer in peers
        )
        lines.append(f"{name:19}{row['omnum_ms']:9.3f}{speeds}{verdict(row)}")
    for group, peer in itertools.product(dict.fromkeys(row["group"] for row in rows.values()), peers):
        speeds_of_group = [
            row["speed"][peer] for row in rows.values() if row["group"] == group and peer in row["speed"]
        ]
        if speeds_of_group:
            mean = statistics.geometric_mean(speeds_of_group)
            lines.append(f"Geometric mean of {len(speeds_of_group)} {group} programs: {mean:.2f}x {peer}")
    return "\n".join(lines if peers else [*lines, "No peer is installed for this device."])
