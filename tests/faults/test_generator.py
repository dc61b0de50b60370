"""The CPU's code generator as a program meets it: in the background, cached, absent or broken."""

import contextlib
import json
import time
from pathlib import Path

import pytest

from support.engine import IS_WINDOWS, linux_only, run_python

PRELUDE = """
import json, os, sys, time
import numpy, omnum as np
from omnum import _native

x = np.array(numpy.arange(300_000.0))

def step(k=1):
    assert numpy.asarray(x * x + x - k)[-2] == 299_998 * 299_999 - k

def heat():
    for _ in range(100):
        step()
    _native.wait_for_background()
    step()

def generate_with(program):
    _native.set_code_generator([os.fsencode(sys.executable), b"-c", program.encode()], [], "")
"""
REPORT = "\nprint(json.dumps(np.stats()['jit'] | np.stats()['tiers']))"


def run(program, folder, **environment):
    result = run_python(
        PRELUDE + program + REPORT, OMNUM_CACHE_DIR=str(folder), OMNUM_DEVICE="cpu", **environment
    )
    assert not result.stderr
    return json.loads(result.stdout)


def test_a_hot_kernel_is_compiled_and_a_second_run_starts_so(tmp_path):
    first = run("heat()\nassert 'llvmlite' not in sys.modules", tmp_path)
    assert (first["generated"], first["loaded"], first["failed"]) == (1, 0, 0)
    assert first["compiled"] > 0
    second = run("heat()", tmp_path)
    assert (second["generated"], second["loaded"]) == (0, 1)
    assert second["interpreted"] <= 4


def test_a_program_that_ends_before_its_code_is_ready_gets_it_in_a_later_run(tmp_path):
    """The generator answers only once the program has ended, with an instruction that is never run."""
    program = """
import atexit
gate = os.environ["OMNUM_CACHE_DIR"] + f"/{os.getpid()}"
generate_with(f'''
import os, struct, sys, time
open({gate + ".started"!r}, "w").close()
while length := sys.stdin.buffer.read(4):
    sys.stdin.buffer.read(int.from_bytes(length, sys.byteorder))
    while not os.path.exists({gate!r}):
        time.sleep(0.001)
    time.sleep(0.02)
    os.write(1, struct.pack("=?I", 1, 4) + b"code")
''')
while not os.path.exists(gate + ".started"):
    step()
atexit.register(lambda: open(gate, "w").close())
"""

    def has_code():
        (entry,) = (tmp_path / "kernels/cpu").iterdir()
        return entry.read_bytes().endswith(b"code")

    run(program, tmp_path)
    assert not has_code()
    # The exit waits only a moment, which a busy machine may miss.
    assert any(run(program, tmp_path) and has_code() for _ in range(10))


def test_a_kernel_that_is_not_hot_starts_nothing(tmp_path):
    assert run("step(); _native.wait_for_background()", tmp_path)["generated"] == 0


def test_it_can_be_turned_off(tmp_path):
    assert run("heat()", tmp_path, OMNUM_JIT="0")["compiled"] == 0
    assert "interpreted, as OMNUM_JIT is 0" in run_python("-m", "omnum", "info", OMNUM_JIT="0").stdout
    assert "OMNUM_JIT must be" in run_python("import omnum", check=False, OMNUM_JIT="off").stderr


def test_without_llvmlite_the_interpreter_runs(tmp_path):
    program = "np._jit.install([]); heat(); assert 'pip install llvmlite' in _native.jit_problem()"
    assert run(program, tmp_path)["compiled"] == 0


BY_MODES = linux_only("On Windows a file is private by its place")


def truncate(entry):
    entry.write_bytes(entry.read_bytes()[:-1])


@pytest.mark.parametrize(
    "spoil",
    [
        truncate,
        pytest.param(lambda entry: entry.chmod(0o666), marks=BY_MODES),
        pytest.param(lambda entry: entry.parent.chmod(0o770), marks=BY_MODES),
    ],
)
def test_code_that_is_damaged_or_that_others_could_write_is_not_loaded(spoil, tmp_path):
    run("os.umask(0); heat()", tmp_path)
    (entry,) = (tmp_path / "kernels/cpu").iterdir()
    assert IS_WINDOWS or [path.stat().st_mode & 0o77 for path in (entry, entry.parent)] == [0, 0]
    spoil(entry)
    assert run("heat()", tmp_path)["loaded"] == 0


@pytest.mark.skipif(not IS_WINDOWS, reason="On Linux a file is private by its mode")
def test_code_outside_the_users_profile_is_not_loaded(tmp_path):
    run("heat()", tmp_path)
    assert run("heat()", tmp_path)["loaded"] == 1
    move = f"os.environ['USERPROFILE'] = os.environ['LOCALAPPDATA'] = {str(tmp_path / 'kernels/cpu-2')!r}"
    (tmp_path / "kernels/cpu-2").mkdir()
    assert run(f"{move}; heat()", tmp_path)["loaded"] == 0


@linux_only("It reads the pages from /proc")
def test_no_page_is_writable_and_executable(tmp_path):
    """But for any that is there before: some builds of ctypes make one, when NumPy imports it."""
    program = """
pages = lambda: [line for line in open("/proc/self/maps") if " rwx" in line]
before = pages()
heat()
assert pages() == before
"""
    assert run(program, tmp_path)["compiled"] > 0


@pytest.mark.parametrize(
    ("generator", "problem"),
    [
        ("import os; os.kill(os.getpid(), 9)", "ended without an answer"),
        ("import os, struct; os.read(0, 1 << 20); os.write(1, struct.pack('=?I', 0, 4) + b'oops')", "oops"),
    ],
)
def test_a_generator_that_fails_costs_only_the_speed(generator, problem, tmp_path):
    result = run(
        f"generate_with({generator!r}); heat(); assert {problem!r} in _native.jit_problem()", tmp_path
    )
    assert (result["failed"], result["compiled"]) == (1, 0)


@linux_only("Windows has no fork")
def test_neither_fork_nor_exit_waits_for_a_generator_that_hangs(tmp_path):
    program = """
generate_with("import sys; sys.stdin.buffer.read()")
for _ in range(100):
    step()
if (child := os.fork()) == 0:
    np._jit.install(np._control._PACKAGE_DIRECTORIES)
    heat()
    os._exit(np.stats()["tiers"]["compiled"] == 0)
assert os.waitpid(child, 0)[1] == 0
"""
    assert run(program, tmp_path, PYTHONWARNINGS="ignore")["failed"] == 0


@linux_only("Windows has no `wait` for any child")
def test_the_generator_is_no_child_and_keeps_no_file_open(tmp_path):
    program = """
reader, writer = os.pipe()
os.set_inheritable(writer, True)
os.set_blocking(reader, False)
heat()
os.close(writer)
assert os.read(reader, 1) == b""
try:
    sys.exit(f"a child is left: {os.waitpid(-1, os.WNOHANG)}")
except ChildProcessError:
    pass
"""
    assert run(program, tmp_path)["generated"] == 1


@linux_only("test_run.py sends Ctrl-C to a whole console")
def test_ctrl_c_costs_no_kernel_its_code(tmp_path):
    program = """
import signal
os.setpgrp()
signal.signal(signal.SIGINT, lambda *_: None)
for _ in range(100):
    step()
    os.killpg(0, signal.SIGINT)
heat()
"""
    result = run(program, tmp_path)
    assert (result["generated"], result["failed"]) == (1, 0)


def test_it_works_beside_numba(tmp_path):
    program = "import numba\nassert numba.njit(lambda n: n + 1)(1) == 2\nheat()"
    assert run(program, tmp_path)["compiled"] > 0


@linux_only("Windows has no `wait` for any child")
def test_a_wait_meets_only_the_programs_own_children_even_if_it_adopts_orphans(tmp_path):
    program = """
import contextlib, ctypes, signal, threading
ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER
signals, ended = [], []
signal.signal(signal.SIGCHLD, lambda *_: signals.append(1))
reader, writer = os.pipe()
if (worker := os.fork()) == 0:
    os.close(writer)
    os._exit(sum(os.read(reader, 1)))
(waiter := threading.Thread(target=lambda: ended.append(os.wait()), daemon=True)).start()
heat()
def children():  # Not by each thread's list, since a thread that ends hands its children on.
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            found += [pid] * (f"\\nPPid:\\t{os.getpid()}\\n" in open(f"/proc/{pid}/status").read())
    return found
assert len(children()) >= 2  # On a busy machine, a generator that got no processor may still be ending.
deadline = time.monotonic() + 60
while len(children()) > 1 and time.monotonic() < deadline:
    time.sleep(0.1)
assert (children(), signals, ended) == ([str(worker)], [], [])
os.write(writer, bytes([7]))
waiter.join()
assert ended == [(worker, 7 << 8)]
"""
    assert run(program, tmp_path, PYTHONWARNINGS="ignore")["generated"] == 1


@linux_only("It lists the descriptors in /proc")
def test_the_program_has_no_descriptor_of_the_generators(tmp_path):
    program = """
before = os.listdir("/proc/self/fd")
heat()
assert os.listdir("/proc/self/fd") == before
os.closerange(3, 256)
files = [open(os.environ["OMNUM_CACHE_DIR"] + f"/{i}", "w+") for i in range(6)]
for _ in range(1000):
    numpy.asarray(x * x - x / 3)
_native.wait_for_background()
assert [(file.write("kept"), file.seek(0), file.read())[2] for file in files] == ["kept"] * 6
"""
    assert run(program, tmp_path)["generated"] == 2


@pytest.mark.parametrize("ending", ["pass", "os._exit(0)", "os.kill(os.getpid(), 9)"])
def test_a_generator_that_hangs_does_not_outlive_the_program(ending, tmp_path):
    note = tmp_path / "number"
    hangs = f"import os, time; open({str(note)!r}, 'w').write(str(os.getpid())); time.sleep(600)"
    program = f"""
generate_with({hangs!r})
while not (os.path.exists({str(note)!r}) and os.path.getsize({str(note)!r})):
    step()
{ending}
"""
    run_python(PRELUDE + program, check=False, OMNUM_CACHE_DIR=str(tmp_path), OMNUM_DEVICE="cpu")
    status = Path("/proc", note.read_text(), "cmdline")
    for _ in range(300):
        with contextlib.suppress(OSError):
            if status.read_text():
                time.sleep(0.1)
                continue
        return
    raise AssertionError("the generator is still running")
