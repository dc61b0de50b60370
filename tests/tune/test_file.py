"""The file of tuning results. format1.txt is never edited: every later omnum must open it whole."""

import concurrent.futures
from pathlib import Path

import pytest

from opencl.implementations import run_on

FORMAT1 = (Path(__file__).parent / "format1.txt").read_text()
TILING = FORMAT1.splitlines()[3].split(" | ")[3]
MULTIPLY = """
    import numpy, omnum
    with omnum.use("opencl:0"):
        for dtype in ("float32", "int64"):
            a = checks.on_host(numpy.ones((23, 23), dtype))
            assert (numpy.asarray(a @ a) == 23).all()
    print(sorted(key.partition("tuned: ")[2] for key in omnum.stats()["products"] if "tuned" in key))
"""
STORE = """
    import numpy, omnum
    for power in range({count}):
        a, b = numpy.ones((2**power, 1), "{dtype}"), numpy.ones((1, 1), "{dtype}")
        omnum._native.product_trial("opencl:0", a, b).store("reduction", "")
"""


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    program = "checks.omnum.use('opencl'); print(checks.omnum._native.devices(True)['opencl:0']['driver'])"
    return FORMAT1.replace(
        "DEVICE", run_on("oclgrind", tmp_path_factory.mktemp("name"), program).stdout.strip()
    )


def run_with(contents, folder, program=MULTIPLY):
    file = folder / "tuning.txt"
    if contents is not None:
        file.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return run_on("oclgrind", folder, program, OMNUM_TUNING_FILE=str(file)), file


@pytest.mark.parametrize(
    "edit", [str, lambda text: "\ufeff" + text.replace("\n", " \r\n\r\n")], ids=["plain", "windows"]
)
def test_format_1_opens_whole(edit, sound, tmp_path):
    ran, file = run_with(edit(sound), tmp_path, MULTIPLY + STORE.format(count=1, dtype="int8"))
    assert (ran.stdout.strip(), ran.stderr) == (str([TILING, "reduction"]), "")
    assert set(sound.splitlines()) < set(file.read_text().splitlines())


@pytest.mark.parametrize(
    ("damage", "left"),
    [
        (lambda text: text[:-50], [TILING, "reduction"]),
        (lambda text: text.replace("block=8x16", "block=8x15"), ["reduction"]),
        (lambda text: bytes(range(255, -1, -1)), []),
        (lambda text: "", []),
    ],
)
def test_a_damaged_file_is_set_aside_and_its_sound_entries_go_on(damage, left, sound, tmp_path):
    (tmp_path / "tuning.txt.damaged").write_text("an older one")
    ran, _ = run_with(damage(sound), tmp_path)
    assert ran.stdout.strip() == str(left)
    assert ran.stderr.count("set aside as tuning.txt.damaged2") == 1
    assert (tmp_path / "tuning.txt.damaged2").read_bytes() in (damage(sound), str(damage(sound)).encode())
    again, _ = run_with(None, tmp_path)
    assert (again.stdout, again.stderr) == (ran.stdout, "")


def test_a_newer_format_is_left_alone(sound, tmp_path):
    newer = sound.replace("format 1", "format 2")
    tune = "    assert omnum.tune.analyze_and_optimize_gemm(2, 2, 2, 'opencl', budget=0)['kept'] is None"
    ran, file = run_with(newer, tmp_path, MULTIPLY + tune)
    assert "the result is not kept" in ran.stderr
    assert "needs a newer omnum" in ran.stderr
    assert (ran.stdout.strip(), file.read_text()) == ("[]", newer)


def test_an_entry_beyond_the_devices_limits_gives_way_to_the_default(sound, tmp_path):
    ran, _ = run_with(sound.replace("block=8x16 group=2x2", "block=128x256 group=64x64"), tmp_path)
    assert ran.stdout.strip() == "['reduction']"


def test_concurrent_tuners_lose_no_entry(tmp_path):
    def store(dtype):
        (tmp_path / dtype).mkdir()
        # They start to write together.
        wait = f"""    import os, time
    checks.omnum.use("opencl:0")
    open("{tmp_path}/{dtype}/ready", "w").close()
    while not all(os.path.exists(f"{tmp_path}/{{each}}/ready") for each in {dtypes}): time.sleep(0.001)"""
        program = wait + STORE.format(count=16, dtype=dtype)
        run_on("oclgrind", tmp_path / dtype, program, OMNUM_TUNING_FILE=str(tmp_path / "tuning.txt"))

    dtypes = ["int8", "int16", "int32", "float32"]
    with concurrent.futures.ThreadPoolExecutor(len(dtypes)) as pool:
        list(pool.map(store, dtypes))
    assert (tmp_path / "tuning.txt").read_text().count("| reduction |") == 64
