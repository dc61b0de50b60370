"""Calls of SciPy's routines on our arrays, against the same calls on ndarrays."""

import itertools
import warnings

import numpy
import scipy.fft
import scipy.ndimage
import scipy.signal
import scipy.sparse
import scipy.spatial.distance
import scipy.special
import scipy.stats

import omnum
from differential.modes import GPU
from omnum._scipy import special
from support.engine import settings

NAMES = {name: getattr(scipy, name) for name in ("fft", "ndimage", "signal", "sparse", "special", "stats")}
NAMES |= {"distance": scipy.spatial.distance, "numpy": numpy}
FILTER_MODES = ["reflect", "mirror", "nearest", "wrap", "constant"]
ALL_MODES = [*FILTER_MODES, "grid-wrap", "grid-constant"]

# `x` has two axes, `v` one and `c` three. `k` is a kernel, and `p` has coordinates, many of them outside `x`.
# These give SciPy's own bits.
WINDOWS = """
    ndimage.correlate(x, k, mode=mode, cval=2)
    ndimage.convolve(c, k[None, :2], mode=mode, origin=(0, -1, 1))
    ndimage.convolve1d(x, k[0], 0, mode=mode, origin=-1)
    ndimage.correlate1d(v, [1, 2, 1], mode=mode, cval=3)
    ndimage.gaussian_filter(c, (1, 2.5, 1.5), (0, 1, 2), mode=mode)
    ndimage.sobel(x, 0, mode=mode)
    ndimage.prewitt(x.T, output=float, mode=mode)
    ndimage.laplace(c[::-1], mode=mode)
    ndimage.minimum_filter(x, (4, 19), mode=mode, origin=(1, -3), cval=1)
    ndimage.maximum_filter(x, footprint=k > 0, mode=mode)
    ndimage.median_filter(x, (3, 4), mode=mode, cval=5)
    ndimage.percentile_filter(v, 30, 11, mode=mode)
    ndimage.rank_filter(c, -3, 3, mode=mode)
    ndimage.grey_opening(x, (3, 2), mode=mode)
"""
RESAMPLING = """
    ndimage.map_coordinates(x, p, order=order, mode=mode, cval=7)
    ndimage.map_coordinates(x, np.round(p * 2) / 2, order=order, mode=mode)
    ndimage.shift(c, (0.3, -7.5, 2), order=order, mode=mode)
    ndimage.zoom(x, (1.7, 0.6), order=order, mode=mode)
    ndimage.zoom(v, 2.5, order=order, mode=mode, grid_mode=mode not in ("constant", "wrap"))
    ndimage.rotate(x, 33, order=order, mode=mode)
"""
EXACT = """
    ndimage.uniform_filter(x.astype("uint8"), (9, 4))
    ndimage.binary_erosion(x > 20, k > 0, border_value=1, origin=(0, 1))
    ndimage.binary_dilation(c > 90, iterations=3, mask=c > 9)
    ndimage.binary_opening(x > 30, iterations=2), ndimage.binary_closing(x // 80)
    signal.correlate(c, k[None], "same", "direct"), signal.convolve(x, k, "full", "direct")
    signal.lfilter([1, 2, 3], [2, 0.5, 0.25, 0.1], x, 0), signal.lfilter([1], [1, -0.5], c, 1, c[:, :1])
    signal.sosfilt(signal.butter(5, 0.2, output="sos"), c, 1, numpy.ones((3, 7, 2, 6)))
    signal.sosfiltfilt(signal.butter(2, 0.2, output="sos"), x), signal.filtfilt([1, 1], [3, 1], x, 0)
"""
ROUNDED = """
    signal.convolve2d(x, k, "same", "wrap"), signal.convolve2d(x, k[:2], "full", "symm")
    signal.correlate2d(x, k, "same", fillvalue=2), signal.correlate2d(x, k, "valid")
    ndimage.uniform_filter(x * 1.0, (3, 21)), ndimage.gaussian_gradient_magnitude(x * 1.0, 1)
    ndimage.grey_dilation(x * 1.0, structure=k)
    [getattr(fft, name)(x) for name in "fft ifft2 rfftn irfft hfft ihfft2 hfftn fftshift".split()]
    fft.fftn(c, (5, 32), norm="ortho"), fft.irfft(x, 50, 0, "forward")
    [f(x, t, norm=n) for f in (fft.dct, fft.idst, fft.dstn) for t in (1, 2, 3, 4) for n in (None, "ortho")]
    fft.idctn(c * 1j + 1, s=(8, 9), norm="forward"), fft.dct(v, n=2, orthogonalize=True), fft.idct(v, n=3)
    signal.fftconvolve(x, k, "same"), signal.oaconvolve(v, k[0]), signal.convolve(x, x[:20, :20])
    signal.stft(v, nperseg=64), signal.istft(signal.stft(v, nperseg=60, noverlap=45)[2], noverlap=45)
    signal.welch(x, nperseg=16, axis=0), signal.spectrogram(v, nperseg=50), signal.periodogram(v)
    signal.csd(v, v[::-1], average="median"), signal.coherence(v, v * v, nperseg=32)
    signal.hilbert(x), signal.resample(x, 70, axis=1), signal.savgol_filter(x, 7, 2, mode="mirror")
    signal.lfilter(k[0], 2.0, x, zi=x[:, :3]), signal.lfilter(numpy.ones(200), 1, v)
    np.convolve(v, v[:300]), np.correlate(v, v[:140], "same")
    special.logsumexp(x * 1.0), special.logsumexp(c, (0, 2), keepdims=True)
    special.logsumexp(x * 9, 1, x + 1)
    special.softmax(x / 9, 0), special.log_softmax(x / 9, 1)
    [getattr(stats.norm, name)(x, 50, v[:53] + 9.0) for name in "pdf logpdf cdf sf logcdf".split()]
    stats.norm(1, 2).ppf(p / 40), stats.expon.pdf(x - 30.0, scale=p[0, 0, 0] ** 2), stats.uniform.cdf(p, 0, p)
    [distance.cdist(x[:, :d], x[5:, -d:], m) for d in (3, 40) for m in "euclidean chebyshev canberra".split()]
    [distance.cdist(x, x[:9], m) for m in "cityblock braycurtis cosine correlation hamming".split()]
    distance.pdist(v.reshape(-1, 2), "minkowski", p=3), distance.pdist(x, "sqeuclidean")
"""
ON_CPU = """
    [f(p, 2.5) for f in (stats.gamma.pdf, stats.gamma.cdf, stats.chi2.sf, stats.weibull_min.logpdf)]
    stats.logistic.cdf(p), stats.rayleigh.isf(p / 40), stats.gumbel_r.pdf(p / 9), stats.gamma.ppf(p / 40, 3)
    sparse.csr_array(numpy.asarray(x) % 3 * 0.1) @ x.T, sparse.csr_matrix(numpy.asarray(x) / 7).dot(v[:53])
    sparse.csr_array(numpy.asarray(x) / 7).T @ x, sparse.csc_matrix(numpy.asarray(x) / 7) * v[:53]
"""


def lines_of(text):
    return [line.strip() for line in text.splitlines() if line.strip()]


def _inputs(dtype):
    random = numpy.random.default_rng(0)
    shapes = {"x": (37, 53), "v": 700, "c": (7, 30, 6)}
    arrays = {name: (random.random(shape) * 100).astype(dtype) for name, shape in shapes.items()}
    kernel = numpy.array([[1, 2, 0, 1], [0, -1, 3, 2], [2, 0, 1, -2]])
    return arrays | {"k": kernel, "p": random.uniform(-120, 120, (2, 25, 40))}


def _flattened(result):
    is_open = isinstance(result, list | tuple)
    return [leaf for each in result for leaf in _flattened(each)] if is_open else [result]


def agree(call, dtype="float64", is_exact=True, **variables):
    """SciPy alone runs the call on ndarrays. On our arrays, omnum must run some kernel for it."""
    hosts = _inputs(dtype)
    ours = {name: each if name == "k" else omnum.array(each) for name, each in hosts.items()}
    expected = _flattened(eval(call, NAMES | variables | hosts | {"np": numpy}))
    omnum.synchronize()
    before = omnum.stats()["kernels"].total()
    with warnings.catch_warnings():
        warnings.simplefilter("default")
        got = list(map(numpy.asarray, _flattened(eval(call, NAMES | variables | ours | {"np": omnum}))))
    case = f"{call}, for {dtype} and {variables}"
    assert omnum.stats()["kernels"].total() > before, case
    for number, (mine, theirs) in enumerate(zip(got, expected, strict=True)):
        assert (mine.dtype, mine.shape) == (theirs.dtype, theirs.shape), (case, number)
        if is_exact or mine.dtype.kind not in "fc":
            numpy.testing.assert_array_equal(mine, theirs, f"{case}: {number}")
        else:
            digits = max(numpy.finfo(each).eps for each in (mine.dtype, numpy.result_type(dtype, 1.0)))
            scale = abs(theirs[numpy.isfinite(theirs)]).max()
            numpy.testing.assert_allclose(mine, theirs, 0, 64 * digits * scale, err_msg=f"{case}: {number}")


def windows(dtype, modes=FILTER_MODES):
    for call, mode in itertools.product(lines_of(WINDOWS), modes):
        agree(call, dtype, mode=mode)


def resampling(dtype, modes=ALL_MODES, orders=(0, 1, 3)):
    for call, mode, order in itertools.product(lines_of(RESAMPLING), modes, orders):
        agree(call, dtype, mode=mode, order=order)


def special_functions(dtype):
    """On a GPU, whose own `erfc` and `tgamma` may be 16 ULP off. Near a root the error is an absolute one."""
    magnitudes = numpy.concatenate(
        [numpy.geomspace(1e-30, 1, 300), numpy.linspace(0, 1, 257), numpy.arange(1, 300) / 9]
    )
    x = numpy.concatenate([magnitudes, -magnitudes, [numpy.inf, numpy.nan, 1 - 1e-6, 2 - 1e-6]]).astype(dtype)
    digits = numpy.finfo(dtype)
    for name in (name for name, is_on_gpus in special.ufuncs.items() if is_on_gpus):
        ufunc = getattr(scipy.special, name)
        operands = [x, x[::-1].copy()][: ufunc.nin]
        got, expected = numpy.asarray(ufunc(*map(omnum.array, operands))), ufunc(*operands)
        # The tails of these change by many ULP for one of their argument.
        spread = 1 + numpy.nan_to_num(x, posinf=0) ** 2 / 8 * (name in ("erfc", "ndtr", "log_ndtr"))
        floor = 1 if name in ("psi", "j0", "j1", "gammaln") else digits.tiny / digits.eps
        is_finite = numpy.isfinite(expected)
        numpy.testing.assert_array_equal(got[~is_finite], expected[~is_finite], name)
        with numpy.errstate(invalid="ignore"):
            errors = (abs(got - expected) / numpy.maximum(abs(expected), floor) / spread / digits.eps)[
                is_finite
            ]
        assert errors.max() <= 32, (name, dtype, errors.max(), x[is_finite][errors.argmax()])


def on_device(*parts):
    """Each kind of kernel that SciPy's routines have, on the device that the other checks use."""
    checks = {
        "special": lambda: [special_functions(dtype) for dtype in ("float32", "float64")],
        "ndimage": lambda: (windows("uint8", ["wrap"]), resampling("float32", ["reflect"], [1])),
        "recurrences": lambda: [agree(call) for call in lines_of(EXACT)[-3:]],
        "on-cpu": lambda: [agree(call, is_exact=False) for call in lines_of(ON_CPU)],
        "rounded": lambda: [agree(call, is_exact=False) for call in lines_of(ROUNDED) if "dst" not in call],
    }
    with omnum.use(GPU), settings(min_size=0, fallback="raise"):
        for part in parts:
            checks[part]()
