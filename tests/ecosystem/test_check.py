"""`omnum run --check`."""

import subprocess
import sys
import textwrap

import numpy
import pytest

from _omnum_run.checking.comparison import Kind, compare
from _omnum_run.checking.values import parts_of

# `wrong()` stands for a fault of omnum's.
START = "import sys, time, numpy as np\nwrong = lambda: int(np.__name__ == 'omnum')\n"


def checked(folder, program, given=""):
    (folder / "script.py").write_text(START + textwrap.dedent(program))
    command = [sys.executable, "-m", "omnum", "run", "--check", "script.py", "7"]
    return subprocess.run(command, cwd=folder, input=given, capture_output=True, text=True, timeout=300)


def test_it_says_what_it_has_compared_and_what_not(tmp_path):
    program = """
        x = np.sin(np.arange(int(input()) * int(sys.argv[1]), dtype="float32")).reshape(-1, 7)
        sums, rng = x.sum(0), np.random.default_rng(0)
        print(float((x * x).sum()) > 0, x[:2] * 3)
        np.save("sums", sums)
    """
    ran = checked(tmp_path, program, "50000\n")
    assert ran.returncode == 0, ran.stderr
    assert ran.stdout.count("True") == 1
    assert "runs twice" in ran.stderr.splitlines()[0]
    assert "Compared: 4 lines of output; globals x, sums; files sums.npy." in ran.stderr
    assert "Left out: global rng (a Generator), standard error." in ran.stderr
    assert ran.stderr.count("MB at its peak") == 2


CHAOS = "x = np.float64(0.3 + 1e-16 * wrong())\nfor _ in range(200): x = 3.9 * x * (1 - x)"
FINDINGS = {
    "a line": ("print(1); print(2.5 + wrong())", 1, "on omnum line 2 of the output is '3.5', not '2.5'"),
    "an element": ("b = np.ones(9); b[4] += wrong()", 1, "global b has 2.0 at [4], not 1.0 (1 of 9"),
    "the status": ("sys.exit(3 * wrong())", 1, "the exit status is 3, not 0"),
    "an attribute": (
        "class Run: pass\nrun = Run(); run.log = {'loss': [1.0, 2.0 + wrong()]}",
        1,
        "run.log['loss'] has 3.0",
    ),
    "a frame": ("import pandas; t = pandas.DataFrame({'y': [1.0 + wrong()]})", 1, "t['y'] has 2.0"),
    "an archive": ("np.savez('out', y=np.ones(3) + wrong())", 1, "file out.npz['y'] has 2.0"),
    "a table": ("np.savetxt('out.csv', np.ones((3, 2)) + wrong())", 1, "line 1 of file out.csv is"),
    "raw bytes": ("np.full(3, wrong()).tofile('out.bin')", 1, "file out.bin has other bytes"),
    "a fill value": ("t = np.full(99, 15.0 + wrong(), 'f'); t[1:] = 1e36", 1, "global t has 16.0 at [0]"),
    "an error beside a residual": ("r = np.array([0.1 * 3 - 0.3, 1e-9 * wrong()])", 1, "global r has 1e-09"),
    "a result that was cached": (
        "import joblib; r = joblib.Memory('.cache', verbose=0).cache(lambda: 1 + wrong())()",
        1,
        "global r is 2",
    ),
    "a zero beside a fill value": ("y = np.zeros(9) + 0.3 * wrong(); y[0] = 1e14", 1, "global y has 0.3"),
    "a class's attribute": ("class Fit: slope = 1.0 + wrong()", 1, "global Fit.slope is 2.0"),
    "a speed": ("print('final speed', int(1.0 / 0.1) * (1.0 + wrong()))", 1, "They DIFFER"),
    "small chaos": (CHAOS + "\nx *= 1e-5", 2, "It can't be told"),
    "chaos": (CHAOS, 2, "It can't be told: on omnum global x is"),
    "the system's entropy": ("import os; print('x' + os.urandom(9).hex())", 2, "It can't be told"),
    "a global that can't be saved": (
        "class Odd(dict):\n def items(self): 1 / 0\nodd = Odd(); print(1)",
        2,
        "odd could not be saved",
    ),
    "no exit handlers": (
        "import os; print(1, flush=True); os._exit(0)",
        2,
        "every global could not be saved",
    ),
    "a failure": ("1 / 0", 2, "fails on NumPy itself"),
    "nothing": ("pass", 2, "nothing to compare"),
    "residuals": (
        "x = np.random.rand(99_999); r = np.fft.ifft(np.fft.fft(x)).real - x; print(r[:9], abs(r).max())",
        0,
        "globals x, r.",
    ),
    "no seeds": (
        "import random; print(random.random(), random.Random().random(), np.random.rand(), "
        "np.random.default_rng().random(), np.random.RandomState().randn(10**6)[0], "
        "np.random.RandomState().rand())",
        0,
        "1 line",
    ),
    "clocks": (
        "t, n = time.time(), 0\nwhile time.time() < t + 0.01: n += 1\n"
        "print(time.perf_counter(), time.ctime(), object())",
        0,
        "globals t, n.",
    ),
    "a time by another clock": (
        "import datetime; print('took', datetime.datetime.now().microsecond); print(2)",
        0,
        "line 1 of the output (a time)",
    ),
    "an unwritten part": (
        "a = np.empty(9); a[:5] = 1\nif wrong(): a[5:] = 7",
        0,
        "global a (4 of 9 elements were never written)",
    ),
    "a log that grows": ("print(1.5, file=open('log', 'a'))", 0, "files log."),
}


@pytest.mark.parametrize("name", FINDINGS)
def test_what_it_finds(name, tmp_path):
    program, status, words = FINDINGS[name]
    ran = checked(tmp_path, program)
    assert (ran.returncode, words in ran.stderr) == (status, True), ran.stderr


def test_each_run_starts_from_the_same_files_and_one_runs_changes_stay(tmp_path):
    numpy.save(tmp_path / "data", numpy.ones(2))
    (tmp_path / "old").write_text("moved")
    program = """
        import os, shutil
        print(os.path.exists("out"), os.path.exists("old"))
        os.makedirs("out/deep"), os.rename("old", "out/deep/new")
        np.save("data", np.load("data.npy") * 2)
        print("row", file=open("log", "a"))
        residual = np.float64(0.1) * 3 - 0.3 + 1e-17 * wrong()
    """
    ran = checked(tmp_path, program)
    assert (ran.returncode, "Only rounding error, in both: global residual." in ran.stderr) == (0, True), (
        ran.stderr
    )
    assert [(tmp_path / name).read_text() for name in ("log", "out/deep/new")] == ["row\n", "moved"]
    assert numpy.load(tmp_path / "data.npy").tolist() == [2, 2]


def test_a_folder_that_was_moved_is_not_lost(tmp_path):
    (tmp_path / "old").mkdir()
    (tmp_path / "old/file").write_text("kept")
    checked(
        tmp_path,
        "import os\nif os.path.exists('old'): os.rename('old', 'new'); os.rename('new/file', 'file')",
    )
    assert (tmp_path / "file").read_text() == "kept"


def test_no_file_stays_as_a_probe_has_rounded_it(tmp_path):
    checked(tmp_path, "np.save('out', np.ones(1) / 3 + [1e-20, -1e-20]); print(wrong())")
    assert numpy.load(tmp_path / "out.npy").tolist() == [1 / 3] * 2


@pytest.mark.parametrize(
    ("first", "second", "agree"),
    [
        ("e = 0.12345678901234", "e = 0.12345678901299", True),
        ("e = 0.12345678901234", "e = 0.12345778901234", False),
        ("[ 1.5  -0.  ]", "[1.50 0.]", True),
        ("[1.5 2.5\n 3.5]", "[1.5\n 2.5 3.5]", True),
        ("0.124", "0.125", True),
        ("0.124", "0.126", False),
        ("0.2", "0.1", False),
        ("123456.5", "123496.5", False),
        ("at 2024-01-01 03:00:00", "at 2024-02-07 12:00:00", False),
        ("1e-05", "2e-05", False),
        ("[1. 2.]", "[1. 3.]", False),
        ("1000000 hits", "1000001 hits", False),
        ("Inside: 100000.", "Inside: 100030.", False),
        ("energy 1.6e-19", "energy -4e-13", False),
        ("mass 9.1e-31", "mass 1.6e-27", False),
        ("1.5-2.5j", "1.5+2.5j", False),
        ("nan", "1.0", False),
        ("done", "done\nmore", False),
    ],
)
def test_printed_numbers_may_differ_only_by_rounding(first, second, agree):
    assert [each.kind for each in compare("text", first, second, [first])] == (
        [] if agree else [Kind.DIFFERS]
    )


def test_a_residual_is_measured_by_the_probes():
    for got, kind in ("-2.2e-16", Kind.RESIDUAL), ("-2.2e-11", Kind.DIFFERS):
        assert [each.kind for each in compare("text", "0.0", got, ["4.4e-16"])] == [kind]


def differences(first, second):
    expected, got = (dict(parts_of("x", each)) for each in (first, second))
    return [
        each.where for name in expected | got for each in compare(name, expected.get(name), got.get(name), [])
    ]


def test_so_may_values():
    a = numpy.array([1, 0, numpy.nan, numpy.inf])
    assert not differences(a, a + 1e-15)
    for other in a * 1.000001, numpy.nan_to_num(a), a.astype("float32"), a[:3], None:
        assert differences(a, other) == ["x"]
    assert (
        differences(2**62, 2**62 + 1)
        == differences(10**30, 10**30 + 1)
        == differences({1, 2}, {1, 3})
        == ["x"]
    )
    assert differences(*(numpy.array([(1, x)], [("n", int), ("f", float)]) for x in (1, 2))) == ["x['f']"]
    assert differences(*(numpy.ma.array([0.0, 2], mask=[each, 0]) for each in (0, 1))) == ["x.mask"]
    assert not differences(*(numpy.ma.array([each, 2], mask=[1, 0]) for each in (0, 1)))
    cycle = [1.0, "a"]
    cycle.append(cycle)
    assert differences(cycle, [1.0, "b"]) == ["x[1]"]


def test_a_view_that_overlaps_itself_is_kept_as_what_it_spans():
    line = numpy.arange(4000.0)
    windows = numpy.lib.stride_tricks.sliding_window_view(line, 500)[::-1]
    ((_, part),) = parts_of("x", windows)
    assert (part.span.size, numpy.array_equal(part.array(), windows)) == (4000, True)
