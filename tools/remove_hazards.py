"""Removes each hazard check in turn, and verifies that a test then fails. Arguments are words of the checks.

The word `loops/` chooses those of compiled Python loops, and `statements` those of looking ahead.
A check is the statement after a `// Hazard:` comment. The files that have one are compiled again, with a
switch around each check, and linked with the rest of build/dev into build/hazards. So run tools/test first,
and this with the Python of .venv.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD, COPY = ROOT / "build/dev", ROOT / "build/hazards"
CHECK = re.compile(r"// Hazard: (.*)\n([^;]*;)")
SWITCH = """#include <cstdlib>
inline const int removed_check = std::getenv("REMOVED_CHECK") ? std::atoi(std::getenv("REMOVED_CHECK")) : -1;
"""
MODES = ("cpu-deferred", "delayed-and-cpu", "cpu-unfused", "cpu-mixed", "delayed", "cpu-pipelined")
# The quickest come first. A test that hangs has noticed too.
TESTS = [
    *(f"differential {mode} --programs=150" for mode in MODES[:3]),
    "pytest -x schedule/test_hazards.py schedule/test_eager.py",
    "pytest -x schedule/test_tiers.py",
    "pytest -x differential/test_partial_transfers.py",
    "pytest -x operations/test_consistency.py -k split",
    *(f"differential {mode} --first=150 --programs=600" for mode in MODES),
    "pytest -x interop/test_extensions.py::test_an_extension_gets_ndarrays[in_c]",
    "pytest -x tensor/test_devices.py -k on_the_fake_drivers",
    "pytest -x tensor/test_tensor.py",
    "pytest -x cuda_like/test_results.py -k never_spoils_an_input",
]
STATEMENT_TESTS = ["pytest -x differential/test_statements.py"]
LOOP_TESTS = ["pytest -x loops/test_guards.py"]
SECONDS = 120


def tests_for(path: str) -> list[str]:
    if re.search(r"binding/(caller|array/\w*operators\.cpp)", path):
        return STATEMENT_TESTS
    return LOOP_TESTS if "binding/loops" in path else TESTS


def add_switches() -> tuple[list[tuple[str, list[str]]], set[Path]]:
    """Gives the checks by their numbers, each with the tests to try, and the files that have any."""
    checks: list[tuple[str, list[str]]] = []

    def switched(check: re.Match[str]) -> str:
        checks.append((check[1], tests_for(path.as_posix())))
        return f"if (removed_check != {len(checks) - 1}) {{ {check[2]} }}"

    changed = set()
    for path in sorted((COPY / "src").rglob("*.*")):
        text, count = CHECK.subn(switched, path.read_text())
        if count:
            path.write_text(text)
            changed.add(ROOT / path.relative_to(COPY))
    return checks, changed


def build(changed: set[Path]) -> None:
    (COPY / "switch.h").write_text(SWITCH)
    link = subprocess.check_output(["ninja", "-C", BUILD, "-t", "commands", "_native"], text=True)
    words = [word for word in shlex.split(link.splitlines()[-1]) if word not in (":", "&&")]
    module = Path(words[words.index("-o") + 1]).name
    words[words.index("-o") + 1] = str(COPY / "python/omnum" / module)
    commands: list[list[str]] = []
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        if Path(entry["file"]) not in changed or "-fsanitize" in entry["command"]:
            continue
        command = shlex.split(entry["command"].replace(str(ROOT / "src"), str(COPY / "src")))
        plain, ours = command[command.index("-o") + 1], str(COPY / f"{len(commands)}.o")
        commands.append(
            [
                *(ours if word == plain else word for word in command),
                "-O1",
                "-w",
                "-include",
                f"{COPY}/switch.h",
            ]
        )
        # It comes before the core's archive, and so takes the place of the member there.
        words = [words[0], ours, *(word for word in words[1:] if word != plain)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda command: subprocess.run(command, cwd=BUILD, check=True), commands))
    subprocess.run(words, cwd=BUILD, check=True)
    shutil.copy(BUILD / "omnum-probe", COPY / "python/omnum")

    # This environment has the packages of ours, but not its editable omnum.
    venv.create(COPY / "venv", symlinks=True)
    packages = next((COPY / "venv/lib").glob("*/site-packages"))
    (packages / "paths.pth").write_text(f"{COPY / 'python'}\n{sysconfig.get_path('platlib')}\n")


def first_failure(check: int, tests: list[str]) -> str | None:
    for test in tests:
        try:
            subprocess.run(
                [COPY / "venv/bin/python", "-m", *test.split()],
                cwd=ROOT / "tests",
                env=os.environ | {"REMOVED_CHECK": str(check)},
                capture_output=True,
                timeout=SECONDS,
                check=True,
            )
        except subprocess.SubprocessError:
            return test
    return None


def main() -> int:
    shutil.rmtree(COPY, ignore_errors=True)
    for name in ("src", "python"):
        shutil.copytree(ROOT / name, COPY / name)
    checks, changed = add_switches()
    build(changed)
    chosen = [
        n
        for n, (text, tests) in enumerate(checks)
        if not sys.argv[1:] or any(word in text + tests[0] for word in sys.argv[1:])
    ]
    unnoticed = 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failures = pool.map(
            first_failure,
            [-1, *chosen],
            [
                list(dict.fromkeys(test for n in chosen for test in checks[n][1])),
                *(checks[n][1] for n in chosen),
            ],
        )
        if failure := next(failures):
            pool.shutdown(cancel_futures=True)
            sys.exit(f"'{failure}' fails with every check in place")
        for number, failure in zip(chosen, failures, strict=True):
            unnoticed += failure is None
            print(f"{checks[number][0]:90} {failure or 'NOT NOTICED'}", flush=True)
    return 1 if unnoticed else 0


if __name__ == "__main__":
    sys.exit(main())
