"""`omnum run`, and OMNUM_DISABLE."""

import ast
import json
import re
import subprocess
import sys
import textwrap

import pytest

from support.engine import IS_WINDOWS, READS_FRAMES, ROOT, run_python

FORMS = """
    import importlib, os, sys
    assert "numpy" not in sys.modules
    import numpy, numpy as np, numpy.linalg, numpy.fft as fft, numpy._core.umath
    from numpy import ones, random
    from numpy.lib.stride_tricks import as_strided
    from numpy import *
    import helper, library, named
    made = [numpy.ones(2), np.ones(2), numpy.linalg.inv([[1]]), fft.fft([1]), ones(2), random.rand(2)]
    made += [zeros(2), helper.made, named.made]
    made += [importlib.import_module("numpy").ones(2), __import__("numpy").ones(2)]
    is_ours = lambda x: type(x) is np.Array
    print(set(map(is_ours, made)), is_ours(library.made), sys.modules["numpy"].__name__)
"""
WORKERS = """
    import multiprocessing, numpy
    def work(n): return type(numpy.ones(n)) is numpy.Array, float((numpy.ones(n) * 2).sum())
    if __name__ == "__main__":
        for method in multiprocessing.get_all_start_methods():
            with multiprocessing.get_context(method).Pool(1) as pool:
                print(pool.map(work, [100_000]))
"""


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(text, name="script.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(textwrap.dedent(text))
        return name

    return write


def under_omnum(*words, **options):
    return run_python("-m", "omnum", "run", *words, **options)


def test_every_form_of_import_gets_omnum(script, tmp_path):
    for name in ("helper.py", "site-packages/library.py", "site-packages/named.py"):
        script("import numpy; made = numpy.ones(2)", name)
    options = ("--exclude", "all", "--include", "named")
    said = under_omnum(*options, script(FORMS), PYTHONPATH=str(tmp_path / "site-packages")).stdout
    assert said == "{True} False numpy\n"


@pytest.mark.parametrize(
    "start", [["script.py"], ["-u", "script.py"], ["-m", "script"]], ids=["script", "option", "module"]
)
@pytest.mark.parametrize("opening", ["", "type(sys) is numpy.ndarray"], ids=["plain", "rewritten"])
@pytest.mark.parametrize(
    "ending",
    ["sys.exit(3)", "import broken", "import numpy.nothing", "import old; numpy.ones(2) + numpy.ones(3)"],
)
def test_it_runs_as_under_plain_python(start, opening, ending, script):
    shown = "print(sys.argv, __name__, __file__, sys.path, sorted(globals()), __spec__ is None, __doc__)"
    script("1 / 0", "broken.py")
    script("import warnings; warnings.warn('it is old', stacklevel=2)", "old.py")
    script(f"import sys, numpy\n{shown}\n{opening}\n{ending}")
    words = [*start, "--profile", "-h", "--", "a b"]
    ours, theirs = under_omnum(*words, check=False), run_python(*words, check=False)
    if sys.version_info < (3, 11):
        # There a function can't take its own frame out of a traceback.
        ours.stderr = re.sub(r"  File .<omnum's importlib.*\n", "", ours.stderr)
    assert (ours.returncode, ours.stdout, ours.stderr) == (theirs.returncode, theirs.stdout, theirs.stderr)
    assert ours.returncode != 0


TYPE_TESTS = """
    import multiprocessing, unittest, numpy as np
    from numpy import ndarray as Plain
    KINDS, TABLE = {np.ndarray, list}, {np.ndarray: True}
    def answers(_=None):
        x = np.ones(2)
        kind = type(x)
        host = np.ma.ones(2).data
        yes = [type(x) is np.ndarray, np.ndarray == type(x), type(x) in (list, Plain), type(x) in KINDS]
        yes += [kind is np.ndarray, TABLE[type(x)], TABLE.get(kind), type(x) is type(host)]
        yes += [kind.__name__ == "ndarray", kind.__module__.startswith("numpy"), "numpy" in str(kind)]
        yes += [(lambda given: given is Plain)(kind), x is not np.ndarray]
        yes += [type(x) is each for each in [type(host), x.__class__]] + [isinstance(host, type(x))]
        unittest.TestCase().assertIs(type(x), np.ndarray)
        no = [type(x) is not np.ndarray, type(x) != Plain, type(x) not in KINDS, type([]) is np.ndarray]
        return all(yes) and not any(no), np.__name__
    if __name__ == "__main__":
        print(answers())
"""


@pytest.mark.parametrize(
    "start",
    [["script.py"], ["-m", "script"], ["-c", textwrap.dedent(TYPE_TESTS)], ["user.py"]],
    ids=["script", "module", "command", "imported"],
)
def test_a_test_of_the_exact_type_gets_numpys_answer(start, script):
    script(TYPE_TESTS)
    script("import script; print(script.answers())", "user.py")
    # The plain run leaves bytecode behind, which must neither be used nor be spoilt.
    assert run_python("-u", *start, PYTHONDONTWRITEBYTECODE="").stdout == "(True, 'numpy')\n"
    ran = under_omnum(*start, PYTHONDONTWRITEBYTECODE="")
    assert (ran.stdout, ran.stderr) == ("(True, 'omnum')\n", "")


@pytest.mark.parametrize(
    "tool",
    [
        "-m cProfile -o out",
        "-m coverage run",
        "-m pdb -c continue -c quit",
        "-m trace --count -C out",
        "runner.py",
    ],
)
def test_it_does_where_a_tool_compiles_the_script(tool, script):
    script("exec(compile(open('script.py').read(), 'script.py', 'exec'))", "runner.py")
    assert "(True, 'omnum')" in under_omnum(*tool.split(), script(TYPE_TESTS)).stdout


def test_the_rewriting_leaves_other_code_alone(script):
    program = f"""
        from __future__ import annotations
        import numba, pickle, numpy as np
        x, table = np.ones(2), {{np.ndarray: 0}}
        table[type(x)] = 5
        t = type(x)
        @numba.njit
        def total(a):
            return sum([a[t] for t in range(len(a)) if type(t) is type(t)])
        exec(compile("def f(a: Later): pass", "<text>", "exec"))
        print(table[np.ndarray], total(x), t is np.ndarray, ({" + ".join(["x"] * 900)})[0])
        assert pickle.loads(pickle.dumps(t)) is np.Array
    """
    assert under_omnum(script(program)).stdout == "5 2.0 True 900.0\n"


def test_text_that_is_run_for_the_user_gets_omnum_too(script):
    timed = under_omnum("-m", "timeit", "-n1", "-r1", "-s", "import numpy", "print(numpy.__name__)")
    assert timed.stdout.startswith("omnum\n")
    script(
        '""">>> import numpy as np\n>>> np.__name__, type(np.ones(1)) is np.ndarray\n(\'omnum\', True)\n"""'
    )
    under_omnum("-m", "doctest", "script.py")
    assert under_omnum("-c", "exec('import numpy; print(numpy.__name__)', {})").stdout == "omnum\n"


def test_the_installations_own_sitecustomize_keeps_its_name(script, tmp_path):
    script("answer = 42", "own/sitecustomize.py")
    program = "import sitecustomize, numpy; print(sitecustomize.answer, numpy.__name__)"
    assert under_omnum("-c", program, PYTHONPATH=str(tmp_path / "own")).stdout == "42 omnum\n"
    # A child may be an older Python.
    ast.parse((ROOT / "python/_omnum_run/startup/sitecustomize.py").read_text(), feature_version=(3, 4))


def test_it_does_in_a_worker_too(script):
    worker = "    print(multiprocessing.get_context('spawn').Pool(1).map(answers, [0]))"
    ran = under_omnum(script(textwrap.dedent(TYPE_TESTS) + worker))
    assert ran.stdout.splitlines()[1] == "[(True, 'omnum')]"


def test_and_under_pytest(script):
    script(
        "import numpy as np\ndef test(): x = np.ones(2); assert type(x) is np.ndarray and x.device",
        "test_own.py",
    )
    under_omnum("-m", "pytest", "-p", "no:cacheprovider", "test_own.py")


@pytest.mark.parametrize("test", ["type(x) is np.ndarray", "np.ndarray is not type(x)"])
@pytest.mark.parametrize("start", ["import checks", "import omnum, checks"])
def test_with_a_plain_import_it_is_warned_of_once(test, start, script):
    script(f"import omnum as np\n\ndef check(x):\n    return {test} or {test}", "checks.py")
    said = run_python(script(start), "-").stderr
    assert said.count("UserWarning") == 1
    assert "checks.py:4: UserWarning: type(x) is not np.ndarray" in said


def test_a_test_that_is_meant_for_the_real_type_is_not():
    program = "import numpy, omnum as np; x = np.ones(2); type(x) is np.Array, type(x) is numpy.ndarray"
    assert run_python(program).stderr == ""


def test_pythons_own_options_and_the_device():
    program = "import sys, numpy\n"
    program += "print(sys._xoptions, sys.flags.optimize, sys.warnoptions[-1:], sys.argv, "
    program += "numpy.ones(10**6).device)"
    said = under_omnum("-X", "mine", "--device=opencl:0", "-Wignore", "-uOc", program, "-X").stdout
    assert said == "{'mine': True} 1 ['ignore'] ['-c', '-X'] opencl:0\n"


@pytest.mark.parametrize("start", [["-m", "omnum"], [str(ROOT / "python/bin/omnum")]])
@pytest.mark.parametrize("ending", ["", "raise KeyboardInterrupt", "1 +"])
def test_with_no_options_it_starts_no_second_interpreter(start, ending):
    program = "import sys; print(sys.argv, sys.orig_argv[1:], sys.path[0], sorted(globals()), __package__)\n"
    words = ["-c", program + ending, "x"]
    ours, theirs = run_python(*start, "run", *words, check=False), run_python(*words, check=False)
    assert (ours.returncode, ours.stdout) == (theirs.returncode, theirs.stdout)
    assert ours.stderr.splitlines()[-1:] == theirs.stderr.splitlines()[-1:]
    # The option would not reach another.
    said = run_python("-X", "mine", *start, "run", "-c", "import sys; print(sys._xoptions)").stdout
    assert said == "{'mine': True}\n"


def test_nothing_is_imported_before_the_program_starts():
    ran = run_python("-X", "importtime", "-m", "omnum", "run", "-c", "pass")
    assert "_omnum_run.launch" in ran.stderr
    assert not re.search(r"\| +(numpy|argparse)$", ran.stderr, re.MULTILINE)


@pytest.mark.parametrize(
    ("words", "environment", "message"),
    [
        ("run --device nowhere -c 1", {}, "'nowhere' is not a device"),
        ("run -c 1", {"OMNUM_DEVICE": "nowhere"}, "'nowhere' is not a device"),
        ("run -I script.py", {}, "-I would keep omnum out"),
        ("run --trace", {}, "--trace needs a value"),
        ("run script.py", {"OMNUM_NUM_THREADS": "many"}, "OMNUM_NUM_THREADS must be"),
        ("info", {"OMNUM_FALLBACK": "never"}, "OMNUM_FALLBACK must be"),
        ("gemm --dtype i4,(", {}, "is not a dtype"),
    ],
)
def test_a_mistake_gets_one_line(words, environment, message, script):
    script("try: import numpy\nexcept ImportError: pass")
    ran = run_python("-m", "omnum", *words.split(), check=False, **environment)
    assert (ran.returncode, ran.stderr.count("\n")) == (1, 1), ran.stderr
    assert message in ran.stderr


@pytest.mark.parametrize("start", [["-m", "omnum", "run"], []])
def test_the_threads_of_openblas_spin_briefly_unless_the_user_has_chosen(start, monkeypatch):
    def timeout(**variables):
        program = (
            "import os; " + "import omnum; " * (not start) + "print(os.getenv('OPENBLAS_THREAD_TIMEOUT'))"
        )
        return run_python(*start, "-c", program, **variables).stdout.strip()

    monkeypatch.delenv("OPENBLAS_THREAD_TIMEOUT", raising=False)
    assert [timeout(), timeout(OPENBLAS_THREAD_TIMEOUT="9"), timeout(OMNUM_DISABLE="1")] == [
        "18",
        "9",
        "None",
    ]


def test_workers_get_omnum_too(script):
    assert under_omnum(script(WORKERS)).stdout == "[(True, 200000.0)]\n" * (1 if IS_WINDOWS else 3)


def test_workers_share_the_processors(script):
    program = """
        import multiprocessing, numpy, omnum
        def threads(barrier):
            barrier.wait()
            # In one write, since both write at once.
            print(f"{omnum._native.thread_count()} ", end="", flush=True)
            barrier.wait()
        if __name__ == "__main__":
            print(omnum._native.thread_count(), flush=True)
            context = multiprocessing.get_context("spawn")
            barrier = context.Barrier(2)
            workers = [context.Process(target=threads, args=[barrier]) for _ in range(2)]
            [each.start() for each in workers], [each.join() for each in workers]
    """
    whole, *shares = map(int, under_omnum(script(program), OMP_NUM_THREADS="").stdout.split())
    assert shares == [max(whole // 2, 1)] * 2


def on_a_console_of_its_own(*words):
    apart = {"creationflags": subprocess.CREATE_NO_WINDOW} if IS_WINDOWS else {"start_new_session": True}
    command = [sys.executable, "-m", "omnum", "run", *words]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **apart)


@pytest.mark.parametrize("options", [[], ["-u"]])
def test_ctrl_c_goes_to_the_program_which_decides_how_to_end(options, script):
    program = """
        import os, signal, sys, threading, numpy as np, omnum
        def spin(a, most):
            for _ in range(most):
                a[0] += 1
        a = np.zeros(1)
        while sys.argv[1] == "True" and not omnum.stats()["loops"]["iterations"]:
            spin(a, 100_000)
        threading.Timer(0.1, os.kill, [0, getattr(signal, "CTRL_C_EVENT", signal.SIGINT)]).start()
        try:
            spin(a, 10**15)
        except KeyboardInterrupt:
            print("caught", omnum.stats()["jit"]["failed"])
            sys.exit(7)
    """
    with on_a_console_of_its_own(*options, script(program), str(READS_FRAMES)) as process:
        assert (process.communicate(timeout=600)[0], process.returncode) == ("caught 0\n", 7)


def test_killing_it_kills_the_program():
    with on_a_console_of_its_own("-uc", "import time; print('up', flush=True); time.sleep(9999)") as process:
        assert process.stdout.readline() == "up\n"
        process.kill()
        assert process.communicate(timeout=600)[0] == ""


def test_paths_and_arguments_may_have_spaces_and_other_scripts(script, tmp_path):
    program = """
        import sys, numpy as np, omnum
        x = np.arange(200_000.0)
        while not omnum.stats()["tiers"]["compiled"]:
            (x * x + x).sum()
        print(ascii([*sys.argv[1:], omnum.stats()["jit"]["loaded"], omnum._native.tuning_file()]))
    """
    words, cache = ['a "b" \\', "", "数据"], tmp_path / "кэш 缓存"
    for loaded in 0, 1:
        said = under_omnum(script(program, "моя папка/脚本 1.py"), *words, OMNUM_CACHE_DIR=str(cache)).stdout
        assert ast.literal_eval(said) == [*words, loaded, str(cache / "tuning.txt")]
    assert sorted(each.name for each in tmp_path.iterdir()) == ["кэш 缓存", "моя папка"]


def test_the_programs_clocks_wait_for_its_work_and_a_librarys_do_not(script):
    program = """
        import logging, time, timeit
        from time import perf_counter
        import numpy as np, omnum
        launched = lambda: omnum.stats()["kernels"].total()
        for count, clock in enumerate([time.time, perf_counter, time.monotonic_ns, timeit.Timer().timeit]):
            x = np.ones(100_000) * count
            logging.makeLogRecord({})
            assert launched() == count
            clock()
            assert launched() == count + 1
        assert type(time.time) is type(time.sleep)
    """
    under_omnum(script(program))


def test_the_profile_of_a_script(script, tmp_path):
    program = """import numpy as np
x = np.ones(10_000_000) * 2
y = np.exp(x)
print(np.unique(y[:50_000], axis=0).size + 99_999)
"""
    ran = under_omnum("--profile", script(program), OMNUM_DEVICE="cpu")
    assert ran.stdout == "100000\n"
    assert re.search(r" 1 +80\.0 .* script\.py:3  y = np\.exp\(x\)", ran.stderr)
    assert all(
        note in ran.stderr for note in ("fallback to NumPy: unique", "work: read", "What would help most")
    )
    events = json.loads((tmp_path / "omnum-trace.json").read_text())["traceEvents"]
    assert [each["name"] for each in events if each["cat"] == "kernel"] == ["fill, multiply, exp"]


def test_disabled_it_is_numpy_and_its_own_names_still_work():
    program = """
        import numpy, omnum as np
        from omnum.linalg import norm
        assert (np.exp, norm, np.random.Generator) == (numpy.exp, numpy.linalg.norm, numpy.random.Generator)
        with np.use("cuda"), np.fast_math(), np.profile():
            made = np.ones(10**6) * 2, np.random.rand(2), np.gpu_exp([1]), np.gpu.DeviceRNG(0).random(2)
        assert all(type(each) is numpy.ndarray for each in made) and not np.GPU_AVAILABLE
        assert np.benchmark(np.ones, 10**6).kernels == 0 and np.tensor.Tensor([1, 2]).sum() == 3
    """
    run_python(program, OMNUM_DISABLE="1")
    assert "OMNUM_DISABLE must be" in run_python("import omnum", check=False, OMNUM_DISABLE="yes").stderr
