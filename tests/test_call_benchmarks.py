"""The harness of benchmarks/calls.py."""

import numpy
import pytest

from benchmarks.calls import read_groups
from support.engine import ROOT, run_python

GROUPS = read_groups((ROOT / "benchmarks/calls.txt").read_text())


def test_it_prints_a_ratio_for_each_size_and_notices_a_difference(tmp_path):
    (table := tmp_path / "calls.txt").write_text(
        "[a 5 9]\n> x = np.ones(n)\nx + 1\n\n[b 5]\n1 + hasattr(np, 'use')\n"
    )

    def run(group):
        return run_python(
            "-m", "benchmarks.calls", "--table", str(table), group, check=False, PYTHONPATH=str(ROOT)
        )

    agreeing, differing = run("a"), run("b")
    assert (agreeing.returncode, agreeing.stdout.count("x |")) == (0, 2)
    assert (differing.returncode, differing.stdout.count("DIFFERS")) == (1, 1)
    assert "there is no group 'c'" in run("c").stderr


def test_a_blank_line_does_not_hide_the_next_group():
    assert list(read_groups("[a 1]\nx\n\n[b 2]\ny\n")) == ["a", "b"]


@pytest.mark.parametrize("name", GROUPS)
def test_each_call_runs_and_is_in_the_manual(name):
    names, manual = {"np": numpy, "n": GROUPS[name].sizes[0]}, (ROOT / "docs/performance.md").read_text()
    exec(GROUPS[name].setup, names)
    for call in GROUPS[name].calls:
        assert numpy.isfinite(eval(call, names)).all()
        assert f"| `{call}` |" in manual
