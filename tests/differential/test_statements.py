"""Work that waits within a statement: on memory that others hold, and for scalars on a device."""

import numpy
import pytest

import omnum
from differential import statements
from support.compare import assert_same
from support.engine import READS_FRAMES, counting, delayed_device, run_python

SIZE = 300_000


@pytest.mark.parametrize("device", ["cpu", "test"])
@pytest.mark.parametrize("first", range(0, 600, 150))
def test_random_statements(first, device):
    for seed in range(first, first + 150):
        source = statements.differs(seed, device)
        assert source is None, f"Seed {seed}:\n{source}"


@pytest.mark.parametrize("device", ["cpu", "test"])
@pytest.mark.parametrize(
    "line",
    [
        "s = x.max(); s += y; y += s",
        "r = x.max().real; log(type(r) is np.float64)",
        "d[0], x[...] = 5, d * 2",
        "try: whole[0] = x.max() * 1e100\n    except OverflowError: log(1)",
    ],
)
def test_what_random_statements_rarely_meet(line, device):
    assert statements.if_it_differs(statements.function_of([line]), device) is None


def evaluated(expression, np, name="program", **more):
    d = numpy.linspace(1, 2, SIZE)
    holder = type("Holder", (), {})()
    holder.d = d
    names = {"__name__": name, "np": np, "d": d, "holder": holder, "k": 3, "table": {"d": d}} | more
    exec(f"def function(d=d, k=k): return {expression}", names)
    with counting() as change, statements.taking_operators() if np is omnum else numpy.errstate():
        result = names["function"]()
        omnum.synchronize()
    return result, change


@pytest.mark.parametrize(
    "expression",
    [
        "1.5 * d / k - 0.5 * d * d * d / k**3 + 0.1",
        "np.sqrt((d - k) ** 2 + holder.d * table['d']).max()",
        "np.where(d[2:] > d[:-2] * 1.1, -d[1:-1], abs(d[2:] - 1.5))",
        "(d.reshape(-1, 100) * 2 + 1).sum(axis=1)",
        "d[:600, None] * d[None, :600] + 1",
        "d.copy() * 2 + d",
    ],
)
def test_an_expression_on_ndarrays_is_one_kernel(expression):
    result, change = evaluated(expression, omnum)
    if READS_FRAMES:
        assert change["kernels"] == 1
    assert_same(result, evaluated(expression, numpy)[0])


def test_a_write_waits_for_work_that_reads_its_memory_through_an_ndarray():
    def updated(np):
        names = {"__name__": "program", "np": np, "d": numpy.arange(490_000.0).reshape(700, 700)}
        exec("def update(d):\n    w = np.asarray(d)\n    w += d.T * 2\n    w[1:] += d[:-1] * 2", names)
        with statements.taking_operators():
            names["update"](names["d"])
        return names["d"]

    assert_same(updated(omnum), updated(numpy))


def test_a_memory_map_gives_plain_arrays_by_one_kernel(tmp_path):
    numpy.save(tmp_path / "u.npy", numpy.linspace(1, 2, SIZE))
    u, expression = numpy.load(tmp_path / "u.npy", mmap_mode="r"), "u[2:] + u[:-2] - k * u[1:-1]"
    result, change = evaluated(expression, omnum, u=u)
    if READS_FRAMES:
        assert change["kernels"] == 1
    assert_same(result, evaluated(expression, numpy, u=u)[0])


def test_a_librarys_operators_stay_numpys():
    result, change = evaluated("d * 2 + d", omnum, name="library")
    assert type(result) is numpy.ndarray
    assert change["kernels"] == 0


def test_compiled_code_that_applies_an_operator_gets_an_ndarray():
    result, _ = evaluated("list(map(d.__class__.__neg__, [d])) + [sum([d, d])]", omnum)
    assert [type(each) is numpy.ndarray for each in result] == [True, True]


def test_numpy_still_reuses_a_librarys_temporaries():
    run_python("""
        import numpy, omnum, tracemalloc
        def peak():
            d = numpy.ones(1_000_000)
            tracemalloc.start()
            d * 2 + d + 1
            return tracemalloc.get_traced_memory()[1] // d.nbytes, tracemalloc.stop()
        before = peak()
        omnum._native.take_ndarray_operators(lambda names: False)
        assert peak() == before
    """)


def test_omnum_run_takes_the_operators_of_the_users_code(tmp_path):
    (tmp_path / "job.py").write_text(
        "import numpy as np, omnum\n"
        "d = omnum.to_numpy(np.ones(300_000)).copy()\n"
        "before = omnum.stats()['kernels'].total()\n"
        "print((d * d + 2 * d).sum(), omnum.stats()['kernels'].total() - before)\n"
    )
    assert run_python("-m", "omnum", "run", str(tmp_path / "job.py")).stdout == f"900000.0 {READS_FRAMES:d}\n"


def conjugate_gradient_step(x, r, p, squares):
    product = p * 2
    alpha = squares / (p @ product)
    x += alpha * p
    r -= alpha * product
    return r @ r


def normalised_with_corners(u):
    u = u / abs(u).max()
    u[0] = 0.5 * (u[1] + u[2])
    u[-1] += u.mean()
    return u


def test_scalars_that_feed_arithmetic_stay_on_their_device():
    delayed_device()
    hosts = [numpy.arange(SIZE) % n + 1.0 for n in (2, 4, 8)]
    with omnum.use("test"):
        x, r, p = (omnum.array(each) + 0 for each in hosts)
        with counting() as change:
            squares, u = conjugate_gradient_step(x, r, p, 3.0), normalised_with_corners(p)
    if READS_FRAMES:
        assert change["bytes_to_host"] == 8
    assert type(squares) is numpy.float64
    assert squares == pytest.approx(conjugate_gradient_step(*hosts, 3.0), rel=1e-12)
    assert_same(u, normalised_with_corners(hosts[2]))


def test_a_statement_may_build_an_empty_sequence():
    x, shape = omnum.asarray(host := numpy.ones(100_000)), (2, 50_000)
    # An assertion is taken apart by pytest, so these are outside it.
    shaped, whole = omnum.reshape(x * 2, (*shape,)), omnum.sum(x * 2, (*shape[2:],))
    assert (shaped.shape, whole.sum()) == (shape, 2 * host.size)
