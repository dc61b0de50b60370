"""Which installed packages get omnum under `omnum run`, and the cache of their rewritten modules."""

import os

import pytest

from support.engine import run_python

USES = "import numpy as np\n"
PACKAGES = {
    "pure": {"__init__.py": USES, "inner.py": USES},
    "compiled": {"__init__.py": USES, "lib/core.so": ""},
    "optional": {"__init__.py": "try:\n    import numpy as np\nfinally:\n    pass"},
    "aside": {"__init__.py": USES, **{f"m{n}.py": "" for n in range(10)}},
    "framework": {"__init__.py": USES, "layers.py": "import torch"},
    "arrays": {"__init__.py": USES, "kind.py": "def __array_function__(self): ..."},
    "_private": {"__init__.py": USES},
    "autograd": {"__init__.py": USES},
}
LISTING = f"""
import sys, pure.inner, single, own, {", ".join(PACKAGES)}
print(*sorted(name for name, module in sys.modules.items()
              if vars(module).get("np") is sys.modules["omnum"] and not name.startswith("omnum")))
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {
        f"site-packages/{package}/{name}": text
        for package, files in PACKAGES.items()
        for name, text in files.items()
    }
    for name, text in {**files, "site-packages/single.py": USES, "own.py": USES}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    places = {"PYTHONPATH": str(tmp_path / "site-packages"), "OMNUM_CACHE_DIR": str(tmp_path / "cache")}
    return lambda *words, **options: run_python("-m", "omnum", *words, **places, **options)


@pytest.mark.parametrize(
    ("options", "variables", "chosen"),
    [
        ("", {}, "own pure pure.inner single"),
        ("--exclude pure.inner,own --include compiled", {}, "compiled pure single"),
        ("--exclude pure --include pure.inner --include=autograd", {}, "autograd own pure.inner single"),
        ("--exclude all", {}, "own"),
        ("--include pure", {"OMNUM_EXCLUDE": "pure single absent"}, "own pure pure.inner"),
    ],
)
def test_which_get_omnum(run, options, variables, chosen):
    assert run("run", *options.split(), "-c", LISTING, **variables).stdout.strip() == chosen


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--include puree", "there is no module 'puree'. Did you mean 'pure'?"),
        ("--exclude pure.iner", "Did you mean 'pure.inner'?"),
        ("--include scikit-learn", "Did you mean 'sklearn'?"),
        ("--include single.x", "there is no module 'single.x'"),
        ("--include pandas", "pandas can't be included: its compiled core"),
        ("--include pure --exclude pure", "both included and excluded"),
    ],
)
def test_a_bad_name_is_refused(run, options, message):
    ran = run("run", *options.split(), "-c", "print('ran')", check=False)
    assert (ran.returncode, ran.stdout) == (1, "")
    assert message in ran.stderr


@pytest.mark.parametrize(
    "test",
    [
        "return type(x) is np.ndarray",
        "return x.__class__ is np.ndarray",
        "kind = type(x); return kind is type(np.ma.ones(1).data)",
        "plain = np.ndarray\n    return (lambda kind: kind is plain)(*map(type, [x]))",
        "return isinstance(np.ma.ones(1).data, type(x))",
    ],
)
def test_their_tests_of_types_get_numpys_answer(run, tmp_path, test):
    (tmp_path / "site-packages/single.py").write_text(f"{USES}def test(x):\n    {test}")
    assert run("run", "-c", "import single as s; print(s.test(s.np.ones(2)))").stdout == "True\n"


def test_a_second_run_rewrites_nothing(run, tmp_path, monkeypatch):
    module = tmp_path / "site-packages/single.py"
    module.write_text(f"{USES}for n in range(2):\n    answer = type(np.ones(2)) is np.ndarray")
    program = "import sys, single; print(single.answer, any('_syntax' in name for name in sys.modules))"

    def outcome():
        # A loop that is forced to compile has its syntax read in every run.
        return run("run", "-c", program, PYTHONDONTWRITEBYTECODE="1", OMNUM_LOOPS_TEST="").stdout.split()

    assert [outcome(), outcome()] == [["True", "True"], ["True", "False"]]
    folder = tmp_path / "cache/kernels/modules"
    for entry in folder.iterdir():
        entry.write_bytes(entry.read_bytes()[:-9] + b"\xff" * 9)
    assert [outcome(), outcome()] == [["True", "True"], ["True", "False"]]
    # Others could have put code there.
    folder.chmod(0o777)
    with monkeypatch.context() as patch:
        for name in ("USERPROFILE", "LOCALAPPDATA"):
            patch.setenv(name, str(tmp_path / "elsewhere"))
        assert outcome() == ["True", "True"]
    folder.chmod(0o700)
    module.write_text(module.read_text().replace(" is ", " is not "))
    assert outcome() == ["False", "True"]
    run("cache", "clear")
    assert os.listdir(folder) == []
