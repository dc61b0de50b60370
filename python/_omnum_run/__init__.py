"""The `omnum` command's first steps, and all that `omnum run` does before the program imports NumPy.

This is a package of its own because importing omnum imports NumPy. `omnum run` must not wait for that
twice, and the program may yet set OMP_NUM_THREADS.
"""

import os
import sys


def is_bad_setting(error: BaseException) -> bool:
    return isinstance(error, Exception) and str(error).startswith("OMNUM_")


def may_test_types(source: bytes) -> bool:
    """A quick look at a module's text, so that few are parsed: see type_tests.py."""
    calls_type = source.count(b"type(") > source.count(b"astype(") + source.count(b"dtype(")
    return calls_type or (b"ndarray" in source and b" is " in b" ".join(source.split()))


def shorten_blas_spin() -> None:
    """OpenBLAS reads this when it is loaded.

    Its threads would spin for 2**26 cycles after each product, on the cores that the next kernel needs. At
    2**18 a small neural network trains 1.4 times as fast, and a loop of products alone is no slower.
    """
    if os.environ.get("OMNUM_DISABLE") != "1":
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")


def is_started_as_module() -> bool:
    """True while `python -m omnum` imports that package, which it does before it runs `__main__`."""
    return sys.argv[:1] == ["-m"] and sys.orig_argv[-len(sys.argv) :][:1] in (["omnum"], ["-momnum"])


def main() -> int:
    """The command. For `omnum run` it does not return, unless that is to print its usage."""
    if sys.argv[1:2] == ["run"]:
        from _omnum_run import launch

        launch.run(sys.argv[2:], owns_process=True)
    # A bad variable is found while omnum is imported, before its command line could catch the error.
    show = sys.excepthook
    sys.excepthook = lambda kind, error, trace: (
        print("omnum:", error, file=sys.stderr) if is_bad_setting(error) else show(kind, error, trace)
    )
    from omnum import _cli

    return _cli.main()
