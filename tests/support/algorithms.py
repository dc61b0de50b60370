"""The GPU's algorithms where they change course: at the ends of tiles, rows and vectors."""

import sys

import numpy

import omnum
from support.checks import on_host, only_on_device
from support.compare import assert_same


def _agree(expression, compare=assert_same, **hosts):
    arrays = {name: on_host(host) for name, host in hosts.items()}
    with numpy.errstate(all="ignore"):
        want = eval(expression, {"np": numpy, **{name: host.copy() for name, host in hosts.items()}})
    try:
        with only_on_device():
            compare(eval(expression, {"np": omnum, **arrays}), want)
    except AssertionError as error:
        operands = {name: f"{host.dtype}{host.shape}" for name, host in hosts.items()}
        raise AssertionError(f"{expression} of {operands}: {error}") from error


def _small(shape, dtype, least=0):
    return numpy.random.default_rng(0).integers(least, 4, shape).astype(dtype)


def _keys(shape, dtype):
    """Any bits at all, with ties, both zeros and NaNs of both signs among them."""
    rng, dtype = numpy.random.default_rng(1), numpy.dtype(dtype)
    keys = numpy.frombuffer(rng.bytes(numpy.prod(shape) * dtype.itemsize), dtype).copy()
    if dtype.kind in "iu":
        special = [0, 1, numpy.iinfo(dtype).min, numpy.iinfo(dtype).max]
    else:
        special = [0.0, -0.0, numpy.nan, -numpy.nan, numpy.inf, -numpy.inf, 1]
    ties = rng.random(keys.size) < 0.2
    keys[ties] = rng.choice(numpy.array(special, dtype), ties.sum())
    return keys.reshape(shape)


def sorts(shapes, *dtypes):
    for dtype in dtypes:
        for shape in shapes:
            _agree("np.sort(x, stable=True)", x=_keys(shape, dtype))
            _agree("x.argsort(stable=True)", x=_keys(shape, dtype))


def quantiles(shapes, *dtypes):
    def compare(got, want):
        assert_same(got, want, zero_signs=False)

    for dtype in dtypes:
        for shape in shapes:
            keys = _keys(shape, dtype)
            for x in keys, numpy.nan_to_num(keys), _small(shape, dtype):
                _agree("np.quantile(x, [0, 0.1, 0.5, 0.93], -1, method='lower')", compare, x=x)
            _agree("np.median(x, -1, overwrite_input=True), np.sort(x)", x=_small(shape, dtype))


def partition_within_a_median():
    """A debugger's own partition is whole, though that of the median which it interrupts is not."""
    x, whole = _small(40_000, "float32"), []

    def trace(frame, *_):
        if frame.f_code.co_name == "_median":
            whole.append(numpy.sort(numpy.asarray(omnum.partition(on_host(x), 5))))

    with only_on_device():
        sys.settrace(trace)
        omnum.median(on_host(x))
        sys.settrace(None)
    assert_same(on_host(whole[0]), numpy.sort(x))


def long_rows(rows, length):
    x = _small((rows, length), "float32")
    _agree("(x - x.max(1, keepdims=True)) / (x + x.min(1, keepdims=True)).sum(1, keepdims=True)", x=x)


def scans(shapes, *dtypes):
    for dtype in dtypes:
        for shape in shapes:
            x = _small(shape, dtype)
            _agree("x.cumsum(-1, x.dtype)", x=x)
            _agree("x[x > 1], np.flatnonzero(x)", x=x)
            _agree("np.maximum.accumulate(x, -1)", x=numpy.arange(x.size).reshape(shape).astype(dtype) - x)
    _agree("x.cumsum()", x=numpy.full(99, -0.0, "float32"))


def products(shapes, *dtypes):
    """Every other factor undoes the one before, so only a product in another order could overflow."""
    for dtype in dtypes:
        for shape in shapes:
            x = numpy.exp2(_small(shape, dtype, -3) * (numpy.finfo(dtype).maxexp // 4))
            x[..., 1::2] = -1 / x[..., :-1:2]
            _agree("x.prod(-1), x.cumprod(-1)", x=x)
            _agree("x.prod(0)", x=x.T.copy())
        ends = numpy.ones((4, 77), dtype)
        ends[0, 9], ends[1, 70], ends[2, 3], ends[3] = 0, numpy.inf, numpy.nan, 2**-16
        _agree("x.prod(1), x.cumprod(1)", x=ends)


def bins(size, *dtypes):
    rng = numpy.random.default_rng(2)
    for dtype in dtypes:
        v = _small(size, dtype, -3)
        for count in (1, 37, size // 5, size):
            i, x = rng.integers(0, count, size), _small(2 * count, dtype)
            _agree("np.add.at(x[::-2], i, v) or x", x=x, i=i, v=v)
            _agree("np.minimum.at(x, i, v) or x", x=x, i=i, v=v)
    tiny = numpy.full(size, numpy.finfo("float32").smallest_subnormal)
    for count in (3, size):
        x = numpy.full(count + 1, -0.0, "float32")
        _agree("np.add.at(x, i, v) or x", x=x, i=rng.integers(0, count, size), v=tiny)


def offsets(rows, cols, *dtypes):
    for dtype in dtypes:
        a = _small((rows, cols), dtype)
        for shift in (1, 2, 3, 7, 15):
            _agree(
                f"np.add(a[1:, {shift}:], b[:-1, :-{shift}], out=a[1:, {shift}:]), a", a=a, b=a[::-1].copy()
            )
            _agree(f"(a[:, {shift}:] > 1) & (b[:, :-{shift}] > 0)", a=a, b=a.astype("uint8"))
            _agree(f"a[:, {shift}:].max(axis=1), a.reshape(-1)[{shift}:].sum(dtype='int64')", a=a)


def rolls(side, dtype):
    laplacian = "sum(np.roll(c, s, axis) for axis in range(3) for s in (1, -1)) - {} * c"
    for factor in (6, 5):
        _agree(laplacian.format(factor), c=_small((side, side + 1, side + 2), dtype))
    _agree("np.roll(v, 5) + np.roll(v, -v.size // 2)", v=_small(side**3, dtype))


def at_scale(dtype):
    """On a real card, where a group has several tiles."""
    shapes = [(20_000_003,), (3, 1_000_001), (5000, 2049), (4001, 4096), (300_000, 7)]
    sorts(shapes[1:] if dtype == "complex64" else shapes, dtype)
    if dtype != "complex64":
        quantiles(shapes[:2], dtype)
        scans(shapes[1:] if dtype == "float32" else shapes, dtype)
        bins(2_000_000, dtype)
        offsets(301, 1023, dtype)
        rolls(99, dtype)
    if dtype.startswith("float"):
        products(shapes, dtype)
