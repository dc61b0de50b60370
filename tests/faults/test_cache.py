"""The cache of kernels, shared and damaged. cache_test.cpp has a full disk and a killed writer."""

import concurrent.futures

from opencl.implementations import run_on

PROGRAM = """
    import omnum as np
    with np.use("opencl:0"):
        assert (np.arange(1000) * 3 + 1).sum() == 1499500
    print(np.stats()["compiles"])
"""


def compiles(folder):
    return int(run_on("pocl", folder, PROGRAM, OMNUM_CACHE_LIMIT="").stdout)


def test_eight_processes_fill_it_and_a_truncated_entry_is_made_again(tmp_path):
    cold = compiles(tmp_path)
    for entry in (tmp_path / "cache/kernels").iterdir():
        entry.unlink()
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert max(pool.map(compiles, [tmp_path] * 8)) > 0
    assert compiles(tmp_path) == 0
    for entry in (tmp_path / "cache/kernels").iterdir():
        entry.write_bytes(entry.read_bytes()[:-40])
    assert [compiles(tmp_path), compiles(tmp_path)] == [cold, 0]


def test_one_that_cannot_be_written_is_done_without(tmp_path):
    (tmp_path / "cache").write_text("Unlike a folder's permissions, a file stops root too.")
    assert compiles(tmp_path) > 0
