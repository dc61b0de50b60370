"""Runs a script, or the code of -c, as Python itself would, but rewritten: see type_tests.py."""


def _run() -> None:
    import os
    import sys
    from importlib.machinery import SourceFileLoader

    from _omnum_run import type_tests

    namespace = globals()
    del namespace["_run"], sys.argv[0]
    namespace["__doc__"] = None
    source: str | bytes
    if sys.argv[0] == "-c":
        source, path, folder = sys.argv.pop(1), "<string>", ""
        namespace.pop("__cached__", None)
        del namespace["__file__"]
    else:
        path = os.path.join(os.getcwd(), sys.argv[0])
        loader = SourceFileLoader("__main__", path)
        source, folder = loader.get_data(path), os.path.dirname(os.path.realpath(path))
        namespace.update(__file__=path, __loader__=loader)
    if not getattr(sys.flags, "safe_path", False):
        sys.path[0] = folder
    try:
        exec(type_tests.compile_users(source, path), namespace)
    except SystemExit:
        raise
    except BaseException as error:
        # The interpreter reports it and exits as usual, but with the program's frames alone.
        trace, report = error.__traceback__, sys.excepthook
        while trace and trace.tb_frame.f_code.co_filename != path:
            trace = trace.tb_next
        sys.excepthook = lambda kind, value, _: report(kind, value.with_traceback(trace), trace)
        raise


_run()
