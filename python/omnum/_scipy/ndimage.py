"""scipy.ndimage. Its Python reads the arguments, and what it then asks of its compiled module is ours."""

import functools
import inspect
import math
import sys
from collections.abc import Callable
from typing import Any

import numpy

from omnum._composed.registry import Declined, require
from omnum._native import Growth
from omnum._scipy import filters, resampling, rows

_MODULE = "scipy.ndimage"
_FILTERS = """
    convolve convolve1d correlate correlate1d gaussian_filter gaussian_filter1d gaussian_gradient_magnitude
    gaussian_laplace laplace prewitt sobel uniform_filter uniform_filter1d
    maximum_filter maximum_filter1d median_filter minimum_filter minimum_filter1d percentile_filter
    rank_filter binary_closing binary_dilation binary_erosion binary_opening
    black_tophat grey_closing grey_dilation grey_erosion grey_opening morphological_gradient
    morphological_laplace white_tophat
"""
# SciPy follows only the changing front from one iteration to the next, which wins over so many.
_MOST_ITERATIONS = 64


def _by_whole_passes(erode: Any) -> Callable[..., Any]:
    rebound, place = _binder.rebound(erode), erode.__code__.co_varnames.index("brute_force")

    def run(x: Any, structure: Any, iterations: int, *others: Any, **options: Any) -> Any:
        if not 1 <= iterations <= _MOST_ITERATIONS:
            raise Declined
        arguments = [x, structure, iterations, *others]
        arguments[place] = True
        return rebound(*arguments, **options)

    return run


def _on_host(module: Any) -> Any:
    """The prefilter of a spline stays SciPy's."""
    return rows.compiled_module(
        correlate1d=filters.correlate_along,
        correlate=filters.correlate,
        uniform_filter1d=filters.average_along,
        min_or_max_filter1d=filters.extreme_along,
        min_or_max_filter=filters.extreme,
        rank_filter=filters.rank,
        binary_erosion=filters.erode,
        geometric_transform=resampling.transform,
        zoom_shift=resampling.zoom_and_shift,
        spline_filter1d=module.spline_filter1d,
    )(module)


_binder = rows.rebinder(
    _MODULE,
    kept="_gaussian_kernel1d generate_binary_structure",
    replacements={
        "_nd_image": _on_host,
        "_rank_filter_1d": rows.compiled_module(rank_filter=filters.rank_along),
        "_binary_erosion": _by_whole_passes,
    },
)


def _with_output(name: str) -> Callable[..., Any]:
    """The program's `output` is written only at the end, so that a refusal leaves it as it was."""
    original, run = getattr(sys.modules[_MODULE], name), rows.own_code(_binder, _MODULE, name)
    place = functools.cache(lambda: list(inspect.signature(original).parameters).index("output"))

    def call(*arguments: Any, **options: Any) -> Any:
        is_positional = len(arguments) > place()
        output = arguments[place()] if is_positional else options.get("output")
        if not isinstance(output, numpy.ndarray):
            return run(*arguments, **options)
        # SciPy's later passes would read what its earlier ones wrote, but for a filter of one pass an axis.
        source = arguments[0] if arguments else options["input"]
        is_separable = name.startswith(("gaussian_filter", "uniform_filter"))
        require((output is source and is_separable) or not numpy.may_share_memory(source, output), output)
        require(output.dtype.kind != "c" and output.flags.writeable, output)
        if is_positional:
            result = run(*arguments[: place()], output.dtype, *arguments[place() + 1 :], **options)
        else:
            result = run(*arguments, **options | {"output": output.dtype})
        require((result.shape, result.dtype) == (output.shape, output.dtype), output)
        output[...] = result
        return output

    return call


def _with_order(name: str) -> Callable[..., Any]:
    """An order that we lack is refused before its prefilter has run."""
    original, run = getattr(sys.modules[_MODULE], name), _with_output(name)
    place = functools.cache(lambda: list(inspect.signature(original).parameters).index("order"))

    def call(*arguments: Any, **options: Any) -> Any:
        order = arguments[place()] if len(arguments) > place() else options.get("order", 3)
        require(order in resampling.ORDERS, order)
        return run(*arguments, **options)

    return call


def _points(_: Any, coordinates: Any, *__: Any, **___: Any) -> float:
    return float(math.prod(coordinates.shape[1:]))


def attach() -> None:
    for name in _FILTERS.split():
        rows.add_row(_MODULE, name, _with_output(name))
    for name in ("affine_transform", "rotate", "shift", "zoom"):
        rows.add_row(_MODULE, name, _with_order(name))
    rows.add_row(_MODULE, "map_coordinates", _with_order("map_coordinates"), _points, growth=Growth.LARGEST)
