"""What `help`, a type checker and an editor know of omnum."""

import pydoc
import re
import sys
from pathlib import Path

import jedi
import numpy
import pytest

import omnum
from support.engine import ROOT, run_python

PACKAGE = Path(ROOT, "python/omnum")
PROGRAM = """
import omnum as np
import omnum.fft, omnum.testing, omnum.typing as npt
from omnum.lib.stride_tricks import sliding_window_view
from omnum.linalg import solve
from omnum.random import default_rng

def smooth(a: npt.NDArray[np.float64]) -> None: ...

x = np.ones(3)
smooth(x)
print((2 * x).to_device("cuda:0").device == "cuda:0", np.gpu_exp(x), omnum.fft.rfft(x), np.__version__)
x = np.sin(x)
np.linspce(0, 1)
np.random.defualt_rng()
omnum.fft.ftt(x)
np.ones(3).shpe
"""


@pytest.mark.parametrize("name", ["median", "add", "linalg.solve", "random.normal", "Array.sum"])
def test_help_has_numpys_text(name):
    text = (
        eval(f"numpy.{name}".replace("Array", "ndarray"), {"numpy": numpy})
        .__doc__.strip()
        .splitlines()[-1]
        .strip()
    )
    assert text in pydoc.render_doc(eval(f"omnum.{name}", {"omnum": omnum}))


def test_mypy_finds_the_misspellings_and_nothing_else(tmp_path):
    (tmp_path / "user.py").write_text(PROGRAM)
    options = ["--strict", "--config-file=", f"--cache-dir={tmp_path}", "--follow-imports=silent"]
    said = run_python(
        "-m", "mypy", *options, str(tmp_path / "user.py"), check=False, MYPYPATH=str(PACKAGE.parent)
    ).stdout
    assert re.findall(r"error: (?:.*attribute \"(\w+))?", said) == [
        "linspce",
        "defualt_rng",
        "ftt",
        "shpe",
    ], said


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("import omnum.fft; omnum.fft.rf", "rfft"),
        ("import omnum; omnum.ones(3).to_d", "to_device"),
        ("from omnum.linalg import so", "solve"),
        ("import omnum; omnum.random.randi", "randint"),
        ("import omnum; omnum.medi", "median"),
    ],
)
def test_jedi_completes(text, name, monkeypatch):
    # As in an editor, with neither our finders nor that of an editable installation.
    monkeypatch.setattr(sys, "meta_path", [each for each in sys.meta_path if isinstance(each, type)])
    project = jedi.Project(ROOT, sys_path=[str(PACKAGE.parent), *sys.path])
    script = jedi.Script(text, project=project, environment=jedi.InterpreterEnvironment())
    assert name in [each.name for each in script.complete()]


def test_the_hints_name_each_function_that_has_a_form_for_the_gpu():
    """Run tools/write_hints.py if this fails. Names that only one version of NumPy has are let be."""
    words = set(re.findall(r"\w+", (PACKAGE / "_names.pyi").read_text()))
    names = [name for name in numpy.__all__ if name in words]
    assert len(names) > 400
    assert [name for name in names if hasattr(omnum, f"gpu_{name}") != (f"gpu_{name}" in words)] == []


def test_the_files_for_editors_are_never_the_modules():
    for path in PACKAGE.rglob("*.py"):
        if path.read_text().startswith("# For editors"):
            name = ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__")
            assert not hasattr(__import__(f"omnum.{name}", fromlist=["_"]), "__file__")
