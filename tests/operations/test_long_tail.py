"""`where=`, and the composed functions beyond the common ones, against NumPy and with no fallback."""

import itertools
import warnings

import numpy
import pytest

import omnum
import omnum.ma
from support.agreement import listed
from support.compare import assert_same, outcome
from support.edges import edges, pairs
from support.engine import counting, delayed_device, settings

# In `a` and `b` of shape (6, 5, 3), the mask `m`, and the vectors `x` and `y`. All hold small whole numbers.
EXACT = """
    np.add(a, b, out=a.copy(), where=m); np.multiply(a, 2, out=b.copy(), where=m[0]); np.less(a, 2, out=m.copy(), where=~m)
    np.divide(a, b, out=np.zeros(a.shape), where=b != 0); np.power(a, b, out=a.copy(), where=b >= 0); np.add(a, 1, a, where=False)
    np.copyto(a, b, where=m) or a; np.copyto(a, 7, where=m[0, 0]) or a; np.copyto(a, b * 1.5 % 3, 'unsafe', m) or a
    a.sum(where=m); np.sum(a, 1, where=m[0], initial=3, keepdims=True); a.max(initial=1, where=m); np.amin(a, 0, initial=2)
    np.prod(a % 2 + 1, 2, where=m); np.add.reduce(a, initial=1); a.all(1, where=m); np.any(a, where=m); np.mean(a, where=m)
    np.add.reduceat(x, np.arange(2, 80, 7)); np.maximum.reduceat(a, [0, 2, 4]); np.add.reduceat(a, [1, 3], 1)
    np.gradient(a); np.gradient(a, 0.5, axis=1, edge_order=2); np.gradient(x, np.arange(90) ** 2); np.ediff1d(a, to_end=x[:2])
    np.trapezoid(a, dx=0.5); np.trapezoid(x, y); np.average(a, 0, b * b + 1); np.ptp(a, 1); np.polyval([2, 0, 1], a)
    np.interp(a / 3, [-1, 0.5, 1], [3, 1, 2]); np.interp(x, np.arange(4.0), y[:4], -1, 9); np.digitize(a, [0, 2, 3], True)
    [np.convolve(x, y[:n], mode) for n in (1, 4, 7) for mode in ('full', 'same', 'valid')]; np.convolve(y[:4], x, 'same')
    [np.correlate(x, y[:n], mode) for n in (1, 4, 7) for mode in ('full', 'same', 'valid')]
    np.cross(a, b); np.vecdot(a, b); np.vecdot(a, b[0], axis=-2); np.inner(a, b[0]); np.inner(a, x[:3]); np.vdot(a, b)
    np.kron(a[0], b[1]); np.trace(a); a.trace(1, 1, 2); np.linalg.outer(x, y); np.linalg.matmul(a, b.mT); np.linalg.trace(a)
    np.select([a > 2, m], [a, b], 9); np.choose(a.astype(int) % 3, [a, b, x[:3]]); np.choose(m, (a, b), mode='clip')
    np.piecewise(a, [m, a > 2], [lambda t: t * 2, 1, 5]); np.nan_to_num(a); np.isreal(a); np.fix(a / 2); np.unwrap(x * 2.0)
    np.extract(m, a); np.compress(x > 1, a); a.compress([1, 0, 1], 1); np.place(a, m, y[:7]) or a; np.place(a, m, 4) or a
    np.putmask(a, m, b) or a; np.putmask(a, m, [1, 2]) or a; np.put(x, np.arange(-9, 200, 3), y[:5], mode='wrap') or x
    np.isin(a, y[:3]); np.isin(a * b, np.arange(0, 60, 3), invert=True); np.isin(a, np.arange(20) * 50 + 2); np.lexsort((x, y))
    np.union1d(a, x[:4] * 3); np.intersect1d(a, b * 2); np.setxor1d(a, b * 2); np.setdiff1d(a, [1]); np.unique_all(a)
    np.median(a); np.median(a, 1); np.percentile(a, [5, 50]); np.quantile(a, 0.3, (0, 2), method='nearest', keepdims=True)
    np.nanmedian(np.where(m, a, np.nan)); np.nanquantile(a / 1, 0.25, 1); np.partition(a, [1, 2]); np.diag(a[0], 1); a[np.array(2)]
    np.append(a, b); np.append(a, b, 1); np.dstack((a, b)); np.block([[a[0], b[0]], [b[1], a[1]]]); np.delete(a, 2, 1)
    np.delete(x, [1, 5]); np.insert(a, 1, 7, 0); np.insert(x, [2, 2, 9], y[:3]); np.histogram2d(x, y, 3); np.array_equiv(a, a)
    np.unravel_index(np.arange(90), a.shape, 'F'); np.ravel_multi_index((m, np.arange(3)), (2, 2), 'clip')
    np.mgrid[0:3, 1:9:2]; np.mgrid[0:1:5j, -1:2:0.5]; np.indices((2, 3), a.dtype)
    np.eye(4, 6, 1, a.dtype); np.eye(5, k=-2); np.eye(3, k=4); np.identity(3); np.tri(4, 5, -1, bool); np.diag(x, -2); np.diagflat(a[0])
    np.fill_diagonal(a[0], 9) or a; np.fill_diagonal(a[1], y[:3]) or a; np.trim_zeros(x // 4); np.trim_zeros(x // 3, 'b')
    np.sort_complex(x); np.real_if_close(a + 0j); np.histogram_bin_edges(a, 4); np.nansum(a / 1, 0, out=b[0] / 1)
    np.nanmedian(np.where(a == 1, np.nan, a / 1), 0); np.nanpercentile(np.where(a == 1, np.nan, a.astype(float)), [0, 30, 75, 100], 0)
    np.matmul(a, b.mT, out=np.zeros((6, 5, 5), complex)); np.clip(a, 1, 3, out=np.zeros(a.shape)); np.choose(m, [a, b], out=a.copy())
"""  # noqa: E501
ROUNDED = """
    np.sinc(a / 3); np.angle(a + 1j * b, True); np.cov(a[0]); np.corrcoef(x, y); a.std(0, where=~m, ddof=1)
    np.linalg.vector_norm(a, axis=(0, 1)); np.i0(x)
"""
ERRORS = """
    np.add(a, b, out=a, where=b); np.add(a, b, out=a[0], where=m); np.add(a, 0.5, out=m, where=m); a.max(where=m)
    np.copyto(a[0], 1, where=m); a.sum(where=m[:2]); np.interp(x, [1, 2], [1]); np.convolve(x, []); np.convolve(x, y, 'wide')
    np.choose(m + 2, [a, b]); np.put(x, np.arange(200), 1); np.partition(x, [1, 90]); np.percentile(a, 101); np.vecdot(a, x)
    np.unravel_index(np.arange(91), a.shape); np.place(a, m[0], 1); np.add.reduceat(x, [0, 90]); np.gradient(a[:1])
"""  # noqa: E501
DTYPES = ["int8", "uint16", "int64", "float32", "float64"]


def results(program, dtype, order):
    for np in numpy, omnum:
        rng = numpy.random.default_rng(0)
        a, b, x, y = (
            np.array(rng.integers(0, 5, shape).astype(dtype), order=order)
            for shape in [(6, 5, 3)] * 2 + [90] * 2
        )
        m = np.array(rng.random(a.shape) < 0.3)
        yield outcome(eval, program, {"np": np, "a": a, "b": b, "x": x, "y": y, "m": m})


def without_layout(result):
    if isinstance(result, tuple | list):
        return [without_layout(each) for each in result]
    return numpy.array(result, order="C") if isinstance(result, numpy.ndarray) else result


@pytest.mark.parametrize("program", listed(EXACT), ids=lambda text: text[:40])
def test_it_has_numpys_values(program):
    for dtype, order in itertools.product(DTYPES, "CF"):
        with settings(min_size=0), counting() as change:
            expected, got = results(program, dtype, order)
        assert not isinstance(expected, type)
        assert_same(without_layout(got), without_layout(expected), zero_signs=False)
        needs_c_order = "reduceat(a" in program or "fill_diagonal" in program
        assert change["fallbacks"] == (needs_c_order and order == "F"), (dtype, order)


@pytest.mark.parametrize("program", listed(ROUNDED), ids=lambda text: text[:40])
def test_it_is_close_to_numpy(program):
    for dtype in "int64", "float32":
        with settings(min_size=0, fallback="raise"):
            expected, got = results(program, dtype, "C")
        tolerance = 16 * numpy.finfo(expected.dtype).eps
        numpy.testing.assert_allclose(got, expected, tolerance, tolerance, strict=True)


@pytest.mark.parametrize("program", listed(ERRORS), ids=lambda text: text[:40])
def test_it_has_numpys_error(program):
    with settings(min_size=0):
        expected, got = results(program, "float64", "C")
    assert isinstance(expected, type)
    assert got is expected


@pytest.mark.usefixtures("either_path")
@pytest.mark.parametrize("name", ["divide", "floor_divide", "power", "multiply", "log", "arctanh", "sqrt"])
def test_only_the_elements_of_the_mask_warn(name):
    operands = pairs("float64", "float64")[: getattr(numpy, name).nin]
    with numpy.errstate(all="ignore"):
        is_harmless = numpy.isfinite(getattr(numpy, name)(*operands).astype("float32"))
    is_harmless &= numpy.isfinite(operands).all(0)
    for mask in is_harmless, ~is_harmless:
        seen = []
        for np in numpy, omnum:
            with (
                warnings.catch_warnings(record=True) as caught,
                settings(min_size=omnum._native.min_size(), fallback="raise"),
            ):
                warnings.simplefilter("default")
                out = getattr(np, name)(
                    *map(np.array, operands), out=np.full(mask.shape, 7, "float32"), where=np.array(mask)
                )
                seen.append((numpy.array(out), {str(each.message).split(" in ")[0] for each in caught}))
        numpy.testing.assert_allclose(seen[1][0], seen[0][0], 1e-6)
        assert seen[1][1] == seen[0][1]


@pytest.mark.usefixtures("quietly")
def test_edge_values():
    values = edges("float64")
    for program in listed("""
        np.interp(a, [-1, 0, 3e300], [-0.0, -0.0, 5]); np.nan_to_num(a, nan=2, neginf=3); np.isin(a, a[::2]); np.isposinf(a)
        np.median(a); np.nanmedian(a); np.digitize(a, [3, 0, -1]); a.max(initial=0, where=a < 9); np.convolve(a, [1, 2.0])
    """):  # noqa: E501
        with settings(min_size=0, fallback="raise"):
            got = eval(program, {"np": omnum, "a": omnum.array(values)})
        assert_same(got, eval(program, {"np": numpy, "a": values}))


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize("name", ["exp", "log", "sin", "cos", "tan", "sinh", "cosh", "tanh"])
def test_complex_functions_are_within_four_ulp_by_norm(name, dtype):
    rng = numpy.random.default_rng(0)
    z = rng.normal(size=(60_000, 2)) @ [1, 1j] * 10 ** rng.uniform(-6, 1, 60_000)
    z = numpy.concatenate([z, 1 + z, numpy.exp(1j * z.real), [-1, complex(-1, -0.0)]]).astype(dtype)
    z = z[abs(z) < 20]
    with settings(fallback="raise"):
        got = numpy.array(getattr(omnum, name)(omnum.array(z)))
    exact = getattr(numpy, name)(z.astype("clongdouble"))
    assert got.dtype == dtype
    assert (abs(got - exact) <= 4 * numpy.finfo(dtype).eps * abs(exact)).all()

    special = numpy.resize(edges(dtype), 60_000)
    if name == "exp":  # It has no whole array left to NumPy, but only the elements that are special.
        special = special[~numpy.isfinite(special) | (abs(special.real) > 1000)]
    with numpy.errstate(all="ignore"):
        assert_same(getattr(omnum, name)(omnum.array(special)), getattr(numpy, name)(special))


@pytest.mark.parametrize(
    "exponent", [3, -4, 7.0, 1.5, 0.3 - 2j, numpy.linspace(0.1, 0.9, 60_000)], ids=numpy.size
)
def test_complex_powers(exponent):
    z = numpy.random.default_rng(0).normal(size=(60_000, 2)) @ [1, 1j]
    with settings(fallback="raise"):
        got = omnum.array(z) ** exponent
    numpy.testing.assert_allclose(got, z**exponent, 1e-14, strict=True)


@pytest.mark.usefixtures("quietly")
def test_what_only_a_device_composes_stays_on_it():
    delayed_device()
    floats = edges("float64")
    for program in listed("""
        np.packbits(k > 2); np.packbits(k, 0, 'little'); np.unpackbits(k); np.unpackbits(k, 0, bitorder='little')
        np.frexp(x); np.frexp(x.astype('f4')); np.spacing(x); np.vander(k[0], 4); np.vander(k[0] / 2, increasing=True)
        np.resize(k, (9, 9)); np.add.reduceat(k, [1, 2, 4]); np.maximum.reduceat(k / 2, [0, 3, 4], 1); np.eye(70, 80, 3)
        np.sort(k.argpartition(2), 1)
    """):  # noqa: E501
        counts = numpy.arange(35, dtype="uint8").reshape(5, 7) * 3 % 11
        with omnum.use("test"), settings(fallback="raise"), counting() as change:
            got = eval(program, {"np": omnum, "k": omnum.array(counts) + 0, "x": omnum.array(floats) * 1})
            omnum.synchronize()
        assert change["delegated"] == 0, program
        assert_same(
            without_layout(got), without_layout(eval(program, {"np": numpy, "k": counts, "x": floats}))
        )


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "uint64"])
def test_selection_partitions_at_each_place(dtype, threads):
    rng = numpy.random.default_rng(0)
    for shape, spread in itertools.product([(150_001,), (40, 3001), (900, 50)], [1, 3, 10**6]):
        values = rng.integers(0, spread, shape).astype(dtype)
        if spread == 3 and values.dtype.kind == "f":
            values[rng.random(shape) < 0.3] = numpy.nan
        length = shape[-1]
        places = sorted({*rng.integers(0, length, rng.integers(1, 5)).tolist(), *[length - 1] * (spread > 1)})
        with settings(threads=threads):
            got = numpy.array(omnum._native.select(omnum.array(values), -1, places, False))
        for start, stop in itertools.pairwise(
            [0, *(end for place in places for end in (place, place + 1)), length]
        ):
            assert_same(numpy.sort(got[..., start:stop]), numpy.sort(values)[..., start:stop].copy())


def test_a_thin_product_of_mixed_dtypes_makes_no_copy_of_the_matrix():
    rng = numpy.random.default_rng(0)
    weights, x = rng.random((700, 300), "float32"), rng.random((1, 2, 300))
    ours = omnum.array(weights)
    for program in "x @ w.T", "w @ x[0].T", "w.dot(x[0, 0])":
        with counting() as change:
            got = numpy.asarray(eval(program, {"w": ours, "x": omnum.array(x)}))
        assert change["bytes_allocated"] < weights.nbytes
        numpy.testing.assert_allclose(got, eval(program, {"w": weights, "x": x}), 1e-14, strict=True)


@pytest.mark.parametrize(
    ("program", "cause"),
    [
        ("np.pad(x, 1, 'median')", "argument 3, 'median'"),
        ("np.pad(x, 1, 'reflect', reflect_type='odd')", "argument reflect_type='odd'"),
        ("np.add(x, 1, order='F')", "argument order='F'"),
        (
            "np.add(x, np.ones(5, 'longdouble'))",
            rf"argument 2, <an array of {numpy.dtype('g')}, shape \(5,\)>",
        ),
        ("np.nanmax(x, initial=9)", "argument initial=9"),
    ],
)
def test_a_fallback_names_the_argument_that_caused_it(program, cause):
    with settings(min_size=0, fallback="raise"), pytest.raises(omnum.FallbackError, match=cause):
        eval(program, {"np": omnum, "x": omnum.ones(5)})


@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_argsort_on_several_threads(dtype):
    values = numpy.random.default_rng(0).integers(0, 5000, 300_001).astype(dtype)
    values[::97] = numpy.nan if dtype == "float32" else -1
    with settings(threads=3):
        assert_same(omnum.argsort(omnum.array(values), stable=True), numpy.argsort(values, stable=True))
        order = numpy.asarray(omnum.argsort(omnum.array(values)))
    assert_same(values[order], numpy.sort(values))
    assert_same(numpy.sort(order), numpy.arange(len(values)))


def test_a_call_that_numpy_runs_by_choice_is_counted_and_shown():
    x = omnum.array(numpy.ones(100_000))
    with omnum.profile() as profile, counting() as change:
        omnum.pad(x, 1)
    assert (change["delegated"], change["fallbacks"]) == (1, 0)
    assert "1 x left to NumPy, which is quicker: pad" in profile.report()


OVER_EMPTY_LINES = """
    np.nanmean(a, 0); np.nanmean(a * 1j, 0, keepdims=True); np.nanvar(a, 0); np.nanvar(a, 0, ddof=7); np.nanvar(a, 0, ddof=-1)
    np.nanstd(a, (0, 2), keepdims=True); np.nanmin(a + 1, 0); np.nanmax(a + 1, 2, keepdims=True); np.nanmedian(a, 0)
    np.nanmedian(a, 2); np.nanpercentile(a.astype(float), [10, 50], 0); np.nanquantile(a.astype(float), 1.0, 2)
"""  # noqa: E501


@pytest.mark.parametrize("program", listed(OVER_EMPTY_LINES))
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_lines_of_nans_warn_as_numpys_do_and_need_no_fallback(program, dtype):
    rng = numpy.random.default_rng(0)
    values = numpy.where(rng.random((9, 5, 700)) < 0.3, numpy.nan, rng.random((9, 5, 700))).astype(dtype)
    values[:, 1] = values[:, :, 4] = numpy.nan
    found = []
    for np in numpy, omnum:
        with settings(min_size=0, fallback="raise"), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("default")
            result = numpy.array(eval(program, {"np": np, "a": np.array(values)}))
        found.append((result, [(each.category, str(each.message)) for each in caught]))
    assert {each.filename for each in caught} == (set() if "ddof=-1" in program else {"<string>"})
    assert found[1][1] == found[0][1]
    numpy.testing.assert_allclose(found[1][0], found[0][0], 64 * numpy.finfo(dtype).eps, strict=True)
