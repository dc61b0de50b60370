"""Shows that the tests need each hazard check: removes one at a time, and expects a failure.

A check is the statement after a `// Hazard:` comment. The work is done on a copy, in build/hazards.
Run tools/test first, and this with the Python of .venv.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
COPY = ROOT / "build/hazards"
CHECK = re.compile(r"// Hazard: (.*)\n[^;]*;")
PROGRAMS = 4000
# For what random programs do not reach.
DIRECTED = (
    "tests/schedule/test_eager.py",
    "tests/interop/test_extensions.py::test_an_extension_gets_ndarrays[in_c]",
)
MODES = ("delayed-and-cpu", "cpu-mixed", "delayed", "cpu-deferred", "cpu-large")


def build() -> None:
    subprocess.run(
        ["cmake", "--build", "build", "--target", "_native", "omnum-probe", "omnum_delayed_device"],
        cwd=COPY,
        check=True,
        capture_output=True,
    )
    subprocess.run(
        ["cmake", "--install", "build", "--prefix", "python", "--component", "Unspecified"],
        cwd=COPY,
        check=True,
        capture_output=True,
    )


def first_failure(programs: int) -> str | None:
    # Without `site`, the installed omnum does not come first.
    path = os.pathsep.join([str(COPY / "python"), sysconfig.get_path("platlib")])
    environment = {**os.environ, "PYTHONPATH": path, "OMNUM_TEST_BUILD": str(COPY / "build")}
    pytest = [sys.executable, "-S", "-m", "pytest", "-x", *DIRECTED]
    result = subprocess.run(pytest, cwd=COPY, env=environment, capture_output=True, text=True)
    if result.returncode != 0:
        return result.stdout.splitlines()[-3][:100]
    for first, count in ((0, programs // 10), (programs // 10, programs)):
        for mode in MODES:
            share = count // 10 if mode.endswith("large") else count
            command = [
                sys.executable,
                "-S",
                "-m",
                "differential",
                mode,
                f"--first={first}",
                f"--programs={share}",
            ]
            result = subprocess.run(
                command, cwd=COPY / "tests", env=environment, capture_output=True, text=True
            )
            if result.returncode != 0:
                found = re.search(r"program \d+", result.stderr)
                return f"{mode}, {found[0] if found else f'exit status {result.returncode}'}"
    return None


def main() -> int:
    for name in ("src", "include", "cmake", "python", "tests"):
        shutil.rmtree(COPY / name, ignore_errors=True)
        shutil.copytree(ROOT / name, COPY / name, copy_function=shutil.copy)
    for name in ("CMakeLists.txt", "pyproject.toml"):
        shutil.copy(ROOT / name, COPY)
    options = ["-GNinja", "-DOMNUM_TESTS=ON", "-DOMNUM_PYTHON=ON", f"-DPython_EXECUTABLE={sys.executable}"]
    subprocess.run(["cmake", "-B", "build", *options], cwd=COPY, check=True, capture_output=True)
    build()
    if failure := first_failure(PROGRAMS // 10):
        sys.exit(f"The test fails with every check in place: {failure}")

    unnoticed = 0
    for path in sorted((COPY / "src").rglob("*.*")):
        text = path.read_text()
        for check in CHECK.finditer(text):
            if not all(word in check[1] for word in sys.argv[1:]):
                continue
            path.write_text(text[: check.start()] + text[check.end() :])
            build()
            failure = first_failure(PROGRAMS)
            path.write_text(text)
            unnoticed += failure is None
            print(f"{check[1]:60} {failure or 'NOT NOTICED'}", flush=True)
    return 1 if unnoticed else 0


if __name__ == "__main__":
    sys.exit(main())
