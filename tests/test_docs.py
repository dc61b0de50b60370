import json
import re
import shlex

import pytest

from support.engine import ROOT, run_python

PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if "```" in page.read_text()]

# These build omnum, which the tests can't do while they run on it. .ci/run runs the first two, and
# `tools/release-check packages` takes the others from the manual.
BUILDS = ("tools/bench", "tools/test", "pip install .", "cmake -S . -B build/c")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_block_of_code_runs(page, tmp_path, monkeypatch):
    """A page's Python is one program. A block that opens with a file's name is saved under it too."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMNUM_TUNING_FILE", str(tmp_path / "tuning.txt"))
    program = ""
    for language, code in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
        if language == "python":
            program += code
            if name := re.match(r"# (\w+\.py)\n", code):
                (tmp_path / name[1]).write_text(code)
        elif language == "sh":
            for line in code.splitlines():
                if not line.startswith(BUILDS):
                    run_python("-m", *shlex.split(line, comments=True))
        elif language == "ipython":
            (tmp_path / "cell.ipy").write_text(code)
            assert "Wall time" in run_python("-m", "IPython", "cell.ipy", IPYTHONDIR=str(tmp_path)).stdout
        elif language != "diagram":
            assert code.startswith("omnum tuning")
            (tmp_path / "tuning.txt").write_text(code)
            program += "import omnum, warnings\nwarnings.simplefilter('error', RuntimeWarning)\n"
            program += "a = omnum.ones((99, 99), 'float32', device='gpu')\nassert (a @ a)[0, 0] == 99\n"
    (tmp_path / "page.py").write_text(program)
    run_python("-u", "page.py")
    assert {file.name for file in tmp_path.glob("tuning.txt*")} <= {"tuning.txt", "tuning.txt.lock"}


def test_the_table_of_functions_is_what_the_code_says():
    """Run tools/list_functions.py if this fails. Names that only one version of NumPy has are let be."""
    # In a process of its own, since some libraries add names to NumPy.
    tool = f"runpy.run_path({str(ROOT / 'tools/list_functions.py')!r})"
    sections = json.loads(run_python(f"import json, runpy; print(json.dumps({tool}['sections']()))").stdout)
    texts = dict(
        section.split("\n", 1) for section in (ROOT / "docs/functions.md").read_text().split("\n## ")[1:]
    )
    for title, kinds in sections.items():
        rows = re.findall(r"\| (\w+) \| `(.*)` \|", texts[title])
        listed = {name: kind for kind, names in rows for name in names.split()}
        compared = [name for name in kinds if name in listed or kinds[name] == "Native"]
        assert compared
        assert {name: listed.get(name) for name in compared} == {name: kinds[name] for name in compared}


def test_the_table_of_scipys_functions_is_what_the_code_says():
    tool = f"runpy.run_path({str(ROOT / 'tools/list_functions.py')!r})"
    table = run_python(f"import runpy; print({tool}['scipy_table']())").stdout
    # Each version of SciPy has a few of them more.
    assert len(table.split()) > 250
    assert set(re.findall(r"[\w.]+", table)) <= set(
        re.findall(r"[\w.]+", (ROOT / "docs/scipy.md").read_text())
    )
