"""Runs a notebook's cells in order, as a script: `python notebook.py NOTEBOOK [ARG...]`."""


def _run() -> None:
    import os
    import sys

    from _omnum_run import notebooks

    namespace = globals()
    del namespace["_run"], namespace["__file__"], sys.argv[0]
    namespace["__doc__"] = None
    if not getattr(sys.flags, "safe_path", False):
        sys.path[0] = os.path.dirname(os.path.realpath(sys.argv[0]))
    notebooks.run(sys.argv[0])


_run()
