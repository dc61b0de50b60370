"""Compiled code of every kind gets ndarrays, whether it was imported before omnum or after."""

import pytest

from interop.building import SOURCES, build
from support.engine import run_python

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
