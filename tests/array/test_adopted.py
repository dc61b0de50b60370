"""Large arrays that NumPy makes, and that the program gets as ours."""

import numpy

import omnum
from support.compare import assert_same
from support.engine import is_deferred

RECORD = [("u", "f8"), ("v", "f8"), ("name", "S8")]


def test_fields_are_ours_and_alias_their_records():
    results = []
    for np in numpy, omnum:
        records = np.zeros((300, 300), RECORD)
        u, v = records["u"], records["v"]
        assert type(u) is type(records[1:]["v"]) is type(np.zeros(1))
        u += np.arange(300)
        doubled = u * 2
        records[0] = (-1, -2, b"edge")
        v[...] = u[::-1]
        records["u"][1:] = records["u"][:-1] + records["v"][1:]
        results.append([doubled, u, v, records.tobytes()])
    assert_same(*results[::-1])


def test_other_fields_stay_numpys():
    records = omnum.zeros(90_000, RECORD)
    in_a_library = eval("records['u']", {"records": records})
    others = [records["name"], records[:9]["u"], numpy.zeros(90_000, RECORD)["u"], in_a_library]
    assert all(type(each) is numpy.ndarray for each in others)


def test_work_on_a_field_waits_only_once_its_records_are_gone():
    records = omnum.zeros(90_000, RECORD)
    u = records["u"]
    assert not is_deferred(u)
    del records
    assert is_deferred(u)


def test_the_members_of_an_archive_are_ours(tmp_path):
    weights = numpy.arange(90_000.0).reshape(300, 300)
    numpy.savez(tmp_path / "model.npz", c=weights, f=weights.T, names=["a"])
    with omnum.load(tmp_path / "model.npz") as archive:
        assert isinstance(archive, numpy.lib.npyio.NpzFile)
        members = dict(archive)
    assert_same(list(members.values()), [weights, weights.T, numpy.array(["a"])])
    assert is_deferred(members["c"])
    assert is_deferred(members["f"])


def test_an_ndarray_that_a_view_function_gives_back_is_ours():
    host = numpy.ones(90_000)
    squeezed = omnum.squeeze(host)
    assert type(squeezed) is omnum.Array
    host[0] = 7
    assert squeezed[0] == 7
