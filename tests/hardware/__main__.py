"""The device tests, for a real GPU that OMNUM_TEST_DEVICE names. They need NumPy alone."""

import concurrent.futures
import os
import sys

from omnum import _native
from support.checks import DEVICE
from support.engine import DTYPES, run_python

HAS_FLOAT64 = _native.devices(True)[DEVICE]["float64"]
SUPPORTED = [dtype for dtype in DTYPES if HAS_FLOAT64 or dtype not in ("float64", "complex128")]
CALLS = [
    "rounding()",
    *(f"operations('{dtype}')" for dtype in SUPPORTED),
    f"casts('int64', 'float16', 'float32', targets={SUPPORTED})",
    *(f"families({shape})" for shape in ("301, 523", "512, 1024", "512, 512, 'int8'", "37, 70, 'complex64'")),
    *(f"irregular({shape})" for shape in ("301, 523", "1000, 1000, 'int64'", "37, 70, 'int8'")),
    *(["generators(1_000_001)", "composed()"] if HAS_FLOAT64 else []),
    "products(['a @ b', 'b.T @ a.T', 'a.T @ c', 's[:, None] @ s.mT', 'a[::-1] @ b'])",
    f"tilings(0, 40, {[dtype for dtype in SUPPORTED if dtype != 'float16']})",
    *(f"differential('{mode}', 0, 6)" for mode in ("gpu", "gpu-and-cpu", "gpu-large")),
]


def passes(call):
    """Each has a process: they compile side by side, and a crash ends only one."""
    result = run_python(f"from support import checks; checks.{call}", check=False)
    print(
        f"  FAILED  {call}\n{result.stderr[-2000:]}" if result.returncode else f"  ok      {call}", flush=True
    )
    return result.returncode == 0


with concurrent.futures.ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), 8)) as pool:
    sys.exit(not all([*pool.map(passes, CALLS)]))
