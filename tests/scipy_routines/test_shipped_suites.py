"""SciPy's own tests of the functions that are ours, with every size taken."""

import fnmatch
import re
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import pytest

from opencl.implementations import environment
from support.engine import run_python, thorough

HERE = Path(__file__).parent
SUITES = {
    "ndimage": "ndimage.tests.test_filters ndimage.tests.test_interpolation ndimage.tests.test_morphology",
    "signal": "signal.tests.test_signaltools signal.tests.test_spectral signal.tests.test_savitzky_golay",
    "others": """
        fft.tests.test_basic fft.tests.test_real_transforms special.tests.test_logsumexp
        special.tests.test_basic special.tests.test_sf_error spatial.tests.test_distance
    """,
}


@pytest.mark.parametrize(
    ("suite", "device"), [*((each, "") for each in SUITES), *(thorough(each, "opencl:0") for each in SUITES)]
)
def test_scipys_own_tests_pass(suite, device, tmp_path):
    report, modules = tmp_path / "report.xml", [f"scipy.{each}" for each in SUITES[suite].split()]
    variables = (
        environment("intel", tmp_path, "gpu-shapes,copies") | {"OMNUM_DEVICE": device} if device else {}
    )
    words = [str(HERE / "shipped.py"), f"--rootdir={tmp_path}", f"--junitxml={report}", "--pyargs", *modules]
    ran = run_python("-u", *words, check=False, OMNUM_MIN_SIZE="0", **variables)
    assert ran.returncode in (0, 1), ran.stdout[-3000:] + ran.stderr[-3000:]
    assert int(re.search(r"(\d+) kernels", ran.stdout)[1]) > 10_000

    cases = [case for case in ElementTree.parse(report).iter("testcase") if case.find("skipped") is None]
    failed = [
        (f"{case.get('classname')}.{case.get('name')}".split("[")[0], problem.get("message")[:200])
        for case in cases
        for problem in (*case.findall("failure"), *case.findall("error"))
    ]
    print(f"{len(cases) - len(failed)} of {len(cases)} passed")
    lines = (HERE / "known_failures.txt").read_text().splitlines()
    known = [f"*.{line.strip()}" for line in lines if line.startswith(" ")]
    assert not [each for each in failed if not any(fnmatch.fnmatch(each[0], pattern) for pattern in known)]
    assert len(failed) <= 0.01 * len(cases)
