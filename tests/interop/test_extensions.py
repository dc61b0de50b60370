"""Compiled code of every kind gets ndarrays, whether it was imported before omnum or after."""

import pytest

from interop.building import SOURCES, build
from support.engine import linux_only, run_python

# Its functions keep their identity, their type and their hash, since packages key tables by them.
BEFORE = """
    import {name} as module
    table = {{each: type(each) for each in vars(module).values() if callable(each)}}
    from interop import extension_checks
    assert all(table[each] is type(each) for each in vars(module).values() if callable(each))
    extension_checks.{name}(module)
"""
AFTER = """
    from interop import extension_checks
    import {name} as module
    extension_checks.{name}(module)
"""


@pytest.mark.parametrize("name", sorted(source.stem for source in SOURCES.iterdir()))
def test_an_extension_gets_ndarrays(name, tmp_path, monkeypatch):
    build(name, tmp_path)
    monkeypatch.chdir(tmp_path)
    for program in (BEFORE, AFTER):
        assert run_python(program.format(name=name)).stderr == ""


def test_it_can_be_turned_off_and_to_numpy_then_serves(tmp_path, monkeypatch):
    build("in_c", tmp_path)
    monkeypatch.chdir(tmp_path)
    program = "import omnum, in_c; x = omnum.ones(2); print(in_c.first(omnum.to_numpy(x))); in_c.first(x)"
    ran = run_python(program, check=False, OMNUM_ADAPTERS="0")
    assert (ran.stdout, ran.stderr.splitlines()[-1]) == ("1.0\n", "TypeError: not an ndarray")


@linux_only("It needs a compiler")
def test_cffi_still_knows_a_function_that_was_imported_first(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_python("""
        import cffi
        maker = cffi.FFI()
        maker.cdef("double twice(double);")
        maker.set_source("made", "double twice(double x) { return 2 * x; }")
        maker.compile()
        from made import ffi
        from made.lib import twice
        import omnum
        assert (twice(2.0), ffi.typeof(twice).result.cname) == (4, "double")
    """)


def test_cython_sees_no_override_where_there_is_none(tmp_path, monkeypatch):
    build("in_cython", tmp_path)
    monkeypatch.chdir(tmp_path)
    run_python("""
        import omnum, in_cython
        class Subclass(in_cython.Counter): pass
        assert not in_cython.is_overridden(Subclass())
    """)
