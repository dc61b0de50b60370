"""What each extension module must do with our arrays. Each check runs in a process of its own."""

import collections
import ctypes
import functools
import types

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

    # It trusts a real ndarray to give real fields.
    records = np.ones(SIZE, [("x", float), ("id", int)])
    assert (module.x_first(records), type(records["x"]) is np.Array) == (1, True)

    # An address that it gives away is good for ever.
    y = pending()
    first = ctypes.c_double.from_address(module.address(y))
    y += 1
    assert first.value == 4


def any_place_in_a_container(module):
    x, count = pending(), module.count_ndarrays
    deep = [x]
    for _ in range(40):
        deep = [{"inner": (deep,)}]
    assert count(deep) == 1
    for place in 0, 1, 777, 4999:
        assert count([x if i == place else None for i in range(5000)]) == 1
        assert count({i: [x] if i == place else [i] for i in range(5000)}) == 1

    # A function that only glances at a large container still sees what the program puts in.
    for large in [0.5] * 100_000, dict.fromkeys(range(100_000)), numpy.full(100_000, None):
        for place, item in (5, x), (50_001, None), (70_000, x):
            assert not any(module.count_in_item(large, 9) for _ in range(20))
            large[place] = x * 2 if item is None else item
            assert module.count_in_item(large, place) == 1
            large[place] = 0

    arrays = [pending() for _ in range(40)]
    moved = list(arrays)
    copied = module.reverse(moved)
    assert list(map(id, moved)) == list(map(id, copied)) == list(map(id, reversed(arrays)))
    module.append(taken := [], x)
    assert taken[0] is x
    assert is_deferred(x)


def whatever_gives_arrays_later(module):
    x = pending()

    class Problem:
        def __init__(self):
            self.field, self.rows, self.inner = x, [x, x], types.SimpleNamespace(field=x)

        def __call__(self):
            return x * 2

        def __getitem__(self, key):
            return x[key:]

        def __iter__(self):
            yield x

        def both(self):
            return x, {"twice": x * 2}

        derived = property(lambda self: x + 1)

    problem = Problem()
    for callback in (
        lambda: x * 2,
        problem,
        functools.partial(np.ones, 2),
        functools.partial(lambda k: x + k, 1),
        functools.partial(np.random.default_rng(0).random, 2),
    ):
        assert module.count_in_result(callback) == 1
        assert type(callback()) is np.Array
    assert module.count_in_result(problem.both) == 2
    assert [
        module.count_in_attribute(problem, *names.split())
        for names in ("field", "derived", "rows", "inner field")
    ] == [1, 1, 2, 1]
    assert module.count_in_item(problem, 1) == 1
    for items in (
        problem,
        (each for each in [x]),
        map(np.sqrt, [x]),
        collections.deque([x]),
        iter([x]),
        {0: x}.values(),
    ):
        assert module.count_in_iterable(items) == 1

    # Python code keeps our arrays, also when compiled code has called it.
    assert module.call(lambda: type(problem.field * 2) is np.Array and type(np.ones(2)) is np.Array)
    module.append_to_attribute(problem, 5)
    assert list(map(id, problem.rows)) == [id(x), id(x), id(5)]
    assert is_deferred(x)
    assert module.count_in_attributes([types.SimpleNamespace(field=0)] * 99 + [problem]) == 1
    assert list(module.counts_of_results(lambda: x * 2)) == [module.closure()(x)] == [1]
    assert module.count_in_iterable(iter(np.ones((3, 2)))) == 3
    assert module.count_in_result(x.__neg__) == module.count_later(problem)() == 1

    # A callback may recurse as deeply as ever, also one that was kept.
    def descend(depth):
        return depth and 1 + descend(depth - 1)

    assert module.call(descend, 900) == 900
    kept = module.count_later(descend)
    assert (descend(900), kept is not None) == (900, True)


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

    any_place_in_a_container(module)
    whatever_gives_arrays_later(module)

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

    class Spring(module.Model):
        def force(self):
            return -x

    assert Spring().has_ndarray_force()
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
