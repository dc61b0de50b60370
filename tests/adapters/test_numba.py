import collections
import ctypes

import numba

import omnum as np
from support.engine import run_python

State = collections.namedtuple("State", "position speed")
TABLE = np.arange(3.0) * 2


def test_a_compiled_function_reads_pending_work_and_its_writes_are_ordered(either_path):
    @numba.njit("f8(f8[:])")
    def drain(x):
        total = x.sum()
        x[:] = 0
        return total

    x = np.arange(5.0) + 1
    doubled = x * 2
    assert drain(x[::2]) == 9
    assert (doubled.tolist(), x.tolist()) == ([2, 4, 6, 8, 10], [0, 2, 0, 4, 0])


def test_our_functions_compile():
    @numba.njit
    def compute(x):
        np.random.seed(1)
        out = np.zeros(3, np.float64)
        out += (
            np.exp(x * 0) + np.sum(x) + np.linalg.norm(TABLE[:2]) + np.sqrt(4.0) + np.floor(np.random.rand())
        )
        return np.where(x > np.pi, out, np.maximum(x, np.arange(3)))

    assert compute(np.array([1.0, 2.0, 4.0])).tolist() == [1, 2, 12]


def test_arrays_in_containers():
    @numba.njit
    def total(state, pair, listed):
        return state.position.sum() + pair[1].sum() + listed[0].sum()

    x = np.ones(2)
    assert total(State(x, x), (x, x * 2), [x * 3]) == 12


def test_vectorized_functions():
    twice = numba.vectorize(lambda x: 2 * x)
    assert twice(np.arange(3.0)).tolist() == [0, 2, 4]


def test_a_function_compiled_before_omnum_was_imported():
    run_python("""
        import numba
        first = numba.njit("f8(f8[::1])")(lambda x: x[0])
        import omnum as np
        assert first(np.ones(3) * 2) == 2
    """)


def test_compiling_leaves_the_programs_global_arrays_ours():
    run_python("""
        import numba, omnum as np
        x = np.ones(3)
        assert numba.njit(lambda n: n + 1)(1) == 2
        assert type(x) is np.Array
    """)


def test_a_stencil_takes_our_arrays():
    assert numba.stencil(lambda a: a[-1] + a[1])(np.arange(4.0) * 2).tolist() == [0, 4, 8, 0]


def test_a_generalised_ufunc_may_write_its_input():
    @numba.guvectorize("(f8[:], f8[:])", "(n)->()", writable_args=(0,))
    def drain(x, total):
        total[0] = x.sum()
        x[:] = 0

    x = np.ones((1000, 100)) * 2
    before = x + 1
    assert (drain(x)[0], x[0, 0], before[0, 0]) == (200, 0, 3)


def test_an_address_within_a_result_stays_good():
    for source in "(a.size, a.ctypes.data)", "[a.ctypes.data]", "np.array([a.ctypes.data])":
        x = np.zeros(100_000)
        address = numba.njit(eval(f"lambda a: {source}"))(x)[-1]
        x += 1
        assert ctypes.c_double.from_address(int(address)).value == 1
