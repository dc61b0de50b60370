"""`omnum run` puts this folder on PYTHONPATH, so that Python itself starts the program, and each worker.

A child may be any other Python, from 3.0 on, which has no omnum. So this file keeps to the oldest syntax.
"""

import os
import sys


def _start() -> None:
    here = os.path.dirname(__file__)
    sys.path[:] = [path for path in sys.path if path != here]
    folder = os.environ.pop("OMNUM_RUN_OUTCOME", None)
    if folder:
        from _omnum_run.checking import outcome

        outcome.begin(folder)
    if os.environ.get("OMNUM_RUN_PREFIX") == sys.prefix:
        from _omnum_run import redirect

        redirect.install()
        trace = os.environ.pop("OMNUM_RUN_PROFILE", None)
        if trace:
            from omnum import _profile

            _profile.until_exit(trace)
    # We stand in front of the installation's own, which takes our name over.
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if getattr(error, "name", __name__) != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


_start()
