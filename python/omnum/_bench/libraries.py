"""The array libraries that `omnum bench` can time, behind one interface."""

import contextlib
import functools
import importlib
import math
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy

import omnum
from omnum._bench import rewrites
from omnum._bench.timing import difference, time_in_place

# About so many elements of a larger result are compared.
_SAMPLED = 1 << 19


class Sample(NamedTuple):
    """Evenly spaced elements of a result, which are few enough to pass between processes."""

    shape: tuple[int, ...]
    values: Any


def difference_of(results: Sequence[Sample], references: Sequence[Sample]) -> float:
    if [each.shape for each in results] != [each.shape for each in references]:
        return math.inf
    return difference([each.values for each in results], [each.values for each in references])


@dataclass(frozen=True)
class Library:
    np: Any
    wait: Callable[[Any], Any]
    fetch: Callable[[Any], Any] = numpy.asarray
    compiled: Callable[[Any], Any] = lambda run: run

    def time(self, run: Callable[..., Any], hosts: list[Any], runs: int) -> tuple[float, tuple[Any, ...]]:
        def inputs() -> list[Any]:
            return [self.np.array(host) for host in hosts]

        return time_in_place(self.compiled(functools.partial(run, self.np)), inputs, self.wait, runs)

    def sample(self, result: Any) -> Sample:
        spacing = math.prod(result.shape) // _SAMPLED | 1
        return Sample(tuple(result.shape), numpy.array(self.fetch(result.reshape(-1)[::spacing].copy())))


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


PEERS: dict[str, Callable[[Any, bool], Library | None]] = {
    "cupy": _cupy,
    "torch": _torch,
    "jax": _jax,
    "numexpr": functools.partial(_rewritten, rewrites.for_numexpr),
    "numba": functools.partial(_rewritten, rewrites.for_numba),
}


@functools.cache
def _load(name: str, on_gpu: bool) -> Library | None:
    # Else JAX takes most of the card.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    try:
        return PEERS[name](importlib.import_module(name), on_gpu)
    except (ImportError, RuntimeError):
        return None


def serves(name: str, on_gpu: bool) -> bool:
    """False if that peer is not installed, or is not for such a device."""
    return _load(name, on_gpu) is not None


@contextlib.contextmanager
def using(name: str, device: str, on_gpu: bool) -> Iterator[Library]:
    """The name is "omnum", "numpy", or that of a peer which serves the device."""
    with omnum.use(device if name == "omnum" else "cpu"):
        library = {"omnum": OMNUM, "numpy": NUMPY}.get(name) or _load(name, on_gpu)
        assert library is not None
        yield library
