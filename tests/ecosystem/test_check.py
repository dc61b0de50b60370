"""`omnum run --check`."""

import subprocess
import sys
import textwrap

import numpy
import pytest

from _omnum_run.checking.comparison import array_difference, differing_lines

ON_OMNUM = "(type(np.ones(1)).__name__ == 'Array')"


def checked(folder, program, given=""):
    (folder / "script.py").write_text("import sys, numpy as np\n" + textwrap.dedent(program))
    command = [sys.executable, "-m", "omnum", "run", "--check", "script.py", "7"]
    return subprocess.run(command, cwd=folder, input=given, capture_output=True, text=True, timeout=300)


def test_a_program_that_agrees(tmp_path):
    program = """
        x = np.sin(np.arange(int(input()) * int(sys.argv[1]), dtype="float32")).reshape(-1, 7)
        sums, names = x.sum(0), np.array(["a"])
        print(float((x * x).sum()) > 0, x[:2] * 3)
    """
    ran = checked(tmp_path, program, "50000\n")
    assert ran.returncode == 0, ran.stderr
    assert ran.stdout.count("True") == 1
    assert "runs twice" in ran.stderr.splitlines()[0]
    assert "They agree within rounding. Lines of output: 4. Global arrays: 3." in ran.stderr
    assert ran.stderr.count("MB at its peak") == 2


@pytest.mark.parametrize(
    ("program", "status", "words"),
    [
        (f"print(1); print(2.5 + {ON_OMNUM})", 1, "on omnum line 2 of the output is '3.5', not '2.5'"),
        (f"a = np.ones(9); b = a * 1; b[4] += {ON_OMNUM}", 1, "array b has 2.0 at [4], not 1.0 (1 of 9"),
        (f"sys.exit(3 * {ON_OMNUM})", 1, "the exit status is 3, not 0"),
        ("a = np.random.rand(9); print(1)", 2, "not repeatable on NumPy itself: in another run array a"),
        ("1 / 0", 2, "fails on NumPy itself"),
        ("pass", 2, "nothing to compare"),
    ],
)
def test_what_else_it_may_find(program, status, words, tmp_path):
    ran = checked(tmp_path, program)
    assert (ran.returncode, words in ran.stderr) == (status, True), ran.stderr


@pytest.mark.parametrize(
    ("first", "second", "agree"),
    [
        ("e = 0.12345678901234", "e = 0.12345678901299", True),
        ("e = 0.12345678901234", "e = 0.12345778901234", False),
        ("[ 1.5  -0.  ]", "[1.50 0.]", True),
        ("0.124", "0.125", True),
        ("0.124", "0.126", False),
        ("[1. 2.]", "[1. 3.]", False),
        ("1000000 hits", "1000001 hits", False),
        ("residual 0.0", "residual -2.2e-16", True),
        ("mass 9.1e-31", "mass 1.6e-27", False),
        ("1.5-2.5j", "1.5+2.5j", False),
        ("nan", "1.0", False),
    ],
)
def test_printed_numbers_may_differ_only_by_rounding(first, second, agree):
    assert differing_lines([first], [second]) == ([] if agree else [0])


def test_so_may_arrays():
    a = numpy.array([1, 0, numpy.nan, numpy.inf])
    assert not array_difference(a, a + 1e-12)
    assert not array_difference(numpy.array(1.0), numpy.array(1.0))
    for other in a + 1e-6, numpy.nan_to_num(a), a.astype("float32"), a[:3], None:
        assert array_difference(a, other)
    records = [numpy.array([(1, x)], [("n", int), ("x", float)]) for x in (1, 2)]
    assert "in field 'x'" in array_difference(*records)
