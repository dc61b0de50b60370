"""The CPU's compiled loops and pipelines change nothing but the time. jit_test.cpp has each operation."""

import warnings
from collections import Counter

import numpy
import pytest

import omnum
from support.engine import ALWAYS, INSTRUCTION_SETS, NEVER, counting, eagerness, settings

TARGETS = [each for each in INSTRUCTION_SETS if each != "baseline"]
TARGETS += ["avx512-on-avx2"] * (TARGETS[-1] == "avx2")
INNER = numpy.s_[1:-1, 1:-1]


def neighbours(a):
    return a[2:, 1:-1] + a[:-2, 1:-1] + a[1:-1, 2:] + a[1:-1, :-2]


def diffusion(np, a, b):
    for _ in range(7):
        a[INNER] += 0.1 * (neighbours(a) - 4 * a[INNER])
    return [a]


def boundaries_and_a_source(np, a, b):
    for step in range(7):
        a[INNER] = (neighbours(a) - b[INNER]) / 4
        a[:, 0], a[0], a[-1] = a[:, 1], a[-2], 0
        a[len(a) // 3, 2] = step
    return [a]


def two_periodic_fields(np, a, b):
    def laplacian(z):
        return np.roll(z, 1, 0) + np.roll(z, -2, 0) + np.roll(z, 1, 1) + np.roll(z, (1, -1), (0, 1)) - 4 * z

    for _ in range(5):
        a, b = a + 0.1 * (laplacian(a) - a * b), b + 0.1 * (laplacian(b) + a)
    return [a, b]


def staggered_in_place(np, a, b):
    for _ in range(6):
        a[:-1] += 0.5 * (b[1:] - b[:-1])
        b[1:] += 0.5 * (a[1:] - a[:-1])
    return [a, b]


def overwrites_what_was_read_ahead(np, a, b):
    for _ in range(6):
        b[:-3] = a[3:] * 0.5 + 1
        a[...] = a * 0.25 + 2
        a[3:] += b[:-3] * 2
    return [a, b]


def three_dimensions(np, a, b):
    u = np.stack([a, b, a * b, a - b], -1)
    for _ in range(4):
        u[1:-1, 1:-1, 1:-1] += 0.1 * (neighbours(u)[..., 1:-1] + u[INNER][..., 2:] - u[INNER][..., :-2])
    return [u]


def planes(np, a, b):
    f = np.stack([a, b, a + b])
    for _ in range(4):
        for i in range(3):
            f[i] = np.roll(f[i], (i - 1, 1), (0, 1))
        f += 0.1 * (f.sum(0) / 3 - f)
    return [f]


def reversed_and_transposed(np, a, b):
    for _ in range(3):
        a = a[::-1] * 0.5 + b
        b = (b.T * 2 + 1).copy().T - a[:, ::-1]
    return [a, b]


def residuals(np, a, b):
    changes = []
    for _ in range(4):
        old = a.copy()
        a[INNER] = neighbours(old) / 4
        changes += [abs(a - old).max(), ((a - old) ** 2).sum(), (a * b + 1).sum(0), (a * b - 1).argmax(1)]
    return [a, *changes]


def short_rows(np, a, b):
    results = []
    for width in (2, 3, 8, 9, 12):
        x, y = (each.reshape(-1)[: each.size // width * width].reshape(-1, width) for each in (a, b))
        zeros = np.where(x > 0, 0.0, -0.0) * y
        results += [
            x / np.sqrt((x * x).sum(1, keepdims=True)),
            (x * y[0] + 1).prod(1),
            (x * y - y[:, :1]).sum(),
        ]
        results += [zeros.max(1), zeros.min(1), (zeros * 2).max(), (x > y).any(1)]
    return results


def mixed_kinds(np, a, b):
    z = a + 1j * b
    table = np.arange(10.0) ** 2
    table = table + table.sum()
    bins = np.clip(np.nan_to_num(a * 3), 0, 9).astype("int64")
    half = (a.astype("float16") * 3 + 1).astype("float32")
    return [abs(z * z + z.conj()), np.exp(-a * a) * np.sin(b + 1) + a, table[bins] * 2 + bins // 3, half]


def faults_in_place(np, a, b):
    a[len(a) // 2, 1], b[-1, -1] = 1e308, 0
    a.tobytes(), b.tobytes()
    for _ in range(2):
        a *= 4
        a += 1 / b
        b -= b * 0.5
    return [a, b, (np.sqrt(b) + a).sum(0), np.log(a * 2 + 1) * 3 + b]


def fault_in_a_result(np, a, b):
    b[:, 0] = 0
    b.tobytes()
    wide = np.tile(b, (1, 40))
    return [1 / (np.exp(wide[0]) * wide + wide).sum(0)]


STENCILS = [
    diffusion,
    boundaries_and_a_source,
    two_periodic_fields,
    staggered_in_place,
    overwrites_what_was_read_ahead,
    three_dimensions,
    planes,
]
PROGRAMS = [
    *STENCILS,
    reversed_and_transposed,
    residuals,
    short_rows,
    mixed_kinds,
    faults_in_place,
    fault_in_a_result,
]


def outcome(program, shape):
    """The results' bits, with all NaNs alike, and the warnings."""
    inputs = [omnum.array(each) for each in numpy.random.default_rng(0).normal(size=(2, *shape))]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        results = [numpy.array(each) for each in program(omnum, *inputs)]
    bits = [numpy.where(each != each, numpy.nan, each).tobytes() for each in results]
    return bits, {str(each.message) for each in caught}


def interpreted(program, shape):
    with eagerness(NEVER, NEVER):
        return outcome(program, shape)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("program", PROGRAMS)
def test_a_compiled_kernel_has_the_same_bits_and_warnings(program, target):
    with settings(min_size=0, instruction_set=target.split("-")[-1], threads=3):
        for shape in (9, 5), (61, 37), (300, 413):
            expected = interpreted(program, shape)
            before = omnum.stats()
            with eagerness(jit=ALWAYS, target=target):
                assert outcome(program, shape) == expected
            assert omnum.stats()["tiers"]["compiled"] > before["tiers"]["compiled"]
            assert omnum.stats()["jit"]["failed"] == before["jit"]["failed"]


def test_results_that_are_written_past_the_caches():
    def program(np, a, b):
        return [a * 2 + b, (a - b) * 3, (a.reshape(-1)[1:] + 1) * 1j]

    expected = interpreted(program, (2001, 2001))
    with eagerness(ALWAYS, NEVER):
        assert outcome(program, (2001, 2001)) == expected


def test_the_programs_that_fault_do_warn():
    assert len(interpreted(faults_in_place, (300, 413))[1]) >= 4
    assert interpreted(fault_in_a_result, (300, 413))[1] == {"divide by zero encountered in divide"}


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("program", PROGRAMS)
def test_tiny_bands_give_the_same_bits_and_warnings(program, threads):
    with settings(min_size=0, threads=threads):
        for shape in (61, 37), (2, 40), (300, 413):
            expected = interpreted(program, shape)
            with eagerness(NEVER, ALWAYS):
                assert outcome(program, shape) == expected


@pytest.mark.parametrize("program", STENCILS)
def test_large_time_steps_are_pipelined(program):
    with settings(threads=2):
        expected = interpreted(program, (1000, 700))
        with counting() as change:
            assert outcome(program, (1000, 700)) == expected
    assert change["pipelined"] >= 4


def test_the_tier_is_shown():
    x = omnum.array(numpy.ones((1000, 700)))
    for jit, tier in (NEVER, "interpreted"), (ALWAYS, "compiled"):
        with settings(threads=2), eagerness(jit):
            with omnum.profile() as profile:
                diffusion(omnum, x, x)
            assert sum((line.tiers for line in profile.lines), Counter()) == {f"{tier}, in a pipeline": 7}
            assert f"7 x {tier}, in a pipeline" in profile.report()
            for _ in range(2):
                y = x * x + x
                explanation = omnum.explain(y)
                y.tobytes()
                del y
            assert [each.tier for each in explanation.kernels] == [tier]
            assert tier in repr(explanation)
