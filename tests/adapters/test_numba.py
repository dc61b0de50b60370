import collections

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
