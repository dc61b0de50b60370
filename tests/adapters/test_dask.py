"""omnum arrays as Dask's chunks."""

from support.engine import ROOT, run_python


def test_the_chunks_stay_ours():
    program = """
        import dask, dask.array as da, numpy, omnum
        from dask.sizeof import sizeof
        host = numpy.random.default_rng(0).random((60, 60))
        theirs = da.from_array(host, chunks=25)
        for ours in (da.from_array(omnum.array(host), chunks=25), theirs.to_backend("omnum")):
            for task in (
                "da.exp(a) + a.T", "a @ a", "da.tensordot(a, a, 1)", "a.rechunk(40)", "a.reshape(-1)",
                "da.concatenate([a, a])[::7]", "a.sum(0)", "a.std(1)", "a.cumsum(0)",
                "a[[3, 1, 50]]", "da.where(a > 0.5, a, 0)", "da.einsum('ij,kj->ik', a, a)",
                "da.nanmean(a, 0)", "da.stack([a, a]).max(0)",
            ):
                lazy = eval(task, {"a": ours, "da": da})
                got = lazy.compute()
                assert type(got) is type(lazy._meta) is omnum.Array, (task, type(got), type(lazy._meta))
                numpy.testing.assert_allclose(got, eval(task, {"a": theirs, "da": da}).compute())
        numpy.testing.assert_equal(ours.argmax(0).compute(), host.argmax(0))
        assert type(ours.to_backend("numpy").compute()) is numpy.ndarray
        with dask.config.set({"array.backend": "omnum"}):
            made = da.ones(9, chunks=4), da.zeros(9), da.full(9, 2), da.arange(9, chunks=4)
            drawn = da.random.RandomState(0).normal(size=9), da.random.default_rng(0).random(9)
        assert [each.sum().compute() for each in made] == [9, 0, 18, 36]
        assert all(type(each.compute()) is omnum.Array for each in made + drawn)
        assert type(da.concatenate([theirs, theirs]).compute()) is numpy.ndarray
        assert sizeof(omnum.ones((50, 1000))) == 400_000
        assert type(numpy.sort(omnum.ones(3))) is numpy.ndarray
    """
    run_python(program)


def test_a_stencil_and_a_reduction_on_a_cluster_of_two_processes():
    said = run_python(str(ROOT / "examples/cluster/stencil.py"), "400").stdout
    assert said.count("chunks: omnum.Array") == 2
