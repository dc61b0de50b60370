"""What each extension module must do with our arrays. Each check runs in a process of its own."""

import collections
import ctypes
import functools

import numpy

import omnum as np
from support.engine import is_deferred

SIZE = 100_000


def pending(dtype="float64"):
    return np.ones(SIZE, dtype) * 3


def doubles_in_order(twice):
    x = pending()
    before = x + 1
    twice(x)
    assert (before[0], (x + 1)[0]) == (4, 7)
    assert is_deferred(x)


def in_c(module):
    class Subclass(module.Box):
        def __init__(self, a):
            super().__init__(a)

    x = pending()
    for box in (module.Box(x), Subclass(x)):
        calls = [
            getattr(owner, name) for owner in (module, box) for name in dir(owner) if name.startswith("first")
        ]
        assert len(calls) == 11
        # So often that the interpreter has specialised each call.
        for _ in range(2000):
            assert module.first(x) == module.first_fast(x) == module.first_fast_by_keyword(a=x) == 3
            assert box.first(x) == box.first_fast(x) == box.first_by_keyword(a=x) == 3
            assert box(x) == box[x] == box @ x == 3
        assert {call(x) for call in calls} == {functools.partial(call)(x) for call in calls} == {3}
        box[x] = box.data = x
        assert x in box
    assert (type(module.first), module.first.__doc__) == (type(len), "The first element.")

    # An address that it has kept is good whenever it runs, and the array still fuses.
    module.remember(x)
    for step in range(1, 4):
        x[:] = x[::-1] + 1
        before = x * 1
        assert is_deferred(x)
        assert module.bump_remembered() == before[0] + 1 == x[0] > 3 + step

    # One that it gives away is good for ever.
    y = pending()
    first = ctypes.c_double.from_address(module.address(y))
    y += 1
    assert first.value == 4


def in_cython(module):
    x = pending()
    doubles_in_order(module.twice)
    assert module.twice(x[:2]).tolist() == [6, 6]
    assert module.twice(x) is x
    assert module.is_ndarray(a=x)
    assert (module.size_of(x), module.size_of(pending("float32"))) == (8, 4)

    pair = collections.namedtuple("Pair", "a b")
    rows, cycle = [x, "text", x], [x]
    tree = {"numbers": list(range(10**5)), "rows": rows, "deep": ({"pair": pair(1, x)},)}
    assert module.count_ndarrays(tree) == 3
    assert module.count_ndarrays([x[:1]] * 1000) == 1000
    assert rows[0] is x
    assert tree["deep"][0]["pair"].b is x
    cycle.append(cycle)
    module.append(cycle, 5)
    assert cycle[0] is x
    assert cycle[2] == 5
    assert is_deferred(x)

    class Subclass(module.Derived):
        pass

    for kind in (module.Keeper, module.Derived, Subclass):
        keeper = kind(x)
        keeper.field = y = pending()
        assert keeper.first(y) == keeper + y == 3
        keeper.keep({"column": y})
        assert keeper.count() == 1
        y += 1
        assert keeper.field[0] == 4


def in_pybind11(module):
    doubles_in_order(module.twice)
    x, y = pending(), pending()
    assert (module.count([x, y]), module.inner.size(x)) == (2, SIZE)
    solver = module.Solver(x)
    x *= 2
    assert solver.step() == x[0] == 7
    solver.state = y
    y[1:] = y[:-1] * 5
    assert solver.step() == y[0] == 4

    # What the library wrote behind our back must not be taken for what was last measured.
    indices = np.zeros(SIZE, "int64") + np.asarray(numpy.zeros(SIZE, "int64"))
    solver.state = indices
    assert y[indices][0] == 4
    solver.step()
    try:
        y[indices]
    except IndexError:
        return
    raise AssertionError("the index was out of bounds")


def in_nanobind(module):
    assert module.is_ndarray(pending())
    judge = module.Judge(pending())
    bound = judge.agrees
    assert judge.agrees(pending())
    assert bound(pending())


def in_fortran(module):
    doubles_in_order(module.twice)
    doubles_in_order(module.twice_unsaid)


def in_swig(module):
    x = pending()
    module.double_first(x)
    assert module.Reader().first(x) == 6
