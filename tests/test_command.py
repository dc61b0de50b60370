import dataclasses
import json
import os
import sys
import time

import numpy
import pytest

import omnum
from omnum._bench import bandwidth, libraries, peers, sweep, timing
from omnum._bench.programs import PROGRAMS
from omnum._bench.worker import Failure, Worker
from omnum._cli import main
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


@pytest.mark.parametrize(("dtype", "expected"), [("bool", numpy.inf), ("uint8", numpy.inf), ("float32", 1)])
def test_a_difference_is_measured_for_every_kind_of_result(dtype, expected):
    assert timing.difference([numpy.array([0, 1], dtype)], [numpy.array([1, 1], dtype)]) == expected


def test_an_unknown_benchmark_is_a_clear_error(capsys):
    assert main(["bench", "nothing"]) == 1
    assert "no program or group named 'nothing'" in capsys.readouterr().err


def test_a_peer_counts_only_where_it_gives_numpys_results(capsys, monkeypatch, tmp_path):
    # It stands in for JAX, is wrong for one program, and raises in another.
    (tmp_path / "jax").mkdir()
    (tmp_path / "jax/numpy.py").write_text("from numpy import *\nclip = lambda x, *_: x")
    (tmp_path / "jax/__init__.py").write_text(
        "from unittest.mock import Mock\n"
        "config, devices, block_until_ready = Mock(), lambda _: [0], Mock()\n"
        "jit = lambda run: run if run.func.__name__ != 'jacobi' else None"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(libraries, "PEERS", ["jax", "no_such_library"])
    chosen = {name: PROGRAMS[name] for name in ("jacobi", "standardise", "kernel_density")}
    monkeypatch.setattr(peers, "PROGRAMS", chosen)
    assert main(["bench", "peers", "--json", "--runs=1"]) == 0
    rows = json.loads(capsys.readouterr().out)["peers"]["cpu"]
    assert [list(row["speed"]) for row in rows.values()] == [[], [], ["jax"]]
    assert "Geometric mean of 1 fused programs" in list(peers.table("cpu", iter(rows.items())))[-1]


def test_each_rewrite_gives_numpys_results(capsys, monkeypatch):
    names = ("wave_packet", "jacobi", "kernel_density", "log_sum_exp", "mandelbrot", "standardise")
    monkeypatch.setattr(libraries, "PEERS", ["numexpr", "numba"])
    monkeypatch.setattr(peers, "PROGRAMS", {name: PROGRAMS[name] for name in names})
    assert main(["bench", "peers", "--json", "--runs=1"]) == 0
    rows = json.loads(capsys.readouterr().out)["peers"]["cpu"].values()
    assert [" ".join(row["speed"]) for row in rows] == ["numexpr numba"] * 4 + ["numba", "numexpr"]


def test_a_worker_outlives_an_error_and_is_replaced_after_a_crash_or_a_hang():
    with Worker(limit=120) as worker:
        first = worker.call(os.getpid)
        with pytest.raises(Failure, match="ValueError: invalid literal"):
            worker.call(int, "x")
        assert worker.call(os.getpid) == first
        with pytest.raises(Failure, match="crashed"):
            worker.call(os._exit, 1)
        assert worker.call(os.getpid) != first
    with Worker(limit=0.1) as worker, pytest.raises(Failure, match=r"did not end within 0\.1 s"):
        worker.call(time.sleep, 9999)


def test_rows_are_printed_as_they_are_measured_and_ctrl_c_keeps_them(capsys, monkeypatch):
    def interrupted(np, *_):
        assert "orbit" in capsys.readouterr().out
        raise KeyboardInterrupt

    later = dataclasses.replace(PROGRAMS["tridiagonal_sweep"], run=interrupted)
    monkeypatch.setitem(PROGRAMS, "tridiagonal_sweep", later)
    assert main(["bench", "small", "--runs=1"]) == 130
    assert "Geometric means: small" in capsys.readouterr().out


@pytest.mark.parametrize("size", [3000, 10_000, 100_000])
def test_the_sweep_computes_each_result_that_it_times(size, monkeypatch):
    a = omnum.array(numpy.ones((size // 100, 100), "float32"))
    submit, is_computed = omnum._native.submit, []

    def checked_submit():
        submit()
        is_computed.append(not omnum.explain(sys._getframe(1).f_locals["result"]).kernels)

    monkeypatch.setattr(omnum._native, "submit", checked_submit)
    sweep._loop_on_omnum("a + b", [a, a, None])(a, a, None, 10)
    assert is_computed == [True] * 10


def test_the_sweep_and_its_chart(capsys, monkeypatch, tmp_path):
    monkeypatch.setattr(sweep, "SIZES", (1, 100, 40_000))
    monkeypatch.setattr(bandwidth, "SHAPE", (300, 200))
    assert main(["bench", "sweep", "bandwidth", "--runs=1", "--plot", str(tmp_path / "sweep.png")]) == 0
    assert capsys.readouterr().out.count("  ok") == 3 * len(sweep.OPERATIONS) + 3
    assert (tmp_path / "sweep.png").read_bytes().startswith(b"\x89PNG")
