import dataclasses
import json

import numpy
import pytest

import omnum
from omnum._cli import bandwidth, main, peers, sweep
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


def test_a_peer_counts_only_where_it_gives_numpys_results(capsys, monkeypatch):
    def no_assignment(run):
        return run if run.func.__name__ != "jacobi" else None

    installed = {
        "partial": dataclasses.replace(peers.NUMPY, compiled=no_assignment),
        "wrong": dataclasses.replace(peers.NUMPY, fetch=lambda x: x + 1),
    }
    monkeypatch.setattr(peers, "_installed", lambda on_gpu: installed.items())
    monkeypatch.setattr(peers, "PROGRAMS", {name: PROGRAMS[name] for name in ("jacobi", "kernel_density")})
    assert main(["bench", "peers", "--json", "--runs=1"]) == 0
    rows = json.loads(capsys.readouterr().out)["peers"]["cpu"]
    assert [list(row["speed"]) for row in rows.values()] == [[], ["partial"]]
    assert "Geometric mean of 1 fused programs" in peers.table("cpu", rows)


def test_each_rewrite_gives_numpys_results():
    program = """
        from omnum._cli import peers
        installed = {name: peer for name, peer in peers._installed(False) if name != "jax"}
        for name in ("wave_packet", "jacobi", "kernel_density", "log_sum_exp", "mandelbrot", "standardise"):
            print(*peers._row(peers.PROGRAMS[name], "cpu", installed, 1)["speed"])
    """
    assert run_python(program).stdout.splitlines() == ["numexpr numba"] * 4 + ["numba", "numexpr"]


@pytest.mark.parametrize("size", [3000, 10_000, 100_000])
def test_the_sweep_computes_each_result_that_it_times(size):
    a = omnum.array(numpy.ones((size // 100, 100), "float32"))
    loop = sweep._loop_on_omnum("a + b", [a, a, None])
    runs = sum(omnum.stats()["runs"].values())
    loop(a, a, None, 10)
    assert sum(omnum.stats()["runs"].values()) - runs >= 10


def test_the_sweep_and_its_chart(capsys, monkeypatch, tmp_path):
    monkeypatch.setattr(sweep, "SIZES", (1, 100, 40_000))
    monkeypatch.setattr(bandwidth, "SHAPE", (300, 200))
    assert main(["bench", "sweep", "bandwidth", "--runs=1", "--plot", str(tmp_path / "sweep.png")]) == 0
    assert capsys.readouterr().out.count("  ok") == 3 * len(sweep.OPERATIONS) + 3
    assert (tmp_path / "sweep.png").read_bytes().startswith(b"\x89PNG")
