"""`omnum run` puts this folder on PYTHONPATH, so that Python itself starts the program, and each worker."""

import importlib.machinery
import importlib.util
import os
import sys


def _start() -> None:
    here = os.path.dirname(__file__)
    sys.path[:] = [path for path in sys.path if path != here]
    if folder := os.environ.pop("OMNUM_RUN_OUTCOME", None):
        importlib.import_module("_omnum_run.checking.outcome").save_at_exit(folder)
    # A child may be another installation of Python, which has no omnum.
    if os.environ.get("OMNUM_RUN_PREFIX") == sys.prefix:
        from _omnum_run import redirect

        redirect.install(os.environ.get("OMNUM_RUN_INCLUDE", "").split())
        if trace := os.environ.pop("OMNUM_RUN_PROFILE", None):
            importlib.import_module("omnum._profile").until_exit(trace)
    # We stand in front of the installation's own.
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize")
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


_start()
