"""Fails unless the omnum that it imports has all of its engine. tools/release-check runs it on each kind of
installation, and freezes it.
"""

import multiprocessing

import numpy

import omnum as np
from omnum._cli import info


def chain(library):
    x = library.linspace(0, 10, 1_000_000)
    return library.fft.rfft(library.exp(-x * x / 2) * library.sin(x) + x * x)


def total():
    return float(abs(chain(np)).sum())


def main():
    facts = info.describe()
    assert facts["math_library"].startswith("SLEEF"), facts["math_library"]
    assert facts["fft"].startswith("ducc0"), facts["fft"]
    assert not facts["jit_problem"], facts["jit_problem"]
    assert facts["blas"].startswith("NumPy's"), facts["blas"]
    expected = chain(numpy)
    assert abs(numpy.asarray(chain(np)) - expected).max() < 1e-13 * abs(expected).max()
    assert (np.random.default_rng(0).random(99_999) == numpy.random.default_rng(0).random(99_999)).all()
    for _ in range(9999):
        total()
        if np.stats()["tiers"]["compiled"]:
            break
    assert np.stats()["tiers"]["compiled"], np.stats()
    assert np.stats()["fallbacks"] == 0
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(total) == total()
    print("the engine is whole")


if __name__ == "__main__":
    multiprocessing.freeze_support()
    main()
