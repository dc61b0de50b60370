"""What shares a kernel, and what is planned only once. These count; they never time."""

import threading
import warnings

import numpy
import pytest

import omnum as np
from support.compare import assert_same
from support.engine import counting, delayed_device, settings

SIDE = 300
HOSTS = numpy.random.default_rng(0).random((4, SIDE, SIDE))
INNER = numpy.s_[1:-1, 1:-1]


def neighbours(u):
    return u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]


def rolled(np, u):
    return np.roll(u, 1, 0) + np.roll(u, -1, 0) + np.roll(u, 1, 1) + np.roll(u, -1, 1) - 4 * u


def adam(np, x, mean, square, gradient):
    mean *= 0.9
    mean += 0.1 * gradient
    square *= 0.99
    square += 0.01 * gradient * gradient
    x -= 0.01 * mean / (np.sqrt(square) + 1e-8)
    return x, mean, square


def two_fields(np, a, b, *_):
    r = a * b * b
    return a + 0.1 * (rolled(np, a) - r), b + 0.1 * (rolled(np, b) + r)


def two_fields_in_place(np, a, b, c, d):
    a[INNER] += neighbours(c) * d[INNER]
    b[INNER] -= neighbours(d) * c[INNER]
    return a, b


def swap(np, a, b, *_):
    old = a.copy()
    a[...] = b
    b[...] = old
    del old
    return a, b


def write_and_reader(np, a, b, *_):
    a[INNER] = neighbours(b)
    return a * 2 + b, a


def boundaries(np, a, *_):
    a[INNER] = neighbours(a) / 4
    a[:, 0] = a[:, 1]
    a[-1] = 0
    a[0] = a[-2]
    a[5, 5] = 7
    return (a,)


def planes(np, a, b, *_):
    f = np.zeros((SIDE, SIDE, 9))
    for i in range(9):
        f[:, :, i] = a * i + b
    return (f,)


def streamed_planes(np, *_):
    f = np.asarray(HOSTS.T.copy())
    for i in range(4):
        f[:, :, i] = np.roll(f[:, :, i], i - 2, 0)
        f[:, :, i] = np.roll(f[:, :, i], i % 3, 1)
    return (f,)


ONE_KERNEL = {
    "adam": adam,
    "two fields": two_fields,
    "two fields in place": two_fields_in_place,
    "min and max": lambda np, a, *_: (a.min(0), a.max(0)),
    "a write and its reader": write_and_reader,
    "boundaries": boundaries,
    "planes": planes,
    "streamed planes": streamed_planes,
    "a reduction of rolls": lambda np, a, *_: (abs(rolled(np, a)).max(keepdims=True),),
    "rolls of rolls": lambda np, a, *_: (np.roll(np.roll(a * 2, (3, 4), (0, 1))[::-1], -7, 0).T + a,),
    "many pieces": lambda np, a, *_: (np.concatenate([a[:, 50:] * k for k in range(40)], 1),),
}


@pytest.mark.parametrize("device", ["cpu", "test"])
@pytest.mark.parametrize("program", ONE_KERNEL.values(), ids=ONE_KERNEL)
def test_it_is_one_kernel_whichever_result_is_read_first(program, device):
    delayed_device()
    arrays = [np.array(host) for host in HOSTS]
    with counting() as change:
        with np.use(device):
            results = program(np, *arrays)
        results = [numpy.asarray(each) for each in results]
    assert change["kernels"] == 1
    for ours, theirs in zip(results, program(numpy, *HOSTS.copy()), strict=True):
        assert_same(ours, theirs)


@pytest.mark.parametrize("program", [adam, two_fields_in_place, swap])
def test_several_outputs_take_no_new_memory(program):
    arrays = [np.array(host) for host in HOSTS]
    with counting() as change:
        results = program(np, *arrays)
        np.synchronize()
    assert (len(results) > 1, change["bytes_allocated"]) == (True, 0)


def test_a_common_subexpression_is_computed_once():
    a = np.array(HOSTS[0])
    (kernel,) = np.explain(np.exp(a * 2) / (1 + np.exp(a * 2))).kernels
    assert kernel.source.count("exp") == 1


def test_a_long_reduction_is_stored_before_another_uses_it():
    a = np.array(HOSTS[0].ravel())
    mean = a.mean(keepdims=True)
    kernels = np.explain(mean + ((a - mean) ** 2).sum(keepdims=True)).kernels
    assert [kernel.source.count("sum(") for kernel in kernels] == [1, 1]


def test_the_pieces_of_a_stack_do_not_repeat_a_recurrence():
    state, outputs = np.array(HOSTS[0]), []
    for _ in range(20):
        state = np.exp(-state)
        outputs.append(state.sum(1))
    assert sum(kernel.source.count("exp(") for kernel in np.explain(np.stack(outputs)).kernels) == 20


def test_a_result_among_many_siblings_is_reached():
    a = np.array(HOSTS[0])
    results = [(((a + k) * 2 + 1) * 3 - 4) * a for k in range(70)]
    assert_same(a * 1, HOSTS[0])
    assert_same(results[69], (((HOSTS[0] + 69) * 2 + 1) * 3 - 4) * HOSTS[0])


def test_a_roll_is_one_nest():
    (kernel,) = np.explain(rolled(np, np.array(HOSTS[0]))).kernels
    assert kernel.source.count("] = v") == 1


def test_a_product_of_vectors_is_a_fused_sum_with_one_value():
    a, b = (np.array(host.ravel()) for host in HOSTS[:2])
    with counting() as change:
        fused = (a - b) @ (a - b)
    assert (change["kernels"], change["bytes_allocated"]) == (1, 8)
    stored = np.array(numpy.asarray(a - b))
    np.synchronize()
    assert fused == stored @ stored == pytest.approx(((HOSTS[0] - HOSTS[1]) ** 2).sum(), rel=1e-12)


def test_a_masked_update_is_one_pass_that_warns_only_of_what_it_picks():
    host = HOSTS[0] - 0.5
    a, picked = np.array(host), np.array(host > 0)
    with warnings.catch_warnings(record=True) as seen, counting() as change:
        warnings.simplefilter("default")
        a[picked] = np.sqrt(a[picked]) / a[picked]
        np.synchronize()
    assert (change["kernels"], change["bytes_allocated"], seen) == (1, 0, [])
    host[host > 0] = numpy.sqrt(host[host > 0]) / host[host > 0]
    assert_same(a, host)


def relax(u, step):
    u[INNER] += 0.001 * step * (neighbours(u) - 4 * u[INNER])
    u[0] = u[1]


def relax_and_read(u, step):
    relax(u, step)
    u.max()


def eliminate(u, step):
    """Its offsets are new at each step."""
    u.reshape(2, -1)[0, step : step + len(u) ** 2 // 3] -= (
        u.reshape(2, -1)[1, 2 * step :][: len(u) ** 2 // 3] / 2
    )
    u.max()


@pytest.mark.parametrize("side", [100, 400])
@pytest.mark.parametrize("step", [relax, relax_and_read, eliminate])
def test_a_steady_loop_makes_no_new_plan(step, side):
    host = numpy.random.default_rng(0).random((side, side))
    u, plans = np.array(host), []
    for first in (1, 501):
        for i in range(first, first + 500 if step is relax else first // 10 + 50):
            step(u, i % 200)
            step(host, i % 200)
        for i in range(50):
            step(u, i + 1)
            step(host, i + 1)
        plans.append(np.stats()["plans"])
    assert plans[1] == plans[0]
    assert_same(u, host)


def test_a_loop_whose_shapes_keep_changing_makes_no_plans_while_it_is_small():
    def program(np):
        a = np.array(HOSTS[0, :150, :150] + 9 * numpy.eye(150))
        for k in range(149):
            a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k] / a[k, k], a[k, k + 1 :])
        return numpy.asarray(a)

    with counting() as change:
        result = program(np)
    assert change["plans"] == 0
    assert_same(result, program(numpy))


@pytest.mark.parametrize("make", [np.zeros, np.empty, lambda shape: np.ones(shape) * 2])
def test_a_loop_over_rows_finishes_the_array_that_it_meets(make):
    a, out = np.array(HOSTS[0]), make((SIDE, SIDE))
    with counting() as change:
        for j in range(SIDE):
            out[j] = a[j] * 2
        result = numpy.asarray(out)
    assert change["kernels"] <= 3
    assert_same(result, HOSTS[0] * 2)


def test_a_profile_counts_the_kernels_of_a_plain_run():
    def program():
        for side in (50, 200):
            u = np.array(HOSTS[0, :side, :side])
            for step in range(30):
                relax_and_read(u, step)

    program()
    with counting() as plain:
        program()
    with counting() as profiled, np.profile():
        program()
    assert profiled["kernels"] == plain["kernels"] > 0


def test_explain_says_why_each_kernel_ends():
    a = np.exp(np.array(HOSTS[0]))
    reasons = [kernel.why_it_ends for kernel in np.explain(np.sort(neighbours(a)) + 1).kernels]
    assert [
        word in why for word, why in zip(["stencil", "reads it", "nothing", "asked"], reasons, strict=True)
    ] == [True] * 4


def test_a_plan_is_given_up_when_another_thread_changes_the_graph():
    u, seen, is_done = np.zeros((700, 700)), [], threading.Event()

    def watch():
        while not is_done.is_set():
            seen.append(np.ptp(u[INNER] + 0))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        for _ in range(200):
            u[INNER] = u[INNER][::-1] + 1
    finally:
        is_done.set()
        watcher.join()
    assert (set(seen), u[1, 1]) == ({0}, 200)


@pytest.mark.parametrize("device", ["cpu", "test"])
def test_a_refitted_plan_serves_growing_and_shrinking_shapes(device):
    def step(np, n):
        u = np.arange(n * (n + 1.0)).reshape(n, n + 1) % 7
        u[1:-1] = u[2:] + u[:-2]
        u[0], v = u[40], u[:, :50] @ u[:50]
        u[5:n:3] -= v[: n - 5 : 3]
        return u + np.roll(v, 1, 0).max(1, keepdims=True)

    delayed_device()
    with np.use(device), settings(min_size=0), counting() as change:
        for n in [*range(66, 90), *range(120, 100, -3)]:
            assert_same(step(np, n), step(numpy, n))
    assert change["plans"] <= 4
    assert change["refits"] > 20


def test_each_of_many_kinds_of_batch_is_refitted_when_its_shapes_grow():
    def step(size):
        x = np.ones(size)
        for kind in range(128):
            y = x
            for bit in range(7):
                y = y + 1 if kind >> bit & 1 else y * 2
            y.sum()

    for size in range(140_000, 140_003):
        step(size)
    with counting() as change:
        step(140_003)
    assert change["plans"] == 0
    assert change["refits"] >= 128
