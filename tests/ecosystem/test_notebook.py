"""`%load_ext omnum`, in a real kernel."""

import re

import nbclient
import nbformat

from support.engine import run_python

LAUNCHED = "print(omnum.stats()['kernels'].total() - before); before = omnum.stats()['kernels'].total()"


def notebook_of(cells):
    return nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code) for code in cells])


def outputs_of(cells, folder):
    notebook = notebook_of(cells)
    nbclient.NotebookClient(notebook, allow_errors=True, resources={"metadata": {"path": folder}}).execute()
    errors = {each.ename for cell in notebook.cells for each in cell.outputs if each.output_type == "error"}
    assert errors <= {"ZeroDivisionError"}
    return ["".join(each.get("text", "") for each in cell.outputs).strip() for cell in notebook.cells]


def test_timers_and_cells_wait_for_their_work(tmp_path):
    cells = {
        "import numpy as early\n%load_ext omnum\nimport numpy as np, omnum; before = 0": "",
        "x = np.ones(100_000); print(type(x) is omnum.Array, early is np)": "True True",
        f"{LAUNCHED}  # at the end of the last cell": "1",
        f"%timeit -q -n 3 -r 2 x * 2\n{LAUNCHED}": "6",
        f"%timeit -q -n 2 -r 1 y = x * 2\n{LAUNCHED}": "2",
        f"z = %time x + 1\n{LAUNCHED}; print(z[0])": "1\n2.0",
        f"def f(a):\n    %time b = a + 1\nf(x)\n{LAUNCHED}": "1",
        "%%timeit -q -n 2 -r 2\ny = x * 2\ny + 1": "",
        LAUNCHED: "4",
        "print(type(x) is np.ndarray, type(x) is omnum.Array)": "True True",
        "%unload_ext omnum\nimport numpy; print(numpy.__name__)": "numpy",
    }
    for said, ending in zip(outputs_of(cells, tmp_path), cells.values(), strict=True):
        assert said.endswith(ending)


def test_what_was_imported_before_gets_omnum(tmp_path):
    source = "import numpy as np\nfrom numpy import ones\nimport numpy.linalg as la\n"
    source += "def kinds():\n    made = ones(2), la.inv([[1]])\n"
    source += "    return [type(x) is np.ndarray and type(x) is np.Array for x in made]"
    (tmp_path / "helper.py").write_text(source)
    cells = [f"import helper, scipy.linalg\n{source}", "%load_ext omnum", "print(kinds(), helper.kinds())"]
    cells += ["print(scipy.linalg._basic.np.__name__)"]
    assert outputs_of(cells, tmp_path)[2:] == ["[True, True] [True, True]", "numpy"]


def test_a_late_warning_names_its_cell(tmp_path):
    cells = ["%load_ext omnum\nimport numpy as np; x = np.zeros(100_000)", "y = 1 / x", "2 / x", "z = 3 / x"]
    for cell, said in zip(cells[1:], outputs_of(cells, tmp_path)[1:], strict=True):
        assert said.endswith(f":1: RuntimeWarning: divide by zero encountered in divide\n  {cell}")


def test_the_magics_that_profile_and_check(tmp_path):
    cells = [
        "%load_ext omnum\nimport numpy as np; x = np.arange(1e6)",
        "%%omnum_profile\ny = np.tanh(x).sum()",
    ]
    cells += [
        "never = 1 / 0",
        "%omnum_check z = {'y': y}",
        "%%omnum_check\nprint(hasattr(x, 'to_device') and np.__name__)",
    ]
    _, profile, _, agreement, difference = outputs_of(cells, tmp_path)
    assert re.search(r"In ?\[\d\]:1  y = np.tanh", profile)
    assert "They agree" in agreement
    assert "x, y, z." in agreement
    assert "They DIFFER" in difference


def test_omnum_run_takes_a_notebook(tmp_path):
    cells = ["import sys, numpy as np", "%time x = np.ones(3)", "print(type(x) is np.Array, sys.argv[1:])"]
    nbformat.write(notebook_of([*cells, "1 / 0", "print('too far')"]), tmp_path / "a.ipynb")
    ran = run_python("-m", "omnum", "run", str(tmp_path / "a.ipynb"), "word", check=False)
    assert ran.returncode == 1
    assert "True ['word']" in ran.stdout
    assert "ZeroDivisionError" in ran.stdout + ran.stderr
    assert "too far" not in ran.stdout
    (tmp_path / "b.ipynb").write_text("print(1)")
    assert (
        "is not a notebook" in run_python("-m", "omnum", "run", str(tmp_path / "b.ipynb"), check=False).stderr
    )
