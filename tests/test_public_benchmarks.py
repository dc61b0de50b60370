"""The harness of benchmarks/public, on programs of our own."""

import json
import re

import pytest

from benchmarks.public.editing import script_for
from benchmarks.public.programs import Program, to
from benchmarks.public.running import Script, difference, run
from support.engine import ROOT, run_python

SOURCE = """import numpy as np
import matplotlib.pyplot as plt
n = 40  # n = 40 is small
u, t = np.random.rand(n), 0
while t < 3:
    u, t = np.roll(u, 1) + u, t + 1
plt.plot(u)
raise SystemExit("it has gone past its stop")
"""
PROGRAM = Program("own", "us/ours@0", "main.py", [], [to("n = 40", 50_000)], "u", "while t", stop="plt.plot")


@pytest.fixture
def repos(tmp_path):
    (tmp_path / "ours").mkdir()
    (tmp_path / "ours/main.py").write_text(SOURCE)
    return tmp_path


def test_an_edited_program_runs_its_steps_on_each_library(repos):
    script = Script("own", script_for(PROGRAM, "large", repos), repos)
    theirs, ours = (run(script, library, 600) for library in ("numpy", "cpu"))
    assert theirs.results[0].shape == (50_000,)
    assert difference(theirs, ours) == 0
    assert ours.span["steps"] == 2
    assert ours.span["cpu_kernels"] > 0 == theirs.span["cpu_kernels"]
    ours.results[0][7] *= 2
    assert difference(theirs, ours) > 0.01
    assert run(script, "numpy", 600, window=0.01).results == []


def test_another_commit_is_a_clear_error(repos):
    (repos / "ours/main.py").write_text(SOURCE.replace("40", "41"))
    with pytest.raises(ValueError, match="is it at commit 0"):
        script_for(PROGRAM, "large", repos)


def test_a_program_that_fails_or_disagrees_costs_only_its_own_row(tmp_path):
    bodies = {
        "fails": "assert np.__name__ == 'numpy', 'no good'",
        "differs": "x += len(np.__name__) + np.__name__.count('o')",
        "agrees": "x += 1",
    }
    for name, body in bodies.items():
        text = f"import _probe, numpy as np\nx = np.ones(9)\nfor _ in _probe.steps(range(3)): {body}\n"
        (tmp_path / f"{name}.py").write_text(text + "_probe.finish(x)")
    scripts = [str(tmp_path / f"{name}.py") for name in bodies]
    options = ["--on=cpu", f"--json={tmp_path}/rows"]
    done = run_python("-m", "benchmarks.public", ".", *scripts, *options, check=False, PYTHONPATH=str(ROOT))
    assert done.returncode == 1
    for line in (
        r"fails.py +cpu +FAILED: .*no good",
        "differs.py +cpu .*DIFFERS",
        "agrees.py +cpu .*same bits",
    ):
        assert re.search(line, done.stdout), done.stdout + done.stderr
    assert len([json.loads(line) for line in (tmp_path / "rows").read_text().splitlines()]) == 6


def test_a_checkout_that_is_absent_costs_only_its_own_rows(tmp_path):
    script = tmp_path / "ours.py"
    script.write_text(
        "import _probe, numpy as np\nfor _ in _probe.steps(range(3)): pass\n_probe.finish(np.ones(2))"
    )
    names = [str(tmp_path), "cavity", str(script), "--on=cpu"]
    done = run_python("-m", "benchmarks.public", *names, check=False, PYTHONPATH=str(ROOT))
    assert done.returncode == 1
    assert "cavity is not run" in done.stdout
    assert re.search(r"ours.py +cpu .* same bits", done.stdout)
