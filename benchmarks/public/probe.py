"""The clock within a timed program, which imports this file as `_probe`.

It is put in a folder called site-packages under a private name, so that it keeps NumPy. It also turns plots
and progress bars off, and gives the program CuPy for NumPy if that is asked for.
"""

import builtins
import collections
import importlib
import importlib.machinery
import itertools
import json
import os
import sys
import time
from collections.abc import Iterable, Iterator
from typing import Any, NoReturn, TypeVar

import numpy

T = TypeVar("T")

_ORDERS = json.loads(os.environ["PROBE_ORDERS"])
REPOS: str = _ORDERS["repos"]
# If it is not 0, the main loop repeats, and is timed in windows of so many seconds. The first only warms up.
_WINDOW: float = _ORDERS["window"]
# A window with a compilation in it is taken again, up to so many times.
_MOST_WINDOWS = 8
_COUNTERS = ("compiles", "plans", "bytes_to_device", "bytes_to_host", "fallbacks")

_cupy: Any = importlib.import_module("cupy") if _ORDERS["cupy"] else None
_steps = _windows = 0


def _wait() -> None:
    if _cupy:
        _cupy.cuda.Device().synchronize()
    elif omnum := sys.modules.get("omnum"):
        omnum.synchronize()


def _reading() -> collections.Counter[str]:
    counts: dict[str, Any] = {"steps": _steps}
    if omnum := sys.modules.get("omnum"):
        stats = omnum.stats()
        counts |= {name: stats[name] for name in _COUNTERS} | {"cpu_kernels": stats["kernels"]["cpu"]}
        counts["gpu_kernels"] = stats["kernels"].total() - stats["kernels"]["cpu"]
    return collections.Counter(counts | {"seconds": time.perf_counter()})


_start = _reading()


def begin() -> None:
    """Starts the clock."""
    global _start
    _wait()
    _start = _reading()


def _report(span: collections.Counter[str]) -> None:
    with open("/proc/self/status") as status:
        peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024
    with open("facts.json", "w") as file:
        json.dump({"span": span, "peak_mb": peak}, file)


def _is_window_over() -> bool:
    if _ORDERS["window_steps"]:
        return bool(_steps - _start["steps"] >= _ORDERS["window_steps"])
    length: float = _WINDOW if _windows else _ORDERS["first_window"]
    return time.perf_counter() - _start["seconds"] >= length and _steps > _start["steps"]


def _end_window() -> None:
    global _windows
    _wait()
    span, _windows = _reading() - _start, _windows + 1
    if _windows > 1 and (not span["compiles"] or _ORDERS["window_steps"] or _windows == _MOST_WINDOWS):
        _report(span)
        os._exit(0)
    begin()


def step(goes_on: object = True) -> bool:
    """Comes before each step of the main loop, with the loop's own condition."""
    global _steps
    if not _WINDOW and not goes_on:
        return False
    if _steps == (0 if _WINDOW else 1):
        begin()
    elif _WINDOW and _is_window_over():
        _end_window()
    _steps += 1
    return True


def steps(items: Iterable[T]) -> Iterator[T]:
    repeats = _WINDOW and type(items) is range
    for item in itertools.cycle(items) if repeats else items:
        step()
        yield item


def _on_host(value: Any) -> Any:
    if _cupy and isinstance(value, list | tuple):
        return numpy.asarray([_on_host(each) for each in value])
    return _cupy.asnumpy(value) if _cupy else numpy.asarray(value)


def read(values: Iterable[Any]) -> Iterable[Any]:
    """Ends a step whose results no later step uses. In a repeating loop they stay on their device."""
    if _WINDOW:
        _wait()
    else:
        for value in values:
            _on_host(value)
    return values


def finish(*values: Any) -> NoReturn:
    """Stops the clock once the results are ndarrays."""
    results = [_on_host(value) for value in values]
    _report(_reading() - _start)
    start = time.time()
    numpy.savez("results.npz", *results)
    with open("saving.json", "w") as file:
        json.dump(time.time() - start, file)
    sys.exit(0)


def as_input(host: Any) -> Any:
    """Data as a loader gives it. CuPy takes no ndarray for an operand."""
    return _cupy.asarray(host) if _cupy else host


def random_weights(shapes: dict[str, tuple[int, ...]]) -> Iterator[tuple[str, Any]]:
    draw = numpy.random.default_rng(0).random
    for name, shape in shapes.items():
        is_gain = len(shape) == 1 and not name.endswith("bias")
        yield name, (draw(shape, numpy.float32) - 0.5) * 0.1 + is_gain


def images(count: int) -> tuple[Any, Any]:
    labels = numpy.random.randint(0, 10, count).astype("u1")
    pixels = numpy.random.rand(10, 1, 28, 28)[labels] * numpy.random.rand(count, 1, 28, 28)
    return numpy.where(pixels > 0.4, pixels, 0).astype("f4"), labels


class _Off:
    """Any part of a plotting library or a progress bar. One that goes over a range is the main loop."""

    def __init__(self, name: str = "") -> None:
        self._name = name

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return 1 if name in ("MOVETO", "LINETO", "CLOSEPOLY") else _Off(name)

    def __getitem__(self, _: object) -> "_Off":
        return self

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        if self._name == "FuncAnimation":
            for frame in steps(range(options["frames"])):
                arguments[1](frame)
        return steps(arguments[0]) if arguments and isinstance(arguments[0], range) else _Off()


class _OffFinder:
    _PACKAGES = ("matplotlib", "mpl_toolkits", "tqdm", "progressbar", "terminaltables")

    def find_spec(self: Any, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        is_off = name.partition(".")[0] in self._PACKAGES
        return importlib.machinery.ModuleSpec(name, self, is_package=True) if is_off else None

    def create_module(self, spec: object) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        module.__getattr__ = _Off().__getattr__


def _give_cupy_for_numpy() -> None:
    """To the program's own modules."""
    from _omnum_run.folders import is_users_namespace

    original = builtins.__import__

    def importing(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        # NumPy's compiled code imports its private modules from whatever frame is running.
        is_public = level == 0 and name.partition(".")[0] == "numpy" and "._" not in name
        if is_public and is_users_namespace(globals or {}):
            name = "cupy" + name.removeprefix("numpy")
        return original(name, globals, locals, fromlist, level)

    builtins.__import__ = importing
    _cupy.random.seed(0)


numpy.random.seed(0)
sys.meta_path.insert(0, _OffFinder())
if _cupy:
    _give_cupy_for_numpy()
