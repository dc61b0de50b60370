"""`profile`, `explain` and `benchmark`."""

import gc
import inspect
import re
import sys
import time

import numpy
import pytest
import scipy.linalg
import scipy.spatial

import omnum as np
from opencl.implementations import run_on


def test_a_profile_puts_each_thing_on_its_line():
    x = np.ones(100_000)
    first = inspect.currentframe().f_lineno + 2
    with np.profile() as outer, np.profile() as inner:
        y = x * 2
        total = (y + 1).sum()
        np.roots(x[:3])
    assert total == 300_000
    assert outer.lines == inner.lines
    lines = {line.number - first: line for line in inner.lines}
    assert lines[0].fused_into == {(__file__, first + 1)}
    assert (lines[1].kernels, lines[1].runs, lines[1].bytes_moved) == ({"cpu": 1}, {"read": 1}, 800_008)
    assert lines[2].fallbacks == {"roots": 1}
    assert "total = (y + 1).sum()" in inner.report(None)
    assert gc.isenabled()
    (x + 1).sum()
    assert inner.lines == outer.lines == sorted(lines.values(), key=inner.lines.index)


def test_a_kernels_time_is_shared_by_cost_among_its_lines():
    x = np.ones(100_000)
    first = inspect.currentframe().f_lineno + 2
    with np.profile() as profile:
        forces = np.tanh(np.exp(x))
        total = forces + 1
        del forces
        total[0]
    lines = {line.number - first: line for line in profile.lines}
    assert (lines[0].kernels, lines[1].kernels) == ({}, {"cpu": 1})
    assert lines[0].causes["kernels"] > 5 * lines[1].causes["kernels"] > 0


@pytest.mark.parametrize(
    ("statement", "cause", "remedy"),
    [
        ("time.sleep(0.05)", "Python", "No change to the program stands out"),
        ("numpy.exp(host)", "NumPy on large", "No change to the program stands out"),
        ("for _ in range(3): host *= 3", "NumPy on large", "x = np.array(x)"),
        ("import this_takes_long", "imports", "No change to the program stands out"),
        ("for _ in range(20_000): tiny = (tiny * 2 - 1) * 2 - 1", "(small calls|Python)", "ran 20,001 times"),
        ("np.polydiv(ours[:9000], [1, 2])", "fallbacks", "NumPy ran polydiv"),
    ],
)
def test_a_line_has_its_cause_and_its_remedy(statement, cause, remedy, tmp_path, monkeypatch):
    """Each line has a profile to itself, so that its rank does not depend on the machine's speed."""
    (tmp_path / "this_takes_long.py").write_text("x = 1\n" * 3000)
    monkeypatch.syspath_prepend(tmp_path)
    names = {"time": time, "numpy": numpy, "np": np}
    names |= {"host": numpy.ones(1 << 23), "ours": np.arange(200_000.0), "tiny": np.ones(3)}
    code = compile(statement, "program.py", "exec")
    with np.profile() as profile:
        exec(code, names)
    report = profile.report(None)
    assert re.search(rf"% {cause}.*program.py:1", report), report
    assert remedy in report.split("\n\n")[1], report
    assert "tiny" not in statement or profile.causes["small calls"] > 0
    assert sum(profile.causes.values()) == pytest.approx(profile.seconds, rel=0.2)
    assert sys.gettrace() is None


@pytest.mark.parametrize(
    ("statement", "name"),
    [
        ("scipy.linalg.eigh(points)", "scipy.linalg.eigh"),
        ("scipy.spatial.distance.cdist(points, points, 'canberra')", "scipy.spatial.distance.cdist"),
        ("scipy.spatial.cKDTree(points).query(others)", "compiled code of scipy.spatial"),
    ],
)
def test_a_librarys_time_has_its_functions_name_and_no_remedy(statement, name):
    points = numpy.random.default_rng(0).random((300, 300))
    names = {"scipy": scipy, "points": points, "others": points + 1}
    with np.profile() as profile:
        exec(compile(f"for _ in range(3): {statement}", "program.py", "exec"), names)
    assert "np.array" not in profile.report()
    assert f"%  {name}, from program.py:1" in profile.report()


@pytest.mark.parametrize(
    "program",
    [
        "y = np.exp(x * 2) + 1",
        "y = x - x.mean(0); y = np.sort(y @ y.T).cumsum(0)",
        "y = x * 1\nfor _ in range(3): y[1:-1] += y[2:] - y[:-2]",
        "old = x + 1; x[0] = 5; y = x",
        "y = x",
    ],
)
def test_explain_foretells_the_kernels_and_runs_none(program):
    def run(module):
        names = {"np": module, "x": module.array(numpy.arange(90_000.0).reshape(300, 300) % 3)}
        np.synchronize()
        names["before"] = np.stats()
        exec(program, names)
        return names

    names = run(np)
    foretold = np.explain(names["y"])
    assert np.stats() == names["before"]
    assert np.explain(names["y"]) == foretold
    before = np.stats()["kernels"].total()
    numpy.testing.assert_allclose(np.gpu.to_host(names["y"]), run(numpy)["y"], atol=1e-6)
    assert np.stats()["kernels"].total() - before == len(foretold.kernels)


def test_what_explain_says():
    text = str(np.explain(np.exp(np.arange(100_000.0) * 2)))
    assert all(words in text for words in ("Kernel 1 of 1", "on cpu, as", "for i0 < 100000", "= exp(v"))
    assert "has been computed" in str(np.explain(1.0))


def test_on_a_device(tmp_path):
    program = """
        import numpy, omnum as np
        x = checks.on_host(numpy.ones((300, 300), "float32"))
        with np.use("opencl:0"), np.profile() as profile:
            y = np.sort(np.tanh(x) @ x)
            kernels = np.explain(y).kernels
            numpy.asarray(y)
        assert [each.operations for each in kernels] == ["tanh", "matmul", "sort"]
        assert {each.device for each in kernels} == {"opencl:0"}
        assert all("__kernel" in each.source and "named" in each.why for each in kernels)
        work, read = profile.lines
        assert (work.kernels, work.compiles, work.bytes_transferred) == ({"opencl:0": 3}, 3, x.nbytes)
        assert (read.bytes_transferred, read.runs) == (x.nbytes, {"export": 1})
    """
    run_on("intel", tmp_path, program, "copies")


def test_a_benchmark_counts_deferred_work():
    timing = np.benchmark(np.multiply, np.ones(100_000), 2, repeat=3)
    assert (timing.kernels, len(timing.times)) == (1, 3)
    assert 0 < timing.best <= timing.median == float(timing)


def test_the_array_api():
    x = np.ones(3)
    assert x.__array_namespace__() is np
    with pytest.raises(ValueError, match="not supported"):
        x.__array_namespace__(api_version="1999.12")
    info = np.__array_namespace_info__()
    assert info.default_device() == x.device == info.devices()[0]
    assert info.dtypes(device="cpu", kind="bool") == {"bool": np.bool}
    if hasattr(numpy, "__array_namespace_info__"):
        for name in ("capabilities", "default_dtypes", "dtypes"):
            assert getattr(info, name)().items() >= getattr(numpy.__array_namespace_info__(), name)().items()
        assert np.astype(x, np.int8, device=x.device).dtype == np.int8
