"""What NumPy's functions do with the arrays that they are given. One that is not listed may write them."""

import sys
from typing import Any

import numpy

from omnum._native import Role

ANY_NUMBER = sys.maxsize

# Parameters through which a pure function can write after all.
WRITING_PARAMETERS = ("out", "overwrite_input", "copy")


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


PURE = _names("""
    all allclose amax amin angle any append argmax argmin argpartition argsort argwhere around array_equal
    array_equiv astype average bincount block choose clip column_stack compress concat concatenate convolve
    copy corrcoef correlate count_nonzero cov cross cumprod cumsum cumulative_prod cumulative_sum delete diag
    diagflat diff digitize dot dstack ediff1d einsum extract fix flatnonzero gradient histogram histogram2d
    histogram_bin_edges histogramdd hstack i0 imag inner insert interp intersect1d isclose iscomplex isin
    isneginf isposinf isreal ix_ kron lexsort max mean median meshgrid min minmax nan_to_num nanargmax
    nanargmin nancumprod nancumsum nanmax nanmean nanmedian nanmin nanpercentile nanprod nanquantile nanstd
    nansum nanvar nonzero outer packbits pad partition percentile poly polyadd polyder polydiv polyfit polyint
    polymul polysub polyval prod ptp quantile ravel ravel_multi_index real real_if_close repeat reshape resize
    roll roots round searchsorted select setdiff1d setxor1d sinc sort sort_complex stack std sum take
    take_along_axis tensordot tile top_k trace trapezoid tril trim_zeros triu union1d unique unique_all
    unique_counts unique_inverse unique_values unpackbits unravel_index unwrap vander var vdot vstack where
""")
PURE_MODULES = _names("numpy.linalg numpy.fft numpy.lib.scimath")

CONVERTS = _names("""
    arange array asanyarray asarray asarray_chkfinite ascontiguousarray asfortranarray empty empty_like
    from_dlpack frombuffer full full_like geomspace linspace logspace ones ones_like require zeros zeros_like
    bartlett blackman diag_indices fromfile fromiter fromregex fromstring genfromtxt
    hamming hanning kaiser load loadtxt tril_indices triu_indices mgrid ogrid r_ c_
""")

SHOWS = _names("""
    array2string array_repr array_str may_share_memory min_scalar_type save savetxt savez savez_compressed
    shares_memory
""")

# By the number of leading arguments of which they see only the layout.
VIEWS = dict.fromkeys(
    _names("""
        array_split as_strided broadcast_to can_cast diagonal dsplit expand_dims flip fliplr flipud hsplit
        iscomplexobj isfortran isrealobj matrix_transpose moveaxis ndim permute_dims rollaxis rot90 shape size
        sliding_window_view split squeeze swapaxes transpose unstack vsplit
    """),
    1,
) | dict.fromkeys(
    _names("atleast_1d atleast_2d atleast_3d broadcast_arrays common_type result_type"), ANY_NUMBER
)

# Of the methods of an array. With each, the number of positional arguments, the array included, for which it
# holds.
METHODS = {
    name: effect
    for effect, names in {
        (Role.PURE, 1): "conj conjugate",
        (Role.PURE, 2): "all any argmax argmin choose dot max min round",
        (Role.PURE, 3): "clip compress cumprod cumsum mean prod std sum take var",
        (Role.PURE, 5): "trace",
        (Role.PURE, ANY_NUMBER): """argpartition argsort astype copy flatten nonzero ravel repeat reshape
            searchsorted __copy__ __deepcopy__""",
        (Role.VIEWS, 1): "diagonal getfield squeeze swapaxes transpose view",
        (Role.SHOWS, 1): """dump dumps item tobytes tofile tolist tostring __array__ __array_wrap__ __dlpack__
            __reduce__ __reduce_ex__ __bool__ __complex__ __float__ __index__ __int__ __format__
            __repr__ __str__""",
    }.items()
    for name in names.split()
}
UFUNC_METHODS = {
    "reduce": (Role.PURE, 3),
    "accumulate": (Role.PURE, 3),
    "reduceat": (Role.PURE, 4),
    "outer": (Role.PURE, 2),
    "at": (Role.WRITES, 1),
}

# They work on an Array as it is, and need no wrapper.
UNCHANGED = _names("isscalar iterable issubdtype isdtype promote_types geterr seterr geterrcall seterrcall")


def _inputs(function: Any) -> int:
    """How many positional arguments come before the first that could make it write."""
    code = getattr(getattr(function, "_implementation", function), "__code__", None)
    if code is None:
        # In NumPy's compiled functions `out` is third at the earliest.
        return ANY_NUMBER if getattr(function, "__name__", "") == "where" else 2
    parameters = code.co_varnames[: code.co_argcount]
    return next((i for i, name in enumerate(parameters) if name in WRITING_PARAMETERS), ANY_NUMBER)


def role_of(qualified_name: str, function: Any) -> tuple[Role, int]:
    """The role, and the number of positional arguments for which it holds."""
    module, _, name = qualified_name.rpartition(".")
    if module == "numpy.ndarray":
        return METHODS.get(name, (Role.WRITES, 1))
    if isinstance(getattr(function, "__self__", None), numpy.ufunc):
        return UFUNC_METHODS.get(name, (Role.WRITES, ANY_NUMBER))
    if isinstance(function, numpy.ufunc):
        return Role.PURE, function.nin
    if module in ("numpy", "numpy.lib.stride_tricks") and name in VIEWS:
        return Role.VIEWS, VIEWS[name]
    if module in PURE_MODULES or (module == "numpy" and name in PURE):
        return Role.PURE, _inputs(function)
    if module == "numpy" and (name in CONVERTS or name in SHOWS):
        return (Role.CONVERTS if name in CONVERTS else Role.SHOWS), ANY_NUMBER
    return Role.WRITES, ANY_NUMBER
