"""What the tests run on a GPU back end: on "opencl:0", or the device that OMNUM_TEST_DEVICE names."""

import collections
import contextlib
import itertools
import warnings

import numpy

import omnum
from differential import modes
from support import spectral
from support.agreement import agree
from support.compare import assert_same, outcome, ulps
from support.edges import defined_casts
from support.engine import DTYPES, counting, settings
from support.tilings import TILED_DTYPES, random_tilings
from support.ufuncs import UFUNCS, assert_agrees, edge_operands, is_left_to_numpy

DEVICE = modes.GPU
# Table 7.1 of the OpenCL 1.2 specification, where it allows more than 4 ULP. CUDA and HIP keep within it.
BOUNDS = collections.defaultdict(
    lambda: 4, power=16, float_power=16, tan=5, arctan=5, arctan2=6, tanh=5, arctanh=5
)


@contextlib.contextmanager
def only_on_device():
    """Asserts that kernels ran there, and none on the CPU."""
    before = omnum.stats()["kernels"]
    with (
        omnum.use(DEVICE),
        settings(fallback="raise"),
        numpy.errstate(all="ignore"),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("error")
        yield
        omnum.synchronize()
    launched = omnum.stats()["kernels"] - before
    assert set(launched) == {DEVICE}, launched


def on_host(x):
    """It takes no kernel."""
    return omnum.asarray(x.copy())


def in_few_kernels(tasks):
    """The result of each (function, operands). Compiling is slow, so those of a dtype share a kernel."""
    groups = collections.defaultdict(list)
    for number, (function, operands) in enumerate(tasks):
        dtypes = (function(*map(on_host, operands)).dtype, *(x.dtype for x in operands))
        groups[dtypes].append(number)
    for numbers in groups.values():
        inputs = [
            on_host(numpy.concatenate(each)) for each in zip(*(tasks[n][1] for n in numbers), strict=True)
        ]
        owners = numpy.repeat(numbers, [len(tasks[n][1][0]) for n in numbers]).astype("int16")
        which, result = on_host(owners), tasks[numbers[0]][0](*inputs)
        for number in numbers[1:]:
            result = omnum.where(which == number, tasks[number][0](*inputs), result)
        for number in numbers:
            yield number, numpy.asarray(result)[owners == number]


def operations(*dtypes):
    for dtype in dtypes:
        cases = []
        for ufunc in UFUNCS:
            operands = edge_operands(ufunc, dtype)
            with numpy.errstate(all="ignore"):
                want = outcome(ufunc, *operands)
            if ufunc.nout == 1 and not isinstance(want, type) and not is_left_to_numpy(ufunc, want, operands):
                cases.append((ufunc, operands, want))

        def ours(ufunc):
            # In a shared kernel, the other operations' negative operands would be exponents too.
            is_guarded = ufunc is numpy.power and numpy.dtype(dtype).kind == "i"  # noqa: B023
            return (lambda a, b: a ** omnum.maximum(b, 0)) if is_guarded else getattr(omnum, ufunc.__name__)

        problems = []
        with only_on_device():
            for number, got in in_few_kernels([(ours(ufunc), operands) for ufunc, operands, _ in cases]):
                ufunc, operands, want = cases[number]
                try:
                    assert_agrees(ufunc, got, want, operands, BOUNDS[ufunc.__name__])
                except AssertionError as error:
                    problems.append(f"{ufunc.__name__} of {dtype}: {error}")
        assert not problems, "\n".join(problems)


def casts(*sources, targets=DTYPES):
    for values, target in defined_casts(sources, targets):
        with only_on_device():
            assert_same(on_host(values).astype(target), values.astype(target))


def rounding():
    """What a GPU's compiler would do otherwise by default: contract, and divide or take roots roughly."""
    a, b, c = numpy.random.default_rng(0).random((3, 70_001), "float32") + 0.1
    x, y, z = map(on_host, (a, b, c))
    halves = numpy.arange(2**16, dtype="uint16").view("float16")
    with only_on_device():
        assert_same(x * y + z, a * b + c)
        assert_same(omnum.sqrt(x) / y, numpy.sqrt(a) / b)
        assert_same(x * 1e-39 * y, a * 1e-39 * b)
        ties = (halves[:-1].astype("float64") + halves[1:]) / 2
        near = numpy.concatenate([ties, numpy.nextafter(ties, 0), numpy.nextafter(ties, numpy.inf)])
        assert_same(on_host(near).astype("float16"), near.astype("float16"))
        with omnum.fast_math():
            assert ulps(numpy.asarray(x * y + z), a.astype(float) * b + c).max() <= 1
            assert (
                abs(
                    numpy.asarray(omnum.exp(x) + omnum.log(y) * omnum.sin(z))
                    - (numpy.exp(a) + numpy.log(b) * numpy.sin(c))
                ).max()
                < 1e-3
            )
        for shape, axis in [((2**23,), 0), ((2**21, 3), 0), ((2**13, 500), 0), ((2000, 2000), 1)]:
            data = numpy.random.default_rng(5).random(shape, "float32") * 1e-3 + 0.1
            exact = data.sum(axis, "float64")
            assert (
                abs(numpy.asarray(on_host(data).sum(axis)) - exact)
                <= numpy.log2(shape[axis]) * 2.0**-24 * exact
            ).all()


# `a` is rows by cols, `t` its transpose in memory of its own, and `v` is flat. All hold small whole numbers.
FAMILIES = {
    "map": [
        "v * v + v",
        "a[1:, 1:] - a[:-1, :-1] * a[0, 1:] + a[1:, :1]",
        "v[::-1] + v + np.arange(v.size, dtype='int32').astype(v.dtype)",
        "np.where(a > 1, a, 7).astype('uint8')",
        "v[: v.size // 3 * 3].reshape(-1, 3) * v[:3]",
        "np.add(a[1:], a[:-1], out=a[1:])",
        "a[2:, 1:-1] * a[:-2, 1:-1] + a[1:-1, 1:-1] - a[1:-1, 2:] * a[:-2, 2:]",
        "np.roll(a, 1, 0) - np.roll(a, -1, 1) * np.roll(a, -1, 0) + a",
    ],
    "transpose": ["a + t.T", "a[: len(a) // 2 * 2].reshape(2, -1, a.shape[1]).transpose(0, 2, 1).copy()"],
    "reduction": [
        "(v * v).sum()",
        "a.sum(axis=0)",
        "a[:, 1:].max(axis=1)",
        "v[: v.size // 3 * 3].reshape(-1, 3).min(axis=0)",
        "v[: v.size // 35 * 35].reshape(5, -1, 7).sum(axis=(0, 2))",
        "(v + (np.arange(v.size, dtype='int32') // 50 % 7).astype(v.dtype)).argmax()",
        "a.argmin(axis=0)",
        "np.count_nonzero(a, axis=1)",
        "(a % 2 * 2 - 1).prod(axis=1)",
    ],
    "stages": [
        "a - (a - a.max(axis=1, keepdims=True)).sum(axis=1, keepdims=True)",
        "np.subtract(a, a.sum(axis=1, keepdims=True), out=a)",
    ],
    "product": ["a @ t", "t[1:] @ a[:, ::2]", "np.stack([t, t[::-1]]) @ t.T", "a @ a[0]", "a[:, 0] @ a"],
}


# `i` has as many positions as `v`, with repeats, and some are negative.
IRREGULAR = {
    "lookup": ["v[i] + v", "t[:, i[:9] % len(a)]"],
    "assignment": ["a.reshape(-1).__setitem__(i, v) or a", "a.__setitem__(i[:50] % len(a), t[1, 1:2]) or a"],
    "combination": ["np.add.at(v, i, a.reshape(-1)) or v", "np.maximum.at(a, i[: len(a)] % 3, t.T) or a"],
    "compression": ["v[v != 1]", "np.flatnonzero(a == 0)"],
    "scan": ["v.cumsum()", "np.maximum.accumulate(a)", "a.cumsum(1, a.dtype)"],
    "sort": ["np.sort(v)", "a.argsort(stable=True)"],
}


def irregular(rows, cols, dtype="float32"):
    # These round at each step in NumPy, or have no atomic operation, and so are left to it.
    left = {"float16": ("combination", "scan"), "complex": ("combination",)}
    only = [name for name in IRREGULAR if not any(kind in dtype and name in left[kind] for kind in left)]
    families(rows, cols, dtype, only)


def families(rows, cols, dtype="float32", only=FAMILIES):
    rng = numpy.random.default_rng(rows)
    a, i = rng.integers(0, 4, (rows, cols)).astype(dtype), rng.integers(-9, rows * cols, rows * cols)
    for expression in itertools.chain.from_iterable((FAMILIES | IRREGULAR)[name] for name in only):
        hosts = {"a": a.copy(), "t": a.T.copy(), "v": a.flatten(), "i": i}
        arrays = {name: on_host(host) for name, host in hosts.items()}
        omnum.synchronize()
        if a.dtype.kind == "c" and "uint8" in expression:
            continue
        want = outcome(eval, expression, {"np": numpy, **hosts})
        if isinstance(want, type):
            continue
        try:
            with only_on_device():
                assert_same(eval(expression, {"np": omnum, **arrays}), want)
        except AssertionError as error:
            raise AssertionError(f"{expression}: {error}") from error


def generators(count=5001):
    """The bits are NumPy's, or else the CPU engine's."""
    ours, theirs = omnum.random.default_rng(1), numpy.random.default_rng(1)

    def philox(rng):
        return rng.random(count, "float32"), rng.integers(-3, 2**63, count), rng.standard_normal(count)

    want = tuple(map(numpy.asarray, philox(omnum.gpu.DeviceRNG(5, "cpu"))))
    with only_on_device():
        for dtype in ("float32", "float64", "float32"):
            assert_same(ours.random(count, dtype), theirs.random(count, dtype))
        got = philox(omnum.gpu.DeviceRNG(5))
        assert_same(got[:2], want[:2])
        assert abs(numpy.asarray(got[2]) - want[2]).max() < 1e-14
    assert ours.bit_generator.state == theirs.bit_generator.state


def draws(count, *expressions):
    """Each is on `r`, the legacy generator, or `g`. It must have NumPy's numbers and state."""
    for expression in expressions:
        ours, theirs = ({"n": count, "r": np.random, "g": np.random.default_rng(4)} for np in (omnum, numpy))

        def drawn(names, expression=expression):
            names["r"].seed(3), names["r"].randn(), names["g"].integers(5, dtype="int32")
            values = eval(expression, names)
            return values, (names["r"].randn(), names["r"].rand(), names["g"].bit_generator.state)

        want, after = drawn(theirs)
        with omnum.use(DEVICE), counting() as change:
            got, ours_after = drawn(ours)
            omnum.synchronize()
        assert change["bytes_to_device"] < 100_000, expression
        assert change["kernels"] > 0, expression
        assert (ours_after, got.dtype) == (after, want.dtype), expression
        numpy.testing.assert_allclose(numpy.asarray(got), want, 1e-14, err_msg=expression)


DRAWS = [
    *(f"r.{call}" for call in ("rand(n)", "randn(n + 1)", "exponential(2, n)", "randint(-3, 1000, n)")),
    *(f"g.{call}" for call in ("standard_normal(n)", "exponential(2, n)", "integers(0, 1000, n)")),
    *(f"{name}.{call}" for name in "rg" for call in ("binomial(1, 0.8, n)", "choice(2, n, p=[0.3, 0.7])")),
]


def composed():
    """Those that the CPU leaves to NumPy."""
    x = numpy.random.default_rng(0).integers(0, 9, (7, 11))
    with only_on_device():
        agree("np.repeat(a, a[0], 1), np.bitwise_xor.reduce(a, 1), np.fmax.reduce(a / 2, None)", x)


def transforms(lengths, calls=0, dtypes=("complex64", "complex128"), elements=2000):
    """Of those lengths, and then so many random calls."""
    with only_on_device():
        spectral.check_accuracy(lengths, dtypes, elements=elements, on_gpu=True)
        spectral.check_random_calls(calls, dtypes=[*dtypes, "int16"], longest=12)


def planes_of_powers():
    with only_on_device():
        for shape, name in itertools.product([(64, 128), (2048, 64)], ["ifft2", "rfft2", "irfft2"]):
            host = spectral.sample(shape, "float64" if name == "rfft2" else "complex128")
            got, want = (getattr(np.fft, name)(x, shape) for np, x in ((omnum, on_host(host)), (numpy, host)))
            spectral.assert_close(got, want)


def factorisations(shapes, dtypes=("float64", "complex128")):
    """Each shape is a count and a side."""
    with only_on_device(), counting() as change:
        for (count, size), dtype in itertools.product(shapes, dtypes):
            spectral.check_factorisations(count, size, dtype, 1e5)
    assert change["delegated"] == 0


def differential(mode, first, count):
    modes.run(mode, range(first, first + count))
    assert omnum.stats()["kernels"][DEVICE] > count


def products(expressions, dtypes=DTYPES[-4:]):
    """`a` is 49 by 53, `b` 53 by 47, `c` 49 by 47, and `s` a stack of three like `a`."""
    rng = numpy.random.default_rng(0)
    shapes = {"a": (49, 53), "b": (53, 47), "c": (49, 47), "s": (3, 49, 53)}
    for dtype, expression in itertools.product(dtypes, expressions):
        parts = [1, 1j] if "complex" in dtype else [1, 0]
        hosts = {
            name: (rng.integers(-9, 9, (*shape, 2)) @ parts).astype(dtype) for name, shape in shapes.items()
        }
        arrays = {name: on_host(host) for name, host in hosts.items()}
        with only_on_device():
            assert (numpy.asarray(eval(expression, arrays)) == eval(expression, hosts)).all(), expression


def tilings(first, count, dtypes=TILED_DTYPES):
    random_tilings(DEVICE, first, count, dtypes)
