"""Loops are compiled wherever users write them, and nothing else can tell."""

import json
import textwrap

import pytest

from support.engine import run_python

SMOOTH = """
def smooth(u):
    for i in range(1, len(u) - 1):
        u[i] = (u[i - 1] + u[i + 1]) / 2
    return u
"""
REPORT = "\nimport omnum, json\nprint(json.dumps(omnum.stats()['loops']))\n"


def launch(folder, source, *options, launcher=("-m", "omnum", "run"), forced="always", **variables):
    (folder / "job.py").write_text(textwrap.dedent(source))
    return run_python(
        *(launcher or ["-u"]), *options, str(folder / "job.py"), OMNUM_LOOPS_TEST=forced, **variables
    )


def counts(folder, source, *options, **more):
    return json.loads(
        launch(folder, textwrap.dedent(source) + REPORT, *options, **more).stdout.splitlines()[-1]
    )


def test_a_script_a_function_a_method_and_a_module(tmp_path):
    (tmp_path / "helper.py").write_text(SMOOTH)
    source = """
        import numpy as np
        import helper
        class Walker:
            def walk(self, count):
                self.x = 0
                while self.x < count:
                    self.x += 1
        total = 0
        for i in range(10):
            total += i
        helper.smooth(np.arange(102.0))
        Walker().walk(999)
    """
    for _ in range(2):  # The second run has the module's hooks from their cache.
        found = counts(tmp_path, source, PYTHONDONTWRITEBYTECODE="")
        assert found == {"compiled": 3, "iterations": 1110, "exits": 0}
    assert len(list(tmp_path.glob("__pycache__/helper.*.pyc"))) == 1
    (tmp_path / "helper.py").write_text(SMOOTH.replace("range(1,", "range(51,"))
    assert counts(tmp_path, source, PYTHONDONTWRITEBYTECODE="")["iterations"] == 1060


def test_a_hot_loop_is_compiled_unasked(tmp_path):
    source = f"""
import numpy as np, omnum, time
{SMOOTH}
u, end = np.arange(1000.0), time.monotonic() + 60
while not omnum.stats()["loops"]["iterations"] and time.monotonic() < end:
    smooth(u)
"""
    assert counts(tmp_path, source, forced="")["iterations"] > 0
    assert counts(tmp_path, source.replace("+ 60", "+ 1"), OMNUM_JIT="0")["compiled"] == 0


def test_a_loop_whose_code_is_long_must_be_hotter(tmp_path):
    body = "".join(f"        u[i] = u[i - 1] * {n} / (1 + u[i] ** 2)\n" for n in range(150))
    source = f"""
import numpy as np, omnum, time
def sweep(u):
    for i in range(len(u)):
{body}
sweep(np.ones(200))
assert omnum.stats()["loops"]["compiled"] == 0
end = time.monotonic() + 60
while not omnum.stats()["loops"]["compiled"] and time.monotonic() < end:
    sweep(np.ones(200))
"""
    assert counts(tmp_path, source, forced="")["compiled"] > 0


def test_with_a_plain_import_a_hot_function_is_compiled_from_its_next_call(tmp_path):
    source = f"import omnum as np\n{SMOOTH}\ncode = smooth.__code__\nsmooth(np.arange(102.0))\n"
    assert counts(tmp_path, source, launcher=())["iterations"] == 0
    again = source + "smooth(np.arange(102.0))\nassert smooth.__code__ is code\n"
    assert counts(tmp_path, again, launcher=())["iterations"] == 100


def test_a_file_that_has_changed_since_its_import_is_not_read(tmp_path):
    (tmp_path / "helper.py").write_text(SMOOTH)
    source = """
        import omnum as np, helper, pathlib
        path = pathlib.Path(helper.__file__)
        path.write_text(path.read_text().replace("/ 2", "/ 4"))
        for _ in range(3):
            assert helper.smooth(np.arange(102.0)).tolist() == list(range(102))
    """
    assert counts(tmp_path, source, launcher=())["iterations"] == 0


@pytest.mark.parametrize(
    ("padding", "options", "iterations"),
    [(0, (), 100), (300_000, (), 0), (300_000, ("--include", "package"), 100)],
)
def test_an_installed_package_that_is_small_or_included(tmp_path, padding, options, iterations):
    package = tmp_path / "site-packages/package"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text(f"import numpy\n{SMOOTH}\n#{' ' * padding}")
    source = "import numpy, package\npackage.smooth(numpy.arange(102.0))"
    assert counts(tmp_path, source, *options, PYTHONPATH=str(package.parent))["iterations"] == iterations


def test_cells_of_a_notebook(tmp_path):
    source = f"""
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
for cell in ["%load_ext omnum", "import numpy as np", {SMOOTH!r},
             "u = np.ones(9)\\nfor k in range(7):\\n    u = smooth(u) + k", "assert u[0] == 22"]:
    shell.run_cell(cell, store_history=True).raise_error()
"""
    assert counts(tmp_path, source, launcher=(), IPYTHONDIR=str(tmp_path))["iterations"] == 7


def test_a_cell_that_is_run_again_and_again_leaves_only_what_is_still_in_use(tmp_path):
    source = f"""
import gc, omnum
from IPython.core.interactiveshell import InteractiveShell
from _omnum_run.loop_hooks import Unit
shell = InteractiveShell.instance()
def run(cell):
    shell.run_cell(cell, store_history=True).raise_error()
for cell in ["%load_ext omnum", "import numpy as np; u = np.ones(9)", "half = lambda x: x / 2", {SMOOTH!r}]:
    run(cell)
for _ in range(600):
    run("def f(): pass\\nfor k in range(3): u[k] = k")
gc.collect()
assert sum(type(each) is Unit for each in gc.get_objects()) < 300
assert len(omnum._native.loop_reports()) < 150
run("for k in range(5): u[k] = half(u[k])")
run("smooth(u)")
with omnum.profile():
    before = len(omnum._native.loop_reports())
    for _ in range(300):
        run("for k in range(3): u[k] = k")
    assert len(omnum._native.loop_reports()) == before + 300
"""
    assert counts(tmp_path, source, launcher=(), IPYTHONDIR=str(tmp_path))["iterations"] == 900 * 3 + 5 + 7


def test_other_tools_see_the_users_own_function(tmp_path):
    source = f"""
import numpy as np
{SMOOTH}
def doubled(x):
    for _ in range(3):
        x = x * 2
    return x
import inspect, marshal, pickle, cloudpickle, jax, numba
smooth(np.arange(102.0))
whole = compile(open(__file__).read(), __file__, "exec")
assert smooth.__code__ in whole.co_consts
assert marshal.loads(marshal.dumps(smooth.__code__)) == smooth.__code__
assert inspect.getsource(smooth).strip() == {SMOOTH.strip()!r}
assert pickle.loads(cloudpickle.dumps(doubled))(1) == 8
assert numba.njit(smooth)(np.array([0.0, 5, 2]))[1] == 1
assert jax.jit(doubled)(1.0) == 8
"""
    assert counts(tmp_path, source)["iterations"] >= 100


def test_a_traceback_is_pythons_own(tmp_path):
    source = """
        import numpy as np
        def total(u):
            for i in range(2):
                for j in range(
                    len(u) + i
                ):
                    u[j] += 1
        for k in [1, 2]:
            total(np.ones(5))
    """
    ours, pythons = (
        launch(tmp_path, source, launcher=each, check=False) for each in (("-m", "omnum", "run"), ())
    )
    assert "IndexError" in pythons.stderr
    assert (ours.returncode, ours.stderr) == (pythons.returncode, pythons.stderr)


def test_another_thread_gets_its_turn_and_its_write_is_seen(tmp_path):
    source = """
        import numpy as np, threading
        is_running, n = True, 0
        def stop():
            global is_running
            while n < 1000:
                threading.Event().wait(0.01)
            is_running = False
        threading.Thread(target=stop).start()
        while is_running:
            n += 1
    """
    assert counts(tmp_path, source)["iterations"] > 0


@pytest.mark.parametrize("interval", [0.005, 0.02])
def test_a_waiting_thread_is_not_starved(tmp_path, interval):
    # The bound is some ten seconds of the loop, and the turns need about one.
    source = f"""
        import numpy as np, sys, threading, time
        sys.setswitchinterval({interval})
        done, n = np.zeros(1), 0
        def take_turns():
            for _ in range(20):
                time.sleep(0.002)
            done[0] = 1
        threading.Thread(target=take_turns).start()
        while done[0] == 0 and n < 2 * 10**10:
            n += 1
        assert n < 2 * 10**10
    """
    assert counts(tmp_path, source)["iterations"] > 0


def test_a_loop_keeps_no_array_alive(tmp_path):
    source = """
        import numpy as np, weakref
        def main():
            u = np.ones(10)
            for i in range(10):
                u[i] = i
            reference = weakref.ref(u)
            del u
            assert reference() is None
        main()
    """
    assert counts(tmp_path, source)["iterations"] == 10


def test_statements_on_large_arrays_stay_with_the_fused_kernels(tmp_path):
    source = """
        import numpy as np, omnum
        n = 500
        u = np.ones((n, n))
        for step in range(20):
            u[1 : n - 1] = 0.5 * (u[2:] + u[: n - 2])
        assert u[3, 3] == 1 and omnum.stats()["kernels"].total() > 0
    """
    assert counts(tmp_path, source) == {"compiled": 0, "iterations": 0, "exits": 0}


def test_the_profile_names_what_stopped_a_loop(tmp_path):
    source = """
        import heapq, numpy as np
        u, heap = np.ones(100_000), []
        for i in range(len(u)):
            u[i] += 1
        for i in range(len(u)):
            heapq.heappush(heap, u[i] * 2 + u[i - 1])
        for i in range(len(u)):
            u[i] = u[i - 1] + u[i] * 2 - u[i - 1]
            text = f"{i}"
    """
    report = launch(tmp_path, source, "--trace", str(tmp_path / "trace.json")).stderr
    assert "job.py:4  compiled: 100,000 iterations" in report
    assert "job.py:6  not compiled: a call of `heappush`, at job.py:7" in report
    assert "job.py:8  not compiled: an f-string, at job.py:10" in report
    assert "whole arrays" not in report
