"""What becomes one kernel, and what takes memory. These count; they never time."""

import numpy
import pytest

import omnum as np
from support.compare import assert_same
from support.engine import counting, run_python, settings

HOST = numpy.random.default_rng(0).random((500, 400))


def named_steps(a):
    shifted = a - a.max(axis=1, keepdims=True)
    raised = np.exp(shifted)
    totals = raised.sum(axis=1, keepdims=True)
    named_steps.kept = shifted, raised, totals
    return raised / totals


ONE_KERNEL = {
    "chain": lambda a: np.exp(-a * a / 2) * np.sin(a),
    "cast and select": lambda a: np.where(a > 0.5, a.astype("float32"), np.arange(400)),
    "reduction": lambda a: ((a - a[::-1]) ** 2).sum(axis=0),
    "outer difference": lambda a: abs(a[:, None, :8] - a[None, :, :8]).sum(axis=2),
    "index maps": lambda a: np.roll(a, 1, 0) + np.concatenate([a[:, 200:] * 2, a[:, :200]], axis=1),
    "softmax with every name alive": named_steps,
    "layer norm": lambda a: (a - a.mean(axis=1, keepdims=True)) / a.std(axis=1, keepdims=True),
}


@pytest.mark.parametrize("program", ONE_KERNEL.values(), ids=ONE_KERNEL)
def test_it_is_one_kernel_that_stores_little_but_its_result(program):
    a = np.array(HOST)
    with counting() as change:
        result = numpy.asarray(program(a))
    assert change["kernels"] == 1
    assert change["bytes_allocated"] <= result.nbytes + HOST.nbytes // 100
    numpy.testing.assert_allclose(result, program(HOST), rtol=1e-9)


def test_fusion_changes_no_bit():
    def program():
        a = np.array(HOST.astype("float32")) * 300
        return numpy.asarray(np.sin(a) * np.exp(a / 100) + np.log(a[::-1]) / 3 - np.tan(a.T.copy().T) ** 3)

    with settings(min_size=10**9):
        stepwise = program()
    assert_same(program(), stepwise)


def test_a_stencil_takes_one_kernel_a_step_and_compiles_once():
    def diffuse(u, steps):
        for step in range(steps):
            u[1:-1, 1:-1] += (
                0.01 * step * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1])
            )
        return numpy.asarray(u)

    diffuse(np.array(HOST), 3)
    u = np.array(HOST)
    with counting() as change:
        result = diffuse(u, 20)
    assert (change["kernels"], change["compiles"]) == (20, 0)
    assert_same(result, diffuse(HOST.copy(), 20))


def test_a_small_write_does_not_end_a_batch():
    a = np.array(HOST)
    with counting() as change:
        b = a * 2
        b[0, 0] = 1
        c = b + 1
    assert change["kernels"] == 0
    assert c[0, 0] == 2


def test_values_that_are_used_twice_are_not_expanded_as_a_tree():
    def logistic(x):
        for _ in range(200):
            x = 3.7 * x * (1 - x)
        return x

    assert_same(logistic(np.array(HOST[:100])), logistic(HOST[:100]))


PEAK = """
import omnum as np
from _omnum_run.system import peak_bytes as peak
"""


def test_a_distance_between_gigabytes_takes_no_memory():
    run_python(PEAK + """
count = 2**27
a, b = np.arange(count, dtype=float), np.arange(2.0, count + 2)
a[0], b[0]
before = peak()
assert before > 2**31
assert ((a - b) ** 2).sum() == 4 * count
assert peak() - before < 10**7, peak() - before
""")  # fmt: skip


@pytest.mark.parametrize("step", ["x = x + 1", "x[1:] += 1"])
def test_a_million_unread_steps_keep_memory_flat(step):
    run_python(PEAK + f"""
x = np.zeros(64, int)
for i in range(1_000_000):
    {step}
    if i == 50_000:
        before = peak()
assert x[-1] == 1_000_000 and np.stats()["runs"]["node cap"] > 0
assert peak() - before < 10**7, peak() - before
""", OMNUM_MIN_SIZE="0")  # fmt: skip


@pytest.mark.parametrize("function", ["np.partition(x, 0)", "np.sort(x)", "(x[:, None] @ [1.0])"])
def test_pending_work_does_not_keep_old_inputs_alive_for_long(function):
    run_python(PEAK + f"""
before, total = peak(), np.zeros(2**21)
for i in range(200):
    x = np.full(2**21, 1.0)
    total += {function}
assert total[0] == 200
assert peak() - before < 6 * 10**8, peak() - before
""")  # fmt: skip


def test_a_write_keeps_the_rest_when_only_an_unread_piece_holds_the_old_contents():
    host = numpy.arange(200_000.0)
    x, y = np.array(host), np.array(-host)
    x[:50_000] = np.concatenate([y, x * 2])[:50_000]
    assert (numpy.asarray(x) == numpy.where(host < 50_000, -host, host)).all()


@pytest.mark.parametrize("axis", [0, -1])
def test_a_short_sum_across_a_stack_is_one_kernel_with_the_same_bits(axis):
    hosts = numpy.random.default_rng(0).normal(size=(3, 300, 300))
    hosts[:, 0] = -0.0
    parts = [np.array(each) for each in hosts]
    with counting() as change:
        got = numpy.asarray((np.stack(parts, axis) * 3).sum(axis))
    assert change["kernels"] == 1
    assert_same(got, numpy.asarray(np.array(numpy.stack(hosts, axis) * 3).sum(axis)))


def test_a_mask_that_is_written_out_twice_fuses_only_if_the_two_are_equal():
    def update(a, source, target):
        a[target(a)] = a[source(a)] ** -1.5
        return numpy.asarray(a)

    over, turned = (lambda a: a > 0.3), (lambda a: (a > 0.3)[::-1].copy())
    kernels = []
    for target in over, turned:
        a = np.array(HOST)
        with counting() as change:
            got = update(a, over, target)
        kernels.append(change["kernels"])
        numpy.testing.assert_allclose(got, update(HOST.copy(), over, target), rtol=1e-15)
    assert kernels[0] == 3 < kernels[1]


def test_a_column_times_a_row_fuses_and_is_never_a_negative_zero():
    column, row = HOST[:, :1] - 0.5, numpy.round(HOST[:1])
    total, a, b = np.array(HOST), np.array(column), np.array(row)
    with counting() as change:
        total += a @ b
        assert_same(numpy.asarray(total), HOST + column @ row)
    assert change["kernels"] == 1
    assert_same(a @ b, column @ row)
