"""Runs before a frozen program's own code. The program is its own code generator, having no other Python."""


def _serve_if_asked() -> None:
    import sys

    option = "--omnum-code-generator"
    if sys.argv[1:2] != [option]:
        vars(sys)["_omnum_interpreter"] = [sys.executable, option]
        return
    import os
    import runpy

    # A program without a console gets no streams from PyInstaller.
    sys.stdin, sys.stdout = sys.stdin or os.fdopen(0), sys.stdout or os.fdopen(1, "w")
    del sys.argv[:2]
    runpy.run_path(os.path.join(vars(sys)["_MEIPASS"], "omnum", "_jit", "generator.py"), run_name="__main__")
    os._exit(0)


_serve_if_asked()
del _serve_if_asked
