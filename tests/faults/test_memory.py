"""Too little memory, very large arrays, and how much is used."""

import contextlib

import numpy
import pytest

import omnum as np
from support.engine import counting, delayed_device, linux_only, run_python

SIZE = 100_000

GAUGE = """
        import re, numpy, omnum
        def gauge(name):
            return 1024 * int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def test_a_failed_evaluation_loses_nothing():
    device, failures = delayed_device(), 0
    for calls in range(14):
        x, host = np.arange(SIZE) + 1, numpy.zeros(SIZE, int)
        with np.use("test"):
            before = x * 2
            x[:10] += 1
            device.omnum_delayed_device_fail_from(calls)
            written = False
            with contextlib.suppress(MemoryError):
                np.add(host, x, out=host)
                written = True
            device.omnum_delayed_device_fail_after(-1)
        failures += not written
        assert (x[0], before[0], host[0]) == (2, 2, 2 * written)
    assert 0 < failures < 14


def test_a_result_that_could_never_fit_is_refused_at_its_call():
    row = np.ones(2**23)
    for call in (
        lambda: np.ones(2**50),
        lambda: row[:, None] + row,
        lambda: np.outer(row, row),
        lambda: row[:, None] @ row[None],
    ):
        with pytest.raises(MemoryError):
            call()


@linux_only("It limits the address space by setrlimit")
def test_a_later_lack_of_memory_fails_only_the_read_that_needs_it():
    program = """
        import pytest, resource
        row = omnum.ones(2**14)
        row.sum()
        resource.setrlimit(resource.RLIMIT_AS, (gauge("VmSize") + 2**29, -1))
        table, other = row[:, None] + row, omnum.ones(2**16)
        for _ in range(3000):
            other = other + 1
        assert other[0] == 3001 and table[:2, :2].sum() == 8
        with pytest.raises(MemoryError):
            table[0, 0]
        resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
        assert table[0, 0] == 2
    """
    run_python(GAUGE + program)


@linux_only("It limits the address space by setrlimit")
def test_whichever_allocation_fails_on_the_host_a_second_try_is_right():
    program = """
        import resource
        def steps(np, x):
            x[1:] += x[:-1] % 3
            y = np.sort(x[x > 2]).cumsum()
            np.add.at(x, y % len(x), 1)
            return np.tile(x.reshape(-1, 8) @ x[:8] + y[-1], 64) * 2
        host = numpy.arange(2**18) % 5
        want, outcomes = steps(numpy, host.copy()), ""
        assert (steps(omnum, omnum.array(host)) == want).all()
        for spare in range(0, 2**25, 2**19):
            x, result = omnum.array(host), None
            omnum.release_memory()
            resource.setrlimit(resource.RLIMIT_AS, (gauge("VmSize") + spare, -1))
            try:
                result = steps(omnum, x)
                result[0]
                outcomes += "."
            except MemoryError:
                outcomes += "!" if result is None else "?"
            resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
            assert result is None or (result == want).all()
        assert set(outcomes) == set(".!?"), outcomes
    """
    run_python(GAUGE + program)


def test_past_two_to_the_31_elements():
    size = 2**31 + 2**16 + 5
    x = np.zeros(size, "int8")
    x[-3], x[2**31 + 1], x[7] = 9, 4, -2
    assert (x.sum(), x.argmax(), x[::-1].argmin(), np.count_nonzero(x)) == (11, size - 3, size - 8, 3)
    assert x[[2**31 + 1, -3]].tolist() == [4, 9]
    assert x[np.arange(size - SIZE, size)].sum() == 13
    assert np.flatnonzero(x).tolist() == [7, 2**31 + 1, size - 3]
    assert (np.arange(size) % 2**31 == 1).sum() == 2


@pytest.mark.parametrize("shape", [2**62, (2**40, 2**40), -1, 2**64, 2**50])
@pytest.mark.parametrize("name", ["empty", "zeros", "ones"])
def test_an_impossible_size_is_refused_at_the_call(name, shape):
    with pytest.raises((ValueError, MemoryError)) as theirs:
        getattr(numpy, name)(shape)
    with pytest.raises(MemoryError if issubclass(theirs.type, MemoryError) else ValueError):
        getattr(np, name)(shape)


@linux_only("It resets the peak through /proc")
def test_no_benchmark_peaks_above_numpy_and_the_pool():
    program = """
        import ctypes
        from omnum._cli.bench import PROGRAMS, random_inputs
        def peak(np, program):
            arrays = [np.array(host) for host in random_inputs(program.shapes, program.dtype)]
            omnum.synchronize(), omnum.release_memory(), ctypes.CDLL(None).malloc_trim(0)
            open("/proc/self/clear_refs", "w").write("5")
            before, result = gauge("VmRSS"), program.run(np, *arrays)
            omnum.synchronize()
            return gauge("VmHWM") - before
        for name, program in PROGRAMS.items():
            if program.group in ("fused", "single", "irregular"):
                ours, theirs = peak(omnum, program), peak(numpy, program)
                assert ours <= theirs + 2**25, (name, ours, theirs)
    """
    run_python(GAUGE + program, OMNUM_MEMORY_LIMIT=str(2**25))


@linux_only("It reads /proc")
def test_zeros_that_are_hardly_touched_take_little_memory():
    program = """
        before, kept = gauge("VmRSS"), [omnum.zeros(100_000) for _ in range(500)]
        for place, zeros in enumerate(kept):
            numpy.asarray(zeros)[place] = 1
        assert gauge("VmRSS") - before < 40 * 2**20
        assert all(zeros[place] == zeros.sum() == 1 for place, zeros in enumerate(kept))
    """
    run_python(GAUGE + program)


def test_memory_is_flat_over_a_million_operations():
    program = """
        np = omnum
        large, small, levels = np.zeros(40_000), np.ones(600), []
        for step in range(100_000):
            part = small[: step % 599 + 1]
            small[0] = (np.sqrt(part * part) + part[::-1]).max() / 2
            large[step % 1000 : step % 1000 + 3] += small[[0, 1, 2]]
            if step % 50 == 0:
                large = np.roll(large, 1) * 0.5 + step % 7
                large.sum()
            if step % 25_000 == 24_999:
                levels.append(gauge("VmRSS"))
        # A leak shows in every stretch. The code generator's start, whenever that comes, shows in one.
        assert numpy.median(numpy.diff(levels)) < 2**19, levels
    """
    run_python(GAUGE + program)


def test_ten_times_the_steps_take_ten_times_the_work():
    def work(steps):
        u = np.array(numpy.ones((200, 200)))
        with counting() as change:
            for _ in range(steps):
                u = (np.roll(u, 1, 0) + np.roll(u, -1, 1) + u) / 3
            assert u[0, 0] == 1
        return change

    few, many = work(100), work(1000)
    assert many["kernels"] <= 11 * few["kernels"]
    assert many["compiles"] <= few["compiles"] + 8


@linux_only("only there can pages be moved")
def test_blocks_of_changing_sizes_take_the_pages_of_idle_ones():
    program = """
        import ctypes, resource, numpy, omnum as np
        NO_HUGE_PAGES = 41
        ctypes.CDLL(None).prctl(NO_HUGE_PAGES, 1, 0, 0, 0)
        sizes = [int(4e6 * 1.13**step) for step in numpy.random.default_rng(0).permutation(12)]
        faults = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        before = faults()
        for n in sorted(sizes) + sizes:
            x = numpy.asarray(np.arange(n) + 1)
            assert (x[0], x[n // 2], x[-1]) == (1, n // 2 + 1, n)
            del x
            if n == max(sizes) and before:
                assert faults() - before < 0.5 * sum(sizes) * 8 / resource.getpagesize()
                before = 0
        assert not numpy.asarray(np.zeros(3_333_333)).any()
    """
    run_python(program, OMNUM_DEVICE="cpu")
