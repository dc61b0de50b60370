"""Runs a script, or the code of -c, as Python itself would, but perhaps rewritten: see type_tests.py."""

import os
import sys
from importlib.machinery import BuiltinImporter, SourceFileLoader

from _omnum_run import type_tests


def _emptied_main() -> dict[str, object]:
    """As the interpreter makes it. The launcher has been running there."""
    namespace = vars(sys.modules["__main__"])
    for name in [name for name in namespace if not name.startswith("__")]:
        del namespace[name]
    namespace.update(__doc__=None, __package__=None, __spec__=None, __loader__=BuiltinImporter)
    return namespace


def run_as_main(program: list[str], is_rewritten: bool = True) -> None:
    """`program` is the script, or -c and its code; and then the arguments."""
    namespace = _emptied_main()
    sys.argv[:] = program
    source: str | bytes
    if program[0] == "-c":
        source, path, folder = sys.argv.pop(1), "<string>", ""
        namespace.pop("__cached__", None)
        del namespace["__file__"]
    else:
        path = os.path.join(os.getcwd(), program[0])
        loader = SourceFileLoader("__main__", path)
        source, folder = loader.get_data(path), os.path.dirname(os.path.realpath(path))
        namespace.update(__file__=path, __loader__=loader)
        if "__cached__" in namespace:
            namespace["__cached__"] = None
    if not getattr(sys.flags, "safe_path", False):
        sys.path[0] = folder
    try:
        if is_rewritten:
            exec(type_tests.compile_users(source, path), namespace)
        else:
            exec(type_tests.compile_plainly(source, path, "exec", 0, True), namespace)
    except SystemExit:
        raise
    except BaseException as error:
        # The interpreter reports it and exits as usual, but with the program's frames alone.
        trace, report = error.__traceback__, sys.excepthook
        while trace and trace.tb_frame.f_code.co_filename != path:
            trace = trace.tb_next
        sys.excepthook = lambda kind, value, _: report(kind, value.with_traceback(trace), trace)
        raise


# CPython keeps frames in chunks of 16 kB, and maps and unmaps one each time that a call crosses a chunk's
# end. An import of scikit-learn can do so 17,000 times. A frame that is just over a power of two gets a chunk
# of twice that size, and the program's frames fit in the rest. Pages that they don't reach cost nothing.
run_as_main.__code__ = run_as_main.__code__.replace(co_stacksize=1 << 16)
