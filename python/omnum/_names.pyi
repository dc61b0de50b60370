# For editors: written by tools/write_hints.py, and never run. _mirror.py makes these names.
# ruff: noqa
# fmt: off
# mypy: ignore-errors
from numpy import (
    False_ as False_, ScalarType as ScalarType, True_ as True_,
    __array_namespace_info__ as __array_namespace_info__, __version__ as __version__, abs as abs,
    absolute as absolute, acos as acos, acosh as acosh, add as add, all as all, allclose as allclose,
    amax as amax, amin as amin, angle as angle, any as any, append as append,
    apply_along_axis as apply_along_axis, apply_over_axes as apply_over_axes, arccos as arccos,
    arccosh as arccosh, arcsin as arcsin, arcsinh as arcsinh, arctan as arctan, arctan2 as arctan2,
    arctanh as arctanh, argmax as argmax, argmin as argmin, argpartition as argpartition, argsort as argsort,
    argwhere as argwhere, around as around, array2string as array2string, array_equal as array_equal,
    array_equiv as array_equiv, array_repr as array_repr, array_split as array_split, array_str as array_str,
    asanyarray as asanyarray, asarray_chkfinite as asarray_chkfinite, ascontiguousarray as ascontiguousarray,
    asfortranarray as asfortranarray, asin as asin, asinh as asinh, asmatrix as asmatrix, astype as astype,
    atan as atan, atan2 as atan2, atanh as atanh, atleast_1d as atleast_1d, atleast_2d as atleast_2d,
    atleast_3d as atleast_3d, average as average, bartlett as bartlett, base_repr as base_repr,
    binary_repr as binary_repr, bincount as bincount, bitwise_and as bitwise_and,
    bitwise_count as bitwise_count, bitwise_invert as bitwise_invert,
    bitwise_left_shift as bitwise_left_shift, bitwise_not as bitwise_not, bitwise_or as bitwise_or,
    bitwise_right_shift as bitwise_right_shift, bitwise_xor as bitwise_xor, blackman as blackman,
    block as block, bmat as bmat, bool as bool, bool_ as bool_, broadcast as broadcast,
    broadcast_arrays as broadcast_arrays, broadcast_shapes as broadcast_shapes, broadcast_to as broadcast_to,
    busday_count as busday_count, busday_offset as busday_offset, busdaycalendar as busdaycalendar,
    byte as byte, bytes_ as bytes_, c_ as c_, can_cast as can_cast, cbrt as cbrt, cdouble as cdouble,
    ceil as ceil, char as char, character as character, choose as choose, clip as clip,
    clongdouble as clongdouble, column_stack as column_stack, common_type as common_type,
    complex128 as complex128, complex256 as complex256, complex64 as complex64,
    complexfloating as complexfloating, compress as compress, concat as concat, concatenate as concatenate,
    conj as conj, conjugate as conjugate, convolve as convolve, copy as copy, copysign as copysign,
    copyto as copyto, core as core, corrcoef as corrcoef, correlate as correlate, cos as cos, cosh as cosh,
    count_nonzero as count_nonzero, cov as cov, cross as cross, csingle as csingle, ctypeslib as ctypeslib,
    cumprod as cumprod, cumsum as cumsum, cumulative_prod as cumulative_prod,
    cumulative_sum as cumulative_sum, datetime64 as datetime64, datetime_as_string as datetime_as_string,
    datetime_data as datetime_data, deg2rad as deg2rad, degrees as degrees, delete as delete, diag as diag,
    diag_indices as diag_indices, diag_indices_from as diag_indices_from, diagflat as diagflat,
    diagonal as diagonal, diff as diff, digitize as digitize, divide as divide, divmod as divmod, dot as dot,
    double as double, dsplit as dsplit, dstack as dstack, dtype as dtype, dtypes as dtypes, e as e,
    ediff1d as ediff1d, einsum as einsum, einsum_path as einsum_path, emath as emath, equal as equal,
    errstate as errstate, euler_gamma as euler_gamma, exceptions as exceptions, exp as exp, exp2 as exp2,
    expand_dims as expand_dims, expm1 as expm1, extract as extract, f2py as f2py, fabs as fabs, fft as fft,
    fill_diagonal as fill_diagonal, finfo as finfo, fix as fix, flatiter as flatiter,
    flatnonzero as flatnonzero, flexible as flexible, flip as flip, fliplr as fliplr, flipud as flipud,
    float128 as float128, float16 as float16, float32 as float32, float64 as float64,
    float_power as float_power, floating as floating, floor as floor, floor_divide as floor_divide,
    fmax as fmax, fmin as fmin, fmod as fmod, format_float_positional as format_float_positional,
    format_float_scientific as format_float_scientific, frexp as frexp, frombuffer as frombuffer,
    fromfile as fromfile, fromfunction as fromfunction, fromiter as fromiter, frompyfunc as frompyfunc,
    fromregex as fromregex, fromstring as fromstring, gcd as gcd, generic as generic,
    genfromtxt as genfromtxt, geomspace as geomspace, get_include as get_include,
    get_printoptions as get_printoptions, getbufsize as getbufsize, geterr as geterr,
    geterrcall as geterrcall, gradient as gradient, greater as greater, greater_equal as greater_equal,
    half as half, hamming as hamming, hanning as hanning, heaviside as heaviside, histogram as histogram,
    histogram2d as histogram2d, histogram_bin_edges as histogram_bin_edges, histogramdd as histogramdd,
    hsplit as hsplit, hstack as hstack, hypot as hypot, i0 as i0, identity as identity, iinfo as iinfo,
    imag as imag, index_exp as index_exp, indices as indices, inexact as inexact, inf as inf, info as info,
    inner as inner, insert as insert, int16 as int16, int32 as int32, int64 as int64, int8 as int8,
    int_ as int_, intc as intc, integer as integer, interp as interp, intersect1d as intersect1d,
    intp as intp, invert as invert, is_busday as is_busday, isclose as isclose, iscomplex as iscomplex,
    iscomplexobj as iscomplexobj, isdtype as isdtype, isfinite as isfinite, isfortran as isfortran,
    isin as isin, isinf as isinf, isnan as isnan, isnat as isnat, isneginf as isneginf, isposinf as isposinf,
    isreal as isreal, isrealobj as isrealobj, isscalar as isscalar, issubdtype as issubdtype,
    iterable as iterable, ix_ as ix_, kaiser as kaiser, kron as kron, lcm as lcm, ldexp as ldexp,
    left_shift as left_shift, less as less, less_equal as less_equal, lexsort as lexsort, lib as lib,
    linalg as linalg, little_endian as little_endian, load as load, loadtxt as loadtxt, log as log,
    log10 as log10, log1p as log1p, log2 as log2, logaddexp as logaddexp, logaddexp2 as logaddexp2,
    logical_and as logical_and, logical_not as logical_not, logical_or as logical_or,
    logical_xor as logical_xor, logspace as logspace, long as long, longdouble as longdouble,
    longlong as longlong, ma as ma, mask_indices as mask_indices, matmul as matmul, matrix as matrix,
    matrix_transpose as matrix_transpose, matvec as matvec, max as max, maximum as maximum,
    may_share_memory as may_share_memory, mean as mean, median as median, memmap as memmap,
    meshgrid as meshgrid, mgrid as mgrid, min as min, min_scalar_type as min_scalar_type, minimum as minimum,
    mintypecode as mintypecode, mod as mod, modf as modf, moveaxis as moveaxis, multiply as multiply,
    nan as nan, nan_to_num as nan_to_num, nanargmax as nanargmax, nanargmin as nanargmin,
    nancumprod as nancumprod, nancumsum as nancumsum, nanmax as nanmax, nanmean as nanmean,
    nanmedian as nanmedian, nanmin as nanmin, nanpercentile as nanpercentile, nanprod as nanprod,
    nanquantile as nanquantile, nanstd as nanstd, nansum as nansum, nanvar as nanvar, ndarray as ndarray,
    ndenumerate as ndenumerate, ndim as ndim, ndindex as ndindex, nditer as nditer, negative as negative,
    nested_iters as nested_iters, newaxis as newaxis, nextafter as nextafter, nonzero as nonzero,
    not_equal as not_equal, number as number, object_ as object_, ogrid as ogrid, outer as outer,
    packbits as packbits, pad as pad, partition as partition, percentile as percentile,
    permute_dims as permute_dims, pi as pi, piecewise as piecewise, place as place, poly as poly,
    poly1d as poly1d, polyadd as polyadd, polyder as polyder, polydiv as polydiv, polyfit as polyfit,
    polyint as polyint, polymul as polymul, polynomial as polynomial, polysub as polysub, polyval as polyval,
    positive as positive, pow as pow, power as power, printoptions as printoptions, prod as prod,
    promote_types as promote_types, ptp as ptp, put as put, put_along_axis as put_along_axis,
    putmask as putmask, quantile as quantile, r_ as r_, rad2deg as rad2deg, radians as radians,
    random as random, ravel as ravel, ravel_multi_index as ravel_multi_index, real as real,
    real_if_close as real_if_close, rec as rec, recarray as recarray, reciprocal as reciprocal,
    record as record, remainder as remainder, repeat as repeat, require as require, reshape as reshape,
    resize as resize, result_type as result_type, right_shift as right_shift, rint as rint, roll as roll,
    rollaxis as rollaxis, roots as roots, rot90 as rot90, round as round, s_ as s_, save as save,
    savetxt as savetxt, savez as savez, savez_compressed as savez_compressed, sctypeDict as sctypeDict,
    searchsorted as searchsorted, select as select, set_printoptions as set_printoptions,
    setbufsize as setbufsize, setdiff1d as setdiff1d, seterr as seterr, seterrcall as seterrcall,
    setxor1d as setxor1d, shape as shape, shares_memory as shares_memory, short as short,
    show_config as show_config, show_runtime as show_runtime, sign as sign, signbit as signbit,
    signedinteger as signedinteger, sin as sin, sinc as sinc, single as single, sinh as sinh, size as size,
    sort as sort, sort_complex as sort_complex, spacing as spacing, split as split, sqrt as sqrt,
    square as square, squeeze as squeeze, stack as stack, std as std, str_ as str_, strings as strings,
    subtract as subtract, sum as sum, swapaxes as swapaxes, take as take, take_along_axis as take_along_axis,
    tan as tan, tanh as tanh, tensordot as tensordot, test as test, testing as testing, tile as tile,
    timedelta64 as timedelta64, trace as trace, transpose as transpose, trapezoid as trapezoid, tri as tri,
    tril as tril, tril_indices as tril_indices, tril_indices_from as tril_indices_from,
    trim_zeros as trim_zeros, triu as triu, triu_indices as triu_indices,
    triu_indices_from as triu_indices_from, true_divide as true_divide, trunc as trunc,
    typecodes as typecodes, typename as typename, typing as typing, ubyte as ubyte, ufunc as ufunc,
    uint as uint, uint16 as uint16, uint32 as uint32, uint64 as uint64, uint8 as uint8, uintc as uintc,
    uintp as uintp, ulong as ulong, ulonglong as ulonglong, union1d as union1d, unique as unique,
    unique_all as unique_all, unique_counts as unique_counts, unique_inverse as unique_inverse,
    unique_values as unique_values, unpackbits as unpackbits, unravel_index as unravel_index,
    unsignedinteger as unsignedinteger, unstack as unstack, unwrap as unwrap, ushort as ushort,
    vander as vander, var as var, vdot as vdot, vecdot as vecdot, vecmat as vecmat, vectorize as vectorize,
    void as void, vsplit as vsplit, vstack as vstack, where as where,
)
from collections.abc import Callable
from typing import Any
_function: Callable[..., Any]
gpu_abs = gpu_absolute = gpu_acos = gpu_acosh = gpu_add = gpu_all = gpu_allclose = gpu_amax = _function
gpu_amin = gpu_angle = gpu_any = gpu_append = gpu_arange = gpu_arccos = gpu_arccosh = gpu_arcsin = _function
gpu_apply_along_axis = gpu_fromfunction = _function
gpu_arcsinh = gpu_arctan = gpu_arctan2 = gpu_arctanh = gpu_argmax = gpu_argmin = gpu_argpartition = _function
gpu_argsort = gpu_argwhere = gpu_around = gpu_array = gpu_array_equal = gpu_array_equiv = _function
gpu_array_split = gpu_asanyarray = gpu_asarray = gpu_ascontiguousarray = gpu_asfortranarray = _function
gpu_asin = gpu_asinh = gpu_astype = gpu_atan = gpu_atan2 = gpu_atanh = gpu_atleast_1d = _function
gpu_atleast_2d = gpu_atleast_3d = gpu_average = gpu_bincount = gpu_bitwise_and = gpu_bitwise_count = _function
gpu_bitwise_invert = gpu_bitwise_left_shift = gpu_bitwise_not = gpu_bitwise_or = _function
gpu_bitwise_right_shift = gpu_bitwise_xor = gpu_block = gpu_broadcast_arrays = gpu_broadcast_to = _function
gpu_can_cast = gpu_cbrt = gpu_ceil = gpu_choose = gpu_clip = gpu_column_stack = gpu_common_type = _function
gpu_compress = gpu_concat = gpu_concatenate = gpu_conj = gpu_conjugate = gpu_convolve = gpu_copy = _function
gpu_copysign = gpu_copyto = gpu_corrcoef = gpu_correlate = gpu_cos = gpu_cosh = gpu_count_nonzero = _function
gpu_cov = gpu_cross = gpu_cumprod = gpu_cumsum = gpu_cumulative_prod = gpu_cumulative_sum = _function
gpu_deg2rad = gpu_degrees = gpu_delete = gpu_diag = gpu_diagflat = gpu_diagonal = gpu_diff = _function
gpu_digitize = gpu_divide = gpu_divmod = gpu_dot = gpu_dsplit = gpu_dstack = gpu_ediff1d = _function
gpu_einsum = gpu_empty = gpu_empty_like = gpu_equal = gpu_exp = gpu_exp2 = gpu_expand_dims = _function
gpu_expm1 = gpu_extract = gpu_eye = gpu_fabs = gpu_fill_diagonal = gpu_fix = gpu_flatnonzero = _function
gpu_flip = gpu_fliplr = gpu_flipud = gpu_float_power = gpu_floor = gpu_floor_divide = gpu_fmax = _function
gpu_fmin = gpu_fmod = gpu_frexp = gpu_from_dlpack = gpu_full = gpu_full_like = gpu_gcd = _function
gpu_gradient = gpu_greater = gpu_greater_equal = gpu_heaviside = gpu_histogram = gpu_histogram2d = _function
gpu_histogram_bin_edges = gpu_histogramdd = gpu_hsplit = gpu_hstack = gpu_hypot = gpu_i0 = _function
gpu_identity = gpu_imag = gpu_indices = gpu_inner = gpu_insert = gpu_interp = gpu_intersect1d = _function
gpu_invert = gpu_isclose = gpu_iscomplex = gpu_iscomplexobj = gpu_isfinite = gpu_isfortran = _function
gpu_isin = gpu_isinf = gpu_isnan = gpu_isneginf = gpu_isposinf = gpu_isreal = gpu_isrealobj = _function
gpu_kron = gpu_lcm = gpu_ldexp = gpu_left_shift = gpu_less = gpu_less_equal = gpu_lexsort = _function
gpu_linspace = gpu_load = gpu_log = gpu_log10 = gpu_log1p = gpu_log2 = gpu_logaddexp = _function
gpu_logaddexp2 = gpu_logical_and = gpu_logical_not = gpu_logical_or = gpu_logical_xor = gpu_matmul = _function
gpu_matrix_transpose = gpu_matvec = gpu_max = gpu_maximum = gpu_mean = gpu_median = gpu_meshgrid = _function
gpu_min = gpu_minimum = gpu_mod = gpu_modf = gpu_moveaxis = gpu_multiply = gpu_nan_to_num = _function
gpu_nanargmax = gpu_nanargmin = gpu_nancumprod = gpu_nancumsum = gpu_nanmax = gpu_nanmean = _function
gpu_nanmedian = gpu_nanmin = gpu_nanpercentile = gpu_nanprod = gpu_nanquantile = gpu_nanstd = _function
gpu_nansum = gpu_nanvar = gpu_ndim = gpu_negative = gpu_nextafter = gpu_nonzero = gpu_not_equal = _function
gpu_ones = gpu_ones_like = gpu_outer = gpu_packbits = gpu_pad = gpu_partition = gpu_percentile = _function
gpu_polyfit = _function
gpu_permute_dims = gpu_piecewise = gpu_place = gpu_polyval = gpu_positive = gpu_pow = gpu_power = _function
gpu_prod = gpu_ptp = gpu_put = gpu_put_along_axis = gpu_putmask = gpu_quantile = gpu_rad2deg = _function
gpu_radians = gpu_ravel = gpu_ravel_multi_index = gpu_real = gpu_real_if_close = gpu_reciprocal = _function
gpu_remainder = gpu_repeat = gpu_reshape = gpu_resize = gpu_result_type = gpu_right_shift = _function
gpu_rint = gpu_roll = gpu_rollaxis = gpu_rot90 = gpu_round = gpu_searchsorted = gpu_select = _function
gpu_setdiff1d = gpu_setxor1d = gpu_shape = gpu_sign = gpu_signbit = gpu_sin = gpu_sinc = gpu_sinh = _function
gpu_size = gpu_sort = gpu_sort_complex = gpu_spacing = gpu_split = gpu_sqrt = gpu_square = _function
gpu_squeeze = gpu_stack = gpu_std = gpu_subtract = gpu_sum = gpu_swapaxes = gpu_take = _function
gpu_take_along_axis = gpu_tan = gpu_tanh = gpu_tensordot = gpu_tile = gpu_trace = gpu_transpose = _function
gpu_trapezoid = gpu_tri = gpu_tril = gpu_trim_zeros = gpu_triu = gpu_true_divide = gpu_trunc = _function
gpu_union1d = gpu_unique = gpu_unique_all = gpu_unique_counts = gpu_unique_inverse = _function
gpu_unique_values = gpu_unpackbits = gpu_unravel_index = gpu_unstack = gpu_unwrap = gpu_vander = _function
gpu_var = gpu_vdot = gpu_vecdot = gpu_vecmat = gpu_vsplit = gpu_vstack = gpu_where = gpu_zeros = _function
gpu_zeros_like = _function
