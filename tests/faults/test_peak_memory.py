"""A program's peak memory stays near NumPy's, and it runs under the limits that NumPy runs under."""

import pytest

from support.engine import linux_only, run_python

PEAK = "int(next(line for line in open('/proc/self/status') if 'VmHWM' in line).split()[1]) * 1024"

PROGRAMS = {
    "a growing array": """
r = np.zeros(0)
for _ in range(60): r = np.concatenate([r, np.random.rand(200_000)]); r[-1]""",
    "a sum of draws": """
unused, total, rng = np.zeros(10**8), np.zeros(250_000), np.random.default_rng(0)
for _ in range(150): total += rng.normal(size=250_000)
total[0]""",
    "a log of a few points": """
u, log = np.ones((1000, 1000)), []
for _ in range(100): u[1:] += 0.01 * u[:-1]; log.append(u[[3, 4], [5, 6]]); log.append(u[7, :9] * 2)
np.concatenate(log)[0]""",
    "a sum of stencils": """
total, line = np.zeros((1024, 1024)), np.arange(1026.0)
for k in range(20): field = np.exp(line[:, None] * line / -1e6 * k); total += field[2:, 2:] - field[:-2, :-2]
total[0, 0]""",
    "tiny arrays": "rows = [np.zeros(3) + k for k in range(200_000)]",
    "a sort in place": "x = np.random.rand(2 * 10**7); x.sort(); x[0]",
    "a scan in place": "x = np.random.rand(2 * 10**7); np.cumsum(x, out=x); x[0]",
    "einsum over windows": """
windows = np.lib.stride_tricks.sliding_window_view(np.ones(100_000), 500)
np.einsum("ij,jk->ik", windows, np.ones((500, 4)))[0, 0]""",
    "solve with shared matrices": """
np.linalg.solve(np.ones((200, 1, 1, 1)) * np.eye(32), np.ones((200, 32, 1))).sum()""",
    "determinants of windows": """
np.linalg.det(np.lib.stride_tricks.sliding_window_view(np.random.rand(700, 700), (8, 8)))[0, 0]""",
    "a histogram": "np.histogram(np.random.rand(2 * 10**7), 50)[0][0]",
}


def growth(library, program):
    return int(
        run_python(f"import {library} as np\nbefore = {PEAK}\n{program}\nprint({PEAK} - before)").stdout
    )


@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
def test_the_peak_is_near_numpys(program):
    assert growth("omnum", program) <= 1.25 * growth("numpy", program) + 40e6


@linux_only("It limits the address space by setrlimit")
def test_the_pool_leaves_numpy_its_address_space():
    run_python("""
        import resource, numpy, omnum as np
        room = int(open('/proc/self/statm').read().split()[0]) * resource.getpagesize() + 500 * 2**20
        resource.setrlimit(resource.RLIMIT_AS, (room, room))
        for _ in range(3):
            np.ones(25 * 2**20)[0]
        numpy.empty(40 * 2**20)
    """)
