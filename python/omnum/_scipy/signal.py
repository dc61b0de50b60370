"""scipy.signal. Most of it is Python on transforms and filters, which runs as it is on ours."""

import math
import sys
from typing import Any

import numpy

from omnum._composed import windows
from omnum._composed.registry import Declined, checked_axes, integer, np, ours, require
from omnum._scipy import recurrences, rows

_MODULE = "scipy.signal"
_OWN_CODE = """
    coherence convolve convolve2d correlate correlate2d decimate fftconvolve filtfilt hilbert hilbert2 medfilt
    oaconvolve periodogram resample savgol_filter sosfiltfilt spectrogram stft welch wiener
"""
_PAYS_FROM = {
    "decimate": 4,
    "oaconvolve": 2,
    "savgol_filter": 2,
    "stft": 2,
    "periodogram": 0.25,
    "welch": 0.25,
}
# SciPy's codes.
_VALID, _SAME, _FULL = range(3)
_BOUNDARIES = {0: "constant", 4: "symmetric", 8: "wrap"}
# Each segment of an inverse STFT may overlap so many others.
_MOST_OVERLAPS = 32


def _correlated(
    x: Any, kernel: Any, margins: windows.Margins, mode: str, value: Any, is_flipped: bool
) -> Any:
    """In the operands' common dtype, and in the order of the kernel's elements."""
    x, kernel = ours(x, "iufc"), numpy.array(ours(kernel, "biufc"))
    dtype = numpy.promote_types(x.dtype, kernel.dtype)
    require(dtype != "float16" and x.size > 0 and 0 < kernel.size <= windows.MOST_PLACES)
    require(type(value) in (int, float) and numpy.array(value).astype(dtype) == value)
    # Work on a copy fuses, even if `x` is on an ndarray's memory.
    window = windows.Window(windows.padded(np.array(x, dtype), margins, mode, value), kernel.shape)
    last = numpy.array(kernel.shape) - 1
    # A weight of 0 still makes a NaN of an infinity.
    places = numpy.argwhere((kernel != 0) | (dtype.kind in "fc"))
    require(len(places) > 0)
    weights = kernel.astype(dtype)[tuple(places.T)]
    terms = map(window.__getitem__, map(tuple, (last - places if is_flipped else places).tolist()))
    return np.ascontiguousarray(windows.weighted_sum(zip(terms, weights, strict=True)))


def _convolve_2d(x: Any, kernel: Any, is_flipped: int, size: int, boundary: int, value: Any) -> Any:
    def margins(n: int) -> tuple[int, int]:
        before = {_VALID: 0, _SAME: n // 2 if is_flipped else (n - 1) // 2, _FULL: n - 1}[size]
        return before, n - 1 - before if size == _SAME else before

    return _correlated(
        x, kernel, list(map(margins, kernel.shape)), _BOUNDARIES[boundary], value, bool(is_flipped)
    )


def _correlate_nd(x: Any, kernel: Any, output: Any, size: int) -> Any:
    """SciPy's Python has put the zeros after `x` already."""
    margins = [({_VALID: 0, _SAME: n // 2, _FULL: n - 1}[size], 0) for n in kernel.shape]
    whole = _correlated(x, kernel.conj(), margins, "constant", 0, False)
    return np.ascontiguousarray(whole[tuple(map(slice, output.shape))])


def _csd(
    x: Any,
    y: Any,
    fs: Any = 1.0,
    window: Any = "hann",
    nperseg: Any = None,
    noverlap: Any = None,
    nfft: Any = None,
    detrend: Any = "constant",
    return_onesided: Any = True,
    scaling: Any = "density",
    axis: Any = -1,
    average: Any = "mean",
) -> tuple[Any, Any]:
    """From SciPy 1.16 on, its own takes one segment at a time. The helper of `stft` takes them all."""
    require(average in ("mean", "median") and scaling in ("density", "spectrum"))
    require(ours(x).shape == ours(y).shape)
    helpers = _binder.names_of("scipy.signal._spectral_py")
    frequencies, _, products = helpers["_spectral_helper"](
        x, y, fs, window, nperseg, noverlap, nfft, detrend, return_onesided, scaling, axis, mode="psd"
    )
    if average == "mean":
        return frequencies, products.mean(-1)
    medians = np.median(products.real, -1)
    if products.dtype.kind == "c":
        medians = medians + 1j * np.median(products.imag, -1)
    return frequencies, medians / float(helpers["_median_bias"](products.shape[-1]))


def _overlapped(segments: Any, step: int) -> Any:
    """The sum of the last axis's lines, each a step later than the one before it."""
    *outer, count, length = segments.shape
    parts, rank = -(-length // step), len(outer)
    whole = windows.padded(segments, windows.margins_along(rank + 1, 0, parts * step - length), "constant")
    shifted = (
        windows.padded(
            whole[..., i * step : (i + 1) * step], windows.margins_along(rank, i, parts - 1 - i), "constant"
        )
        for i in reversed(range(parts))
    )
    return sum(shifted, next(shifted)).reshape(*outer, -1)[..., : length + (count - 1) * step]


def _istft(
    Zxx: Any,
    fs: Any = 1.0,
    window: Any = "hann",
    nperseg: Any = None,
    noverlap: Any = None,
    nfft: Any = None,
    input_onesided: Any = True,
    boundary: Any = True,
    time_axis: Any = -1,
    freq_axis: Any = -2,
    scaling: Any = "spectrum",
) -> tuple[Any, Any]:
    """SciPy's own adds one segment at a time."""
    spectra = ours(Zxx, "c")
    require(checked_axes((freq_axis, time_axis), spectra.ndim) == (spectra.ndim - 2, spectra.ndim - 1))
    require(scaling in ("spectrum", "psd") and (spectra.ndim == 2 or time_axis == -1))
    usual = 2 * (spectra.shape[-2] - 1) if input_onesided else spectra.shape[-2]
    length = usual if nperseg is None else integer(nperseg)
    points = (usual + (bool(input_onesided) and length == usual + 1)) if nfft is None else integer(nfft)
    step = length - (length // 2 if noverlap is None else integer(noverlap))
    require(1 < length <= points and 0 < step <= length <= _MOST_OVERLAPS * step)
    is_named = type(window) in (str, tuple)
    taper = sys.modules[_MODULE].get_window(window, length) if is_named else numpy.array(ours(window, "f"))
    require(taper.shape == (length,), window)
    transforms = sys.modules["scipy.fft"]
    segments = ours((transforms.irfft if input_onesided else transforms.ifft)(spectra.mT, points))[
        ..., :length
    ]
    taper = taper.astype(segments.real.dtype)
    gain = taper.sum() if scaling == "spectrum" else numpy.sqrt(fs * (taper**2).sum()).astype(taper.dtype)
    kept = slice(length // 2, -(length // 2)) if boundary else slice(None)
    cover = _overlapped(np.broadcast_to(np.array(taper**2), segments.shape[-2:]), step)[kept]
    # SciPy warns of a window that leaves gaps.
    if not (cover > 1e-10).all():
        raise Declined
    x = _overlapped(segments * gain * np.array(taper), step)[..., kept] / cover
    return np.arange(x.shape[0]) / float(fs), x


def _with_real_window(transform_segments: Any) -> Any:
    """SciPy makes its window complex, and with it the segments, which then take twice the memory."""
    rebound = _binder.rebound(transform_segments)

    def run(x: Any, window: Any, *others: Any) -> Any:
        return rebound(x, window if numpy.imag(window).any() else window.real, *others)

    return run


_binder = rows.rebinder(
    "scipy.signal._arraytools",
    "scipy.signal._savitzky_golay",
    "scipy.signal._signaltools",
    "scipy.signal._spectral_py",
    kept="lfilter_zi sosfilt_zi savgol_coeffs _fit_edges_polyfit",
    replacements={
        "_sigtools": rows.compiled_module(_convolve2d=_convolve_2d, _correlateND=_correlate_nd),
        "_fft_helper": _with_real_window,
        "csd": lambda _: _csd,
        "lfilter": lambda _: recurrences.lfilter,
        "sosfilt": lambda _: recurrences.sosfilt,
    },
)


def _products(x: Any, kernel: Any, *_: Any, **__: Any) -> float:
    """A direct convolution repays its recording on fewer elements the more taps it has, up to a point."""
    return float(max(x.size, kernel.size) * min(math.sqrt(min(x.size, kernel.size)), 4))


def attach() -> None:
    for name in _OWN_CODE.split():
        size = _products if name.endswith("2d") else None
        rows.add_row(
            _MODULE,
            name,
            rows.own_code(_binder, _MODULE, name),
            size,
            _PAYS_FROM.get(name, 1),
        )
    written: dict[str, Any] = {
        "csd": _csd,
        "istft": _istft,
        "lfilter": recurrences.lfilter,
        "sosfilt": recurrences.sosfilt,
    }
    for name, function in written.items():
        rows.add_row(_MODULE, name, function)
