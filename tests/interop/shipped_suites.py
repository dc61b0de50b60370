"""Shows that a share of libraries' own tests ends alike with omnum imported and without."""

import collections
import json
import subprocess
import sys
import tempfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# Those with the most compiled code, and the share of each one's tests that is run.
SUITES = {
    "scipy": (
        1 / 12,
        "linalg sparse.linalg sparse.csgraph spatial ndimage interpolate integrate signal fft cluster",
    ),
    "pandas": (
        1 / 25,
        "tests.libs tests.tslibs tests.groupby tests.apply tests.indexing "
        "tests.io.json tests.reshape tests.scalar tests.series",
    ),
    "sklearn": (1 / 12, "tree cluster neighbors svm linear_model metrics preprocessing utils"),
}


class Sample:
    """A plugin of pytest. It takes the same tests in every run, and notes how each ended."""

    def __init__(self, share):
        self.share, self.outcomes = share, {}

    def pytest_collection_modifyitems(self, items):
        # Some parameters are named by their addresses, so a test goes by its function and a number.
        seen = collections.Counter()
        self.names = {}
        for item in items:
            function = item.nodeid.partition("[")[0]
            seen[function] += 1
            self.names[item.nodeid] = f"{function}#{seen[function]}"
        is_taken = {each: zlib.crc32(name.encode()) < self.share * 2**32 for each, name in self.names.items()}
        items[:] = [
            item for item in items if is_taken[item.nodeid] and not item.get_closest_marker("network")
        ]

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or report.outcome != "passed":
            self.outcomes[self.names[report.nodeid]] = report.outcome


def run_here(library, first, report):
    __import__(first)
    import pytest

    share, modules = SUITES[library]
    sample = Sample(share)
    options = [
        "-q",
        "--tb=no",
        "-p",
        "no:cacheprovider",
        "-p",
        "no:xdist",
        "-m",
        "not slow",
        "--continue-on-collection-errors",
    ]
    pytest.main([*options, "--pyargs", *(f"{library}.{each}" for each in modules.split())], [sample])
    Path(report).write_text(json.dumps(sample.outcomes))


def outcomes(library, first):
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        subprocess.run(
            [sys.executable, __file__, library, first, report],
            cwd=folder,
            stdout=subprocess.DEVNULL,
            check=True,
        )
        return json.loads(report.read_text())


def main():
    differences = 0
    for library in SUITES:
        with ThreadPoolExecutor() as pool:
            plain, ours = pool.map(outcomes, [library] * 2, ["numpy", "omnum"])
        unlike = [name for name in plain | ours if plain.get(name) != ours.get(name)]
        counts = collections.Counter(ours.values())
        print(
            f"{library}: {dict(counts)}; {len(unlike)} end otherwise than without omnum",
            *unlike,
            sep="\n  ",
            flush=True,
        )
        differences += len(unlike) + (counts["passed"] < 500)
    return differences != 0


if __name__ == "__main__":
    sys.exit(run_here(*sys.argv[1:]) if sys.argv[1:] else main())
