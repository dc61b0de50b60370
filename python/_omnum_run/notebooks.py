"""`omnum run NOTEBOOK.ipynb`. IPython runs the cells, so that magics and `await` work as in Jupyter."""

import atexit
import json
import sys
from typing import Any


def _cells_of(path: str) -> list[str]:
    try:
        with open(path, "rb") as file:
            notebook = json.load(file)
        language = notebook.get("metadata", {}).get("kernelspec", {}).get("language", "python")
        cells = ["".join(cell["source"]) for cell in notebook["cells"] if cell["cell_type"] == "code"]
    except OSError as error:
        sys.exit(f"omnum: can't open {path}: {error.strerror}")
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        sys.exit(f"omnum: {path} is not a notebook of format 4 ({error!r}): save it again in Jupyter")
    if language.lower() != "python":
        sys.exit(f"omnum: {path} is in {language}, not in Python")
    return cells


def _new_shell(path: str) -> Any:
    try:
        from IPython.core.interactiveshell import InteractiveShell
        from traitlets.config import Config
    except ImportError:
        sys.exit(f"omnum: to run {path}, install IPython: pip install ipython")

    class Shell(InteractiveShell):
        def enable_gui(self, gui: object = None) -> None:
            """`%matplotlib` asks for an event loop, which a script does without."""

    config = Config(HistoryManager={"enabled": False})
    config.InteractiveShell.colors = "nocolor"
    # No cell's value is kept in `Out`, where it would hold its memory.
    return Shell.instance(config=config, user_module=sys.modules["__main__"], cache_size=0)


def run(path: str) -> None:
    cells, shell = _cells_of(path), _new_shell(path)
    # IPython would empty the namespace at the exit, before `--check` has saved it.
    atexit.unregister(shell.atexit_operations)
    for cell in cells:
        result = shell.run_cell(cell, store_history=True)
        if isinstance(result.error_in_exec, SystemExit):
            raise result.error_in_exec
        if not result.success:
            sys.exit(1)
    for name in shell.user_ns_hidden.keys() - {"__builtins__", "__name__"}:
        if shell.user_ns.get(name) is shell.user_ns_hidden[name] or name.startswith("_"):
            shell.user_ns.pop(name, None)
