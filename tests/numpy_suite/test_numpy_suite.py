"""NumPy's own tests, as they ship in its wheel, with `np` bound to omnum."""

import fnmatch
import re
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import numpy
import pytest

from opencl.implementations import environment
from support.engine import IS_NUMPY_2_0, run_python, thorough

CORE = [f"_core/tests/test_{name}" for name in ("umath", "numeric", "indexing")]
# At their sizes these reach the engine only when all is deferred.
COMPOSED = [
    *(f"lib/tests/test_{name}" for name in ("function_base", "nanfunctions", "arraysetops", "histograms")),
    *(f"lib/tests/test_{name}" for name in ("shape_base", "index_tricks")),
    *(f"random/tests/test_{name}" for name in ("randomstate", "generator_mt19937")),
]
SPECTRAL = ["fft/tests/test_pocketfft", "fft/tests/test_helper", "linalg/tests/test_linalg"]
LEAST_SHARE = 0.99
# The version on which each known failure must still fail, if it has that test.
LISTED_FOR = "2.4."


def known_failures():
    """Patterns of test names. Each paragraph of the file opens with its reason."""
    lines = Path(__file__).with_name("known_failures.txt").read_text().splitlines()
    patterns = [line.strip() for line in lines if line.startswith(" ")]
    return [pattern.removeprefix("2.0: ") if IS_NUMPY_2_0 else pattern for pattern in patterns]


@pytest.mark.parametrize(
    ("modules", "min_size", "device"),
    [(CORE, "", ""), (CORE + COMPOSED + SPECTRAL, "0", ""), thorough(SPECTRAL, "0", "opencl:0")],
    ids=["default", "all-deferred", "opencl"],
)
def test_numpys_own_tests_pass(modules, min_size, device, tmp_path):
    for module in modules:
        source = (Path(numpy.__file__).parent / f"{module}.py").read_text()
        bound, count = re.subn(r"^import numpy as np$", "import omnum as np", source, flags=re.MULTILINE)
        assert count == 1
        bound = re.sub(
            r"^from numpy(\.random|\.linalg)? import ", r"from omnum\1 import ", bound, flags=re.MULTILINE
        )
        (tmp_path / f"{Path(module).name}.py").write_text(bound)
    (tmp_path / "data").symlink_to(Path(numpy.__file__).parent / "random/tests/data")
    report = tmp_path / "report.xml"
    options = [
        "-q",
        "--tb=short",
        "-p",
        "numpy.conftest",
        "-p",
        "no:cacheprovider",
        f"--rootdir={tmp_path}",
        f"--junitxml={report}",
    ]
    variables = (
        environment("intel", tmp_path, "gpu-shapes,copies") | {"OMNUM_DEVICE": device} if device else {}
    )
    result = run_python(
        "-m", "pytest", str(tmp_path), *options, check=False, OMNUM_MIN_SIZE=min_size, **variables
    )
    assert result.returncode in (0, 1), result.stdout[-3000:] + result.stderr[-3000:]

    cases = [case for case in ElementTree.parse(report).iter("testcase") if case.find("skipped") is None]
    failed = {
        f"{case.get('classname')}.{case.get('name')}": problem.get("message")
        for case in cases
        for problem in (*case.findall("failure"), *case.findall("error"))
    }
    print(f"{len(cases) - len(failed)} of {len(cases)} passed")
    patterns = known_failures()
    unlisted = {
        name: why
        for name, why in failed.items()
        if not any(fnmatch.fnmatch(name.split("[")[0], p) for p in patterns)
    }
    assert not unlisted, "\n".join(f"{name}: {why[:200]!r}" for name, why in unlisted.items())
    if min_size == "0" and not device and numpy.__version__.startswith(LISTED_FOR):
        names = [name.split("[")[0] for name in failed]
        ran = [f"{case.get('classname')}.{case.get('name')}".split("[")[0] for case in cases]
        mended = [p for p in patterns if fnmatch.filter(ran, p) and not fnmatch.filter(names, p)]
        assert not mended, f"These now pass, so take them out of known_failures.txt: {mended}"
    assert len(cases) > (500 if device else 5000)
    # On a device only linalg's and fft's tests run, among which the same failures are a larger share.
    assert 1 - len(failed) / len(cases) >= (0.98 if device else LEAST_SHARE)


def test_the_masked_arrays_own_tests_pass_with_every_size_taken(tmp_path):
    program = f"""
        import omnum, pytest
        options = ["-q", "-p", "no:cacheprovider", "--rootdir={tmp_path}", "-c", "/dev/null"]
        assert pytest.main([*options, "--pyargs", "numpy.ma"]) == 0
        assert omnum.stats()["kernels"]["cpu"] > 5000
    """
    run_python(program, OMNUM_MIN_SIZE="0")
