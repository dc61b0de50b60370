"""Random functions whose statements use ndarrays that others write, and scalars that escape in every way."""

import contextlib
import random
import sys

import numpy

import omnum
from omnum import _native
from support.engine import delayed_device, settings

SIDE = 6
# `d` and `e` are ndarrays, `x` and `y` are the library's own, and `s` and `t` are scalars.
ARRAYS = ["d", "d", "e", "x", "y", "d[::-1]", "e.T", "spy.alias", "table['d']", "pair[1]", "cell", "GLOBAL"]
SCALARS = ["2.0", "k", "x.max()", "y.sum()", "x[1, 2]", "y[k, 0]", "np.min(y)", "d[0, 0]", "x[0] @ y[1]"]
# Each of these writes `d`, or looks at what it is given.
MEDDLING = [
    "touch({})",
    "({} + spy.computed)",
    "({} - spy[0])",
    "({} * spy)",
    "(spy * {})",
    "({} + np.add(d, 1, out=d)[0, 0])",
    "({} + np.add(d, 1, d)[0, 0])",
    "({} + (np.copyto(d, 3), 1)[1])",
    "({} + (d.fill(2), 1)[1])",
    "(kept := {})",
    "[{}, touch(1)][0]",
    "({} if k else 1)",
    "(\n{}\n+ 1\n)",
]
OF_ARRAYS = [
    "({} + {})",
    "({} - {})",
    "({} * {} % 7)",
    "np.maximum({}, {})",
    "np.where({} > 3, {}, 1.0)",
    "-{}",
    "abs({})",
    "{}.T",
    "{}[::-1]",
    "np.transpose({})",
    "np.asarray({})",
    "np.atleast_2d({}, x)[0]",
    "({} - {}.sum(axis=0))",
    "({} - {}.max())",
    "(boxed({}) * 2)[0]",
    "sum([{}, {}])",
]
OF_SCALARS = ["({} + {})", "({} - {})", "({} * 0.5)", "({} / 4)", "-{}", "abs({})", "np.maximum({}, {})"]
STATEMENTS = [
    "r = {array}",
    "r = {array}; d += 1",
    "r = kept = {array}; d[0] = 4; log(kept)",
    "log({array})",
    "d[...] = {array}",
    "d[::-1] = {array}",
    "d += {array}",
    "spy.alias -= {array}",
    "x += {array}",
    "y[::-1] = {array}",
    "r, d[:] = {array}, 5",
    "d[1, 2] += 1",
    "d %= 7; x %= 7; y %= 7",
    "try: r = {array} + missing\n    except NameError: d += 1",
    "try: r = {array} + np.ones(SIDE + 1)\n    except ValueError: d += 1",
    "log(r)",
    "x[0, 0] = {scalar}",
    "x[1, 1] += {scalar}",
    "y[2] = {scalar}",
    "whole[0] = {scalar}",
    "d[0, 1] = {scalar}",
    "x *= {scalar} * 0",
    "log({scalar})",
    "log([{scalar} * 2])",
    "log(repr({scalar} + 1))",
    "{name} = {scalar}; x += {name} * y; y -= {name}",
    "{name} = {scalar}; x += {name}; log({name})",
    "{name} = {scalar}; x += {name}; log(peek('{name}'))",
    "{name} = {scalar}; other = {name}; {name} += 1; x += other",
    "{name} = {scalar}; r = spy * {name}",
    "{name} = x[2, 2]; x[2, 2] = 1; y += {name}",
    "for _ in 0, 1:\n        if _: log({name})\n        {name} = {scalar}; x += {name}",
]


def scalar(rng, depth):
    if depth == 0 or rng.random() < 0.3:
        return rng.choice(SCALARS)
    form = rng.choice(MEDDLING if rng.random() < 0.15 else OF_SCALARS)
    return form.format(*(scalar(rng, depth - 1) for _ in range(form.count("{}"))))


def array(rng, depth):
    if depth == 0:
        return rng.choice(ARRAYS)
    if rng.random() < 0.25:
        return f"({array(rng, depth - 1)} {rng.choice('+-*')} {scalar(rng, 1)} / 2)"
    form = rng.choice(rng.choice([MEDDLING, OF_ARRAYS, OF_ARRAYS[:3], OF_ARRAYS[:3]]))
    parts = [array(rng, rng.randrange(depth)) for _ in range(form.count("{}"))]
    return "(" + form.format(*(f"({part})" for part in parts)) + ")"


def program(seed):
    rng = random.Random(seed)
    lines = [
        rng.choice(STATEMENTS).format(array=array(rng, 3), scalar=scalar(rng, 2), name=f"s{number}")
        for number in range(8)
    ]
    return function_of(lines)


def function_of(lines):
    head = "def outer(cell):\n  def main(d, e, x, y, spy, table, pair, whole, k):\n    r = kept = 0"
    return "\n    ".join([head, *lines, "return r, kept"]) + "\n  return main"


def described(value):
    if isinstance(value, list | tuple):
        return [described(each) for each in value]
    return value.__class__.__name__, numpy.asarray(value).tolist()


def outcome(source, np, is_traced):
    """All that the program logs, and its arrays at the end."""
    d, e = (numpy.arange(SIDE * SIDE).reshape(SIDE, SIDE) % n + 0.0 for n in (5, 7))
    x, y, whole, seen = np.array(e) + 1, np.array(d) * 2, np.arange(3), []

    def touch(value):
        numpy.add(d, 1, out=d)
        seen.append(described(value))
        return value

    class Spy:
        __array_ufunc__ = None
        computed = property(lambda _: touch(1))

        def __getitem__(self, _):
            return touch(2)

        def __mul__(self, other):
            return touch(other)

        __rmul__ = __mul__

    def boxed(value):
        box = numpy.empty(1, object)
        box[0] = numpy.array(value)
        return box

    def trace(frame, event, _):
        if frame.f_code.co_name == "main":
            d[0, 0] += event == "line"
            return trace

    spy = Spy()
    spy.alias = d[:]
    names = {"__name__": "program", "np": np, "SIDE": SIDE, "GLOBAL": d.T, "touch": touch, "boxed": boxed}
    names |= {"log": lambda value: seen.append(described(value))}
    names |= {"peek": lambda name: sys._getframe(1).f_locals[name]}
    exec(source, names)
    before = sys.gettrace()
    sys.settrace(trace if is_traced else None)
    try:
        result = names["outer"](d[:, ::-1])(d, e, x, y, spy, {"d": d}, (e, d), whole, 1)
    finally:
        sys.settrace(before)
    d += 1
    return seen, described([result, d, e, x, y, whole])


@contextlib.contextmanager
def taking_operators():
    """As under `omnum run`, where the module `program` is the user's."""
    _native.take_ndarray_operators(lambda names: names.get("__name__") == "program")
    try:
        yield
    finally:
        _native.take_ndarray_operators(None)


def differs(seed, device):
    return if_it_differs(program(seed), device, is_traced=seed % 8 == 0)


def if_it_differs(source, device, is_traced=False):
    expected = outcome(source, numpy, is_traced)
    delayed_device()
    with settings(min_size=0), omnum.use(device), taking_operators():
        return source if outcome(source, omnum, is_traced) != expected else None
