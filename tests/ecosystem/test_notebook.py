"""`%load_ext omnum`, in a real kernel."""

import nbclient
import nbformat

LAUNCHED = "print(omnum.stats()['kernels'].total() - before); before = omnum.stats()['kernels'].total()"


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
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code) for code in cells])
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    for cell, ending in zip(notebook.cells, cells.values(), strict=True):
        said = "".join(output.get("text", "") for output in cell.outputs)
        assert said.strip().endswith(ending), (cell.source, said)
