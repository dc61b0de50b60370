"""`omnum run` puts this folder on PYTHONPATH, so that Python itself starts the program, and each worker."""

import importlib.machinery
import importlib.util
import os
import sys


def _run(spec: importlib.machinery.ModuleSpec | None) -> object:
    if spec is None or spec.loader is None:
        return None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _start() -> None:
    here = os.path.dirname(__file__)
    sys.path[:] = [path for path in sys.path if path != here]
    # A child may be another installation of Python, which has no omnum.
    if os.environ.get("OMNUM_RUN_PREFIX") == sys.prefix:
        file = os.path.join(os.path.dirname(here), "_redirect.py")
        redirect = _run(importlib.util.spec_from_file_location("omnum._redirect", file))
        vars(redirect)["install"](os.environ.get("OMNUM_RUN_INCLUDE", "").split())
        if trace := os.environ.pop("OMNUM_RUN_PROFILE", None):
            importlib.import_module("omnum._profile").until_exit(trace)
    # We stand in front of the installation's own.
    _run(importlib.machinery.PathFinder.find_spec("sitecustomize"))


_start()
