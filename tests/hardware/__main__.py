"""The tests for a real GPU, which OMNUM_TEST_DEVICE names. The arguments choose among GROUPS.

With --small it leaves out those that are too large for a simulated card.
"""

import concurrent.futures
import importlib.util
import os
import shutil
import subprocess
import sys
import time

from omnum import _native
from support.checks import DEVICE
from support.engine import DTYPES

HAS_FLOAT64 = _native.devices(True)[DEVICE]["float64"]
SUPPORTED = [dtype for dtype in DTYPES if HAS_FLOAT64 or dtype not in ("float64", "complex128")]
# A call exits with this status if the machine lacks what it needs.
ABSENT = 77
IS_SMALL = "--small" in sys.argv

SPECTRAL = [
    "checks.transforms([*range(2, 40), 113, 127, 3000, 10007], 40)",
    "checks.transforms([64, 512, 4096, 2**18]); checks.planes_of_powers()",
    "checks.draws(2_000_000, *checks.DRAWS)",
    "checks.factorisations([(999, 3), (9, 20), (2, 100), (1, 1100)])",
]
SCIPY = [f"scipy_calls.on_device('{part}')" for part in ("special", "ndimage", "recurrences", "rounded")]
RESULTS = [
    *(SCIPY if HAS_FLOAT64 and importlib.util.find_spec("scipy") else []),
    *(f"checks.differential('{mode}', 0, 6)" for mode in ("gpu", "gpu-and-cpu", "gpu-large")),
    f"checks.tilings(0, 40, {[dtype for dtype in SUPPORTED if dtype != 'float16']})",
    *(f"checks.operations('{dtype}')" for dtype in SUPPORTED),
    "checks.rounding()",
    "algorithms.long_rows(33, 40_001); checks.products(['a @ b', 'a.T @ c', 's @ b'], ['float16'])",
    "algorithms.sorts([(9001,), (300, 7)], 'float32', 'int64'); algorithms.scans([(3, 9001)], 'int32')",
    *(
        f"algorithms.at_scale('{dtype}')"
        for dtype in ("int8", "uint16", "int32", "int64", "float32", "float64", "complex64")
        if dtype in SUPPORTED
    ),
    f"checks.casts('int64', 'float16', 'float32', targets={SUPPORTED})",
    *(
        f"checks.families({shape})"
        for shape in ("301, 523", "512, 1024", "512, 512, 'int8'", "37, 70, 'complex64'")
    ),
    *(f"checks.irregular({shape})" for shape in ("301, 523", "1000, 1000, 'int64'", "37, 70, 'int8'")),
    *(["checks.generators(1_000_001)", "checks.composed()", *SPECTRAL] if HAS_FLOAT64 else []),
    "checks.products(['a @ b', 'b.T @ a.T', 'a.T @ c', 's[:, None] @ s.mT', 'a[::-1] @ b'])",
]
SYSTEM = [
    "system.past_two_to_the_31()",
    "system.sharing_with_cupy()",
    "system.sharing_with_torch()",
    "system.eviction()",
    "system.full_card()",
    "system.fork()",
    "system.threads()",
    "tensors.one_kernel_each(DEVICE)",
    "tensors.random_streams([DEVICE, DEVICE, 'cpu'], range(20), 3_000_000)",
    "tensors.streams_and_events(DEVICE)",
    "tensors.portable_kernels(DEVICE)",
    "tensors.kernel_errors(DEVICE)",
]
FOR_REAL_CARDS = ("at_scale", "past_two_to_the_31", "system.threads")
SANITIZED = [
    "checks.families(301, 523)",
    "checks.irregular(301, 523)",
    "checks.irregular(37, 70, 'int8')",
    "checks.transforms([60, 127, 5000], 10); checks.factorisations([(99, 3), (2, 40)])",
    "algorithms.offsets(301, 523, 'uint8'); algorithms.rolls(45, 'float32')",
    "algorithms.sorts([(3, 9001)], 'float64'); algorithms.bins(50_000, 'int64')",
]
SANITIZER = ["compute-sanitizer", "--error-exitcode=1", "--report-api-errors=no"]
# For each test: the words before the interpreter's command, and a call.
GROUPS = {
    "results": [([], call) for call in RESULTS],
    "system": [([], call) for call in SYSTEM],
    "sanitizer": [
        ([*SANITIZER, f"--tool={tool}"], call)
        for tool in ("memcheck", "racecheck", "synccheck")
        for call in SANITIZED
    ],
}


def report(text):
    """In one write, so that the threads' lines stay apart."""
    print(f"  {text}\n", end="", flush=True)


def passes(test):
    """Each test has a process, so that they compile side by side and a crash ends only one."""
    wrapper, call = test
    label, start = " ".join([*wrapper[-1:], call]), time.monotonic()
    if wrapper and not (DEVICE.startswith("cuda") and shutil.which(wrapper[0])):
        report(f"not run {label}: it needs CUDA and {wrapper[0]}")
        return True
    if IS_SMALL and any(name in call for name in FOR_REAL_CARDS):
        report(f"not run {label}: it needs a real card")
        return True
    modules = {statement.partition(".")[0] for statement in call.split("; ")}
    imports = [f"from {'hardware' if each == 'system' else 'support'} import {each}" for each in modules]
    program = "; ".join([*imports, f"DEVICE = {DEVICE!r}", call])
    result = subprocess.run([*wrapper, sys.executable, "-c", program], capture_output=True, text=True)
    if result.returncode == ABSENT:
        report(f"not run {label}: {result.stdout.strip()}")
    elif result.returncode:
        report(f"FAILED  {label}\n{result.stdout[:2000]}{result.stderr[-2000:]}")
    else:
        report(f"ok      {label[:80]}, {time.monotonic() - start:.0f} s")
    return result.returncode in (0, ABSENT)


def main(groups):
    if unknown := set(groups) - set(GROUPS):
        sys.exit(f"There is no group {unknown.pop()!r}. There are {', '.join(GROUPS)}.")
    tests = [test for group in groups or GROUPS for test in GROUPS[group]]
    # The test that fills the card would starve the others.
    alone = [test for test in tests if "full_card" in test[1]]
    with concurrent.futures.ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), 16)) as pool:
        passed = [*pool.map(passes, [test for test in tests if test not in alone])]
    return 0 if all([*passed, *map(passes, alone)]) else 1


sys.exit(main([word for word in sys.argv[1:] if word != "--small"]))
