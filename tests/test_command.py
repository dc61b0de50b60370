import dataclasses
import json

import numpy

import omnum
from omnum._cli import main
from omnum._cli.programs import PROGRAMS
from support.engine import run_python


def test_info_names_what_is_in_use():
    text = run_python("-m", "omnum", "info", OMNUM_ISA="").stdout
    assert all(
        word in text for word in ("instruction set", "threads", "SLEEF", "BLAS", "cpu", "pandas", "numba")
    )


def test_every_benchmark_gives_numpys_results(capsys):
    assert main(["bench", "--json", "--runs", "1"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert list(report["programs"]) == list(PROGRAMS)
    assert all(row["correct"] and row["speedup"] > 0 for row in report["programs"].values())


def test_a_wrong_result_fails_the_benchmark(capsys, monkeypatch):
    wrong = dataclasses.replace(PROGRAMS["orbit"], run=lambda np, x, _: x * (numpy.nan if np is omnum else 1))
    monkeypatch.setitem(PROGRAMS, "orbit", wrong)
    assert main(["bench", "orbit"]) == 1
    assert "WRONG" in capsys.readouterr().out


def test_an_unknown_benchmark_is_a_clear_error(capsys):
    assert main(["bench", "nothing"]) == 1
    assert "no program or group named 'nothing'" in capsys.readouterr().err
