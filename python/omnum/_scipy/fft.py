"""scipy.fft. The cosine and sine transforms are made of real Fourier transforms, by Makhoul's reordering."""

import functools
import importlib
import math
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy

from omnum import _native
from omnum._composed import windows
from omnum._composed.registry import Declined, along, checked_axes, integer, np, ours, require
from omnum._control import fast_math
from omnum._scipy import rows

_MODULE = "scipy.fft"
_NORMS = (None, "backward", "ortho", "forward")
_fft: Any = importlib.import_module("omnum.fft")

# True once the program has chosen who computes its transforms.
_has_backend = False

# It takes the array, its axes, their lengths or None, and the norm.
Transform = Callable[..., Any]


def _inexact(x: Any) -> Any:
    x = ours(x)
    require(x.size > 0)
    return x.astype({"e": "f"}.get(x.dtype.char, x.dtype) if x.dtype.kind in "fc" else float, copy=False)


def _fourier(kind: str, x: Any, axes: Sequence[int], lengths: Any, norm: Any) -> Any:
    if kind in ("hfft", "ihfft"):
        other = {"forward": "backward", "ortho": "ortho"}.get(norm, "forward")
        if kind == "hfft":
            return _fourier("irfft", x.conj(), axes, lengths, other)
        return _fourier("rfft", x, axes, lengths, other).conj()
    require(kind != "rfft" or x.dtype.kind == "f")
    # NumPy computes some transforms of float32 in float64, which SciPy never does.
    with fast_math(x.dtype.char in "fF"), numpy.errstate(all="ignore"):
        return getattr(_fft, f"{kind}n")(x, lengths, axes, norm)


def _cut(x: Any, axis: int, *bounds: int | None) -> Any:
    return x[along(axis, slice(*bounds))]


def _backwards(x: Any, axis: int) -> Any:
    return _cut(x, axis, None, None, -1)


def _steps(count: int, x: Any, axis: int) -> Any:
    return np.arange(count).reshape(-1, *[1] * (x.ndim - 1 - axis))


def _turns(x: Any, axis: int, scale: float, first: float) -> tuple[Any, Any]:
    """The cosines and sines of the twiddle factors, which also carry the norm."""
    steps = _steps(x.shape[axis] // 2 + 1, x, axis)
    angles, lengths = steps * (math.pi / 2 / x.shape[axis]), np.where(steps == 0, first * scale, scale)
    return (np.cos(angles) * lengths).astype(x.dtype), (np.sin(angles) * lengths).astype(x.dtype)


def _alternating(x: Any, axis: int) -> Any:
    return x * (1 - 2 * (_steps(x.shape[axis], x, axis) & 1)).astype(x.dtype)


def _cosine(kind: int, x: Any, axis: int, scale: float, is_orthogonal: bool) -> Any:
    n, root = x.shape[axis], math.sqrt(2) if is_orthogonal else 1
    if kind == 2:
        halves = [_cut(x, axis, 0, None, 2), _backwards(_cut(x, axis, 1, None, 2), axis)]
        spectrum = _fourier("rfft", np.concatenate(halves, axis), [axis], None, None)
        a, b, (cos, sin) = spectrum.real, spectrum.imag, _turns(x, axis, 2 * scale, 1 / root)
        upper = _backwards(_cut(a * sin - b * cos, axis, 1, (n + 1) // 2), axis)
        return np.concatenate([a * cos + b * sin, upper], axis)
    if kind == 3:
        mirrored = windows.padded(
            _cut(_backwards(x, axis), axis, n // 2), windows.margins_along(axis, 1, 0), "constant"
        )
        cos, sin = _turns(x, axis, scale, root)
        spectrum = (_cut(x, axis, n // 2 + 1) - 1j * mirrored) * (cos + 1j * sin)
        line, result = _fourier("irfft", spectrum, [axis], [n], "forward"), np.empty(x.shape, x.dtype)
        _cut(result, axis, 0, None, 2)[...] = _cut(line, axis, (n + 1) // 2)
        _cut(result, axis, 1, None, 2)[...] = _cut(_backwards(line, axis), axis, n // 2)
        return result
    if kind == 4:
        doubled = windows.padded(x, windows.margins_along(axis, 0, n), "constant")
        return _cut(_cosine(2, doubled, axis, scale, False), axis, 1, None, 2)
    ends = np.where(_steps(n, x, axis) % (n - 1) == 0, root, 1).astype(x.dtype)
    even = windows.padded(x * ends, windows.margins_along(axis, 0, n - 2), "reflect")
    return _fourier("rfft", even, [axis], None, None).real * scale / ends


def _sine(kind: int, x: Any, axis: int, scale: float, is_orthogonal: bool) -> Any:
    if kind == 2:
        return _backwards(_cosine(2, _alternating(x, axis), axis, scale, is_orthogonal), axis)
    if kind != 1:
        return _alternating(_cosine(kind, _backwards(x, axis), axis, scale, is_orthogonal), axis)
    n = x.shape[axis]
    spectrum = _fourier(
        "rfft", windows.padded(x, windows.margins_along(axis, 1, n + 1), "constant"), [axis], None, None
    )
    return _cut(spectrum, axis, 1, n + 1).imag * (-2 * scale)


@numpy.errstate(all="ignore")
def _real(
    name: str, x: Any, axes: Sequence[int], lengths: Any, norm: Any, kind: Any, is_orthogonal: Any
) -> Any:
    if x.dtype.kind == "c":
        # SciPy drops that argument for complex numbers.
        require(is_orthogonal is None, "orthogonalize")
        parts = (_real(name, each, axes, lengths, norm, kind, is_orthogonal) for each in (x.real, x.imag))
        result = next(parts).astype(x.dtype)
        result.imag = next(parts)
        return result
    require(integer(kind) in (1, 2, 3, 4), kind)
    is_inverse, is_sine = name[0] == "i", "s" in name
    kind = {2: 3, 3: 2}.get(kind, kind) if is_inverse else kind
    # That is a transform of twice the length, which only a card repays.
    if kind == 4 and _native.is_on_cpu((x,)):
        raise Declined
    for axis, n in zip(axes, lengths or [x.shape[axis] for axis in axes], strict=True):
        require(n > 1)
        margins = windows.margins_along(axis, 0, max(n - x.shape[axis], 0))
        period = 2 * (n + (kind == 1) * (1 if is_sine else -1))
        scale = period ** -(0.5 if norm == "ortho" else (norm == "forward") != is_inverse)
        line = windows.padded(_cut(x, axis, n), margins, "constant")
        x = (_sine if is_sine else _cosine)(
            kind, line, axis, scale, norm == "ortho" if is_orthogonal is None else is_orthogonal
        )
    return x


def _run(transform: Transform, x: Any, s: Any, axes: Any, norm: Any, workers: Any, *more: Any) -> Any:
    if _has_backend:
        raise Declined
    x = _inexact(x)
    require(norm in _NORMS and (workers is None or integer(workers) > 0 or workers == -1))
    lengths = None if s is None else [integer(n) for n in (s if type(s) in (list, tuple) else [s])]
    if axes is None:
        axes = tuple(range(-len(x.shape if lengths is None else lengths), 0))
    axes = checked_axes(tuple(axes) if type(axes) in (list, range) else axes, x.ndim)
    require(axes and (lengths is None or (len(lengths) == len(axes) and min(lengths) > 0)))
    return np.ascontiguousarray(transform(x, axes, lengths, norm, *more))


def _points(x: Any, s: Any = None, *_: Any, **options: Any) -> float:
    """A short kernel that is padded to an image's size is as much work as the image."""
    s = options.get("n", s)
    return float(max(x.size, math.prod(s) if type(s) in (list, tuple) else s or 0))


def _add_fourier(kind: str) -> None:
    transform = functools.partial(_fourier, kind)

    def one(
        x: Any, n: Any = None, axis: Any = -1, norm: Any = None, overwrite_x: Any = False, workers: Any = None
    ) -> Any:
        return _run(transform, x, n if n is None else integer(n), integer(axis), norm, workers)

    def on_axes(default: Any) -> Callable[..., Any]:
        def several(
            x: Any,
            s: Any = None,
            axes: Any = default,
            norm: Any = None,
            overwrite_x: Any = False,
            workers: Any = None,
        ) -> Any:
            return _run(transform, x, s, axes, norm, workers)

        return several

    for suffix, function in (("", one), ("2", on_axes((-2, -1))), ("n", on_axes(None))):
        rows.add_row(_MODULE, kind + suffix, function, _points)


def _add_real(name: str) -> None:
    transform = functools.partial(_real, name)

    def one(
        x: Any,
        type: Any = 2,
        n: Any = None,
        axis: Any = -1,
        norm: Any = None,
        overwrite_x: Any = False,
        workers: Any = None,
        orthogonalize: Any = None,
    ) -> Any:
        return _run(
            transform, x, n if n is None else integer(n), integer(axis), norm, workers, type, orthogonalize
        )

    def several(
        x: Any,
        type: Any = 2,
        s: Any = None,
        axes: Any = None,
        norm: Any = None,
        overwrite_x: Any = False,
        workers: Any = None,
        orthogonalize: Any = None,
    ) -> Any:
        return _run(transform, x, s, axes, norm, workers, type, orthogonalize)

    for suffix, function in (("", one), ("n", several)):
        rows.add_row(_MODULE, name + suffix, function, pays_from=8)


def _heed_backends(name: str) -> None:
    choose = getattr(sys.modules[_MODULE], name)

    @functools.wraps(choose)
    def chosen(*arguments: Any, **options: Any) -> Any:
        global _has_backend
        _has_backend = True
        return choose(*arguments, **options)

    setattr(sys.modules[_MODULE], name, chosen)


def attach() -> None:
    for name in ("register_backend", "set_backend", "set_global_backend", "skip_backend"):
        _heed_backends(name)
    for kind in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft"):
        _add_fourier(kind)
    for name in ("dct", "idct", "dst", "idst"):
        _add_real(name)
    for name in ("fftshift", "ifftshift"):
        rows.add_row(_MODULE, name, getattr(_fft, name))
