"""NumPy's interface on an engine that defers, fuses and threads array operations.

    import omnum as np

Every name of NumPy is here. docs/reference.md lists omnum's own.
"""

import sys as _sys

import _omnum_run

# `python -m omnum` imports this package first, for which `omnum run` must not wait.
if not _omnum_run.is_started_as_module():
    _omnum_run.shorten_blas_spin()

    import numpy as _numpy

    from _omnum_run import type_tests as _type_tests
    from omnum import (
        _adapters,
        _array,
        _array_api,
        _array_type,
        _device_lost,
        _errstate,
        _gpu,
        _loops,
        _mirror,
        _reimport,
    )
    from omnum import gpu as gpu
    from omnum._array import to_numpy as to_numpy
    from omnum._control import devices as devices
    from omnum._control import fast_math as fast_math
    from omnum._control import release_memory as release_memory
    from omnum._control import stats as stats
    from omnum._control import synchronize as synchronize
    from omnum._control import use as use
    from omnum._disabled import DISABLED as _DISABLED
    from omnum._fallback import FallbackError as FallbackError
    from omnum._fallback import FallbackWarning as FallbackWarning
    from omnum._native import Array as Array
    from omnum._native import CompileError as CompileError

    np = _sys.modules[__name__]

    _LAZY = {
        "native": "omnum.native",
        "tensor": "omnum.tensor",
        "tune": "omnum.tune",
        "Kernel": "omnum._kernel:Kernel",
        "benchmark": "omnum._explain:benchmark",
        "explain": "omnum._explain:explain",
        "profile": "omnum._profile:Profile",
        "load_ipython_extension": "omnum._ipython:load",
        "unload_ipython_extension": "omnum._ipython:unload",
    }

    if not _DISABLED:
        __array_namespace_info__ = _array_api.Info
        from omnum._loops.mapping import vectorize as vectorize

    _errstate.install()
    _device_lost.install()
    _array.install()
    _array_type.install()
    _reimport.install()
    _mirror.install()
    _mirror.reflect(_numpy, np, {"gpu_": _gpu.attribute, "GPU_AVAILABLE": _gpu.attribute}, _LAZY)
    if not _DISABLED:
        _adapters.install()
        _loops.install()
        _type_tests.warn_from_now_on()
