"""scipy.special: its ufuncs lend us their loops, and its reductions run on our functions."""

import functools
import sys
from typing import Any

import numpy

from omnum import _native
from omnum._composed.registry import checked_axes, np, ours, require
from omnum._scipy import rows

_MODULE = "scipy.special"
# Before SciPy 1.14 these were Fortran, which keeps state between calls.
_ONCE_FORTRAN = "exp1 expi iv ive jv jve kv kve yv yve"

_binder = rows.rebinder("scipy.special._logsumexp")

# Those that have lent their loops, each with whether it runs on GPUs too.
ufuncs: dict[str, bool] = {}


def _heed_error_settings(special: Any) -> None:
    """A loop that reports an error calls into Python, which our threads and pending work must never do."""
    set_errors = special.seterr

    def note() -> None:
        reported = (how for what, how in special.geterr().items() if what != "memory")
        _native.set_lent_ufuncs_silent(all(how == "ignore" for how in reported))

    @functools.wraps(set_errors)
    def seterr(**settings: str) -> Any:
        _native.synchronize()
        try:
            return set_errors(**settings)
        finally:
            note()

    # `errstate` looks it up in the compiled module.
    special.seterr = special._ufuncs.seterr = seterr
    note()


def _add_logsumexp() -> None:
    general = rows.own_code(_binder, _MODULE, "logsumexp")

    def logsumexp(
        a: Any, axis: Any = None, b: Any = None, keepdims: Any = False, return_sign: Any = False
    ) -> Any:
        if b is not None or return_sign or (a := ours(a)).dtype.char not in "fd":
            return general(a, axis, b, keepdims, return_sign)
        require(a.size > 0)
        # Work on a copy fuses, even if `a` is on an ndarray's memory.
        a, axes = a.copy("K"), checked_axes(axis, a.ndim)
        with numpy.errstate(all="ignore"):
            # The greatest terms are counted apart, so that the sum of the others keeps its digits.
            top = a.max(axes, keepdims=True)
            is_top = a == top
            count = is_top.astype(a.dtype).sum(axes, keepdims=True)
            others = np.where(is_top, 0, np.exp(a - top)).sum(axes, keepdims=True)
            result = np.where(np.isfinite(top), np.log1p(others / count) + np.log(count) + top, top)
        return result if keepdims else result.squeeze(axes)[()]

    rows.add_row(_MODULE, "logsumexp", logsumexp)


def attach() -> None:
    special = sys.modules[_MODULE]
    _heed_error_settings(special)
    is_old = sys.modules["scipy"].__version__.startswith("1.13.")
    unfit = _ONCE_FORTRAN.split() if is_old else []
    # Older versions give infinity at a pole, where a GPU's function gives NaN.
    unfit += ["gamma"] * bool(special.gamma(-1.0) == numpy.inf)
    lenders = {name: each for name, each in vars(special).items() if name not in unfit}
    ufuncs.update(_native.borrow_ufuncs(lenders))
    _add_logsumexp()
    for name in ("softmax", "log_softmax"):
        rows.add_row(_MODULE, name, rows.own_code(_binder, _MODULE, name))
