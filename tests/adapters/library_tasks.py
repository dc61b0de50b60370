"""Runs one library's part of tasks.txt. It has a process to itself, so that a crash is only a failure."""

import ast
import contextlib
import faulthandler
import importlib
import re
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

import numpy

import omnum

SECTIONS = dict(
    re.findall(r"^\[(\w+)\]\n((?:.+\n)+)", (Path(__file__).parent / "tasks.txt").read_text(), re.M)
)
ALIASES = {"sla": "sparse.linalg", "csgraph": "sparse.csgraph"}


class Names(dict):
    """The task's own names, and then the library's."""

    def __missing__(self, name):
        library = importlib.import_module(self["library"])
        with contextlib.suppress(ModuleNotFoundError):
            return (
                importlib.import_module(f"{library.__name__}.{ALIASES.get(name, name)}")
                if name in ALIASES or not hasattr(library, name)
                else getattr(library, name)
            )
        raise KeyError(name)


def inputs(np, library, stack):
    rng = np.random.default_rng(0)
    # Each is the result of an operation, so that it is pending where work is deferred.
    x, y, m, image, points = (rng.random(shape) + 0 for shape in (60, 60, (12, 12), (24, 24), (60, 3)))
    k, labels, s = np.arange(60) * 7 % 4, (x > 0.5) * 1, m @ m.T + np.eye(12)
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
    names = Names(
        np=np,
        x=x,
        y=y,
        m=m,
        image=image,
        points=points,
        k=k,
        labels=labels,
        s=s,
        folder=folder,
        library=library,
    )
    if library == "h5py":
        names["f"] = stack.enter_context(names["File"](folder / "a.h5", "w"))
    if library == "matplotlib":
        figure = names["figure"].Figure((2, 2))
        canvas = importlib.import_module("matplotlib.backends.backend_agg").FigureCanvasAgg(figure)
        names.update(ax=figure.add_subplot(), drawn=lambda: canvas.print_to_buffer()[0])
    return names


def outcome(np, library, task):
    *statements, last = ast.parse(task).body
    with contextlib.ExitStack() as stack:
        names = inputs(np, library, stack)
        exec(compile(ast.Module(statements, []), "<task>", "exec"), names)
        return eval(compile(ast.Expression(last.value), "<task>", "eval"), names)


def assert_alike(got, want):
    if isinstance(want, list | tuple | dict):
        pairs = (got.values(), want.values()) if isinstance(want, dict) else (got, want)
        for each in zip(*pairs, strict=True):
            assert_alike(*each)
    elif hasattr(want, "dtype") or isinstance(want, float):
        numpy.testing.assert_allclose(
            numpy.asarray(got), numpy.asarray(want), rtol=1e-7, atol=1e-9, strict=True
        )
    else:
        assert got == want, f"{got!r:.200} != {want!r:.200}"


def main(library):
    faulthandler.enable()
    warnings.simplefilter("ignore")
    failures = 0
    for task in SECTIONS[library].splitlines():
        try:
            want = outcome(numpy, library, task)
            for least in (omnum._native.min_size() or 2000, 0):
                omnum._native.set_min_size(least, -1)
                assert_alike(outcome(omnum, library, task), want)
        except Exception as error:
            failures += 1
            print(task, "".join(traceback.format_exception(error, limit=-2))[-700:], sep="\n")
    return failures


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
