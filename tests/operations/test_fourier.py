"""numpy.fft on the CPU."""

import itertools
import warnings

import numpy
import pytest

import omnum
from support import spectral
from support.agreement import listed
from support.compare import assert_same, outcome
from support.engine import INSTRUCTION_SETS, counting, needing_long_double, settings


@pytest.fixture(params=INSTRUCTION_SETS)
def each_library(request):
    with settings(instruction_set=request.param, fallback="raise"):
        omnum.fft.fft(omnum.ones(2))
        assert omnum._native.transform_library("cpu").startswith(
            "NumPy" if request.param == "baseline" else "ducc0"
        )
        yield


@pytest.mark.usefixtures("each_library")
@pytest.mark.parametrize("dtype", ["complex64", needing_long_double("complex128")])
def test_errors_are_within_twice_numpys(dtype):
    spectral.check_accuracy([*range(1, 301), 1009, 10007, 65537, 1 << 15, 160_000, 2 * 131 * 257], [dtype])
    spectral.check_accuracy([4 * 149, 4 * 157, 3 * 163, 2 * 211, 7 * 157], [dtype])


@pytest.mark.usefixtures("each_library", "either_path")
def test_any_axes_lengths_strides_and_dtypes():
    spectral.check_random_calls(400)


@pytest.mark.parametrize(
    "shape", [(70_001,), (2 * 129 * 131,), (2, 2, 40_000), (3, 40_000), (40_000, 5), (301, 300), (40, 41, 42)]
)
def test_large_transforms_have_the_same_bits_on_any_number_of_threads(shape):
    for name, dtype in (
        ("fftn", "float64"),
        ("ifftn", "complex64"),
        ("ifftn", "int32"),
        ("irfftn", "complex128"),
    ):
        host, results = spectral.sample(shape, dtype), []
        for threads in 1, 3:
            with settings(threads=threads, fallback="raise"):
                results.append(getattr(omnum.fft, name)(omnum.array(host)))
        assert_same(*results)
        spectral.assert_close(results[0], getattr(numpy.fft, name)(host), name)


@pytest.mark.parametrize("length", [30_000, 40_000, 65_536])
def test_a_long_line_may_be_strided_cut_or_padded(length):
    for name, dtype in itertools.product(spectral.ONE_AXIS, ["float32", "float64", "complex128"]):
        host = spectral.sample((40_000, 2), "float64" if (name, dtype) == ("rfft", "complex128") else dtype)
        got = getattr(omnum.fft, name)(omnum.array(host), length, 0)
        spectral.assert_close(got, getattr(numpy.fft, name)(host, length, 0), (name, dtype))


def test_casts_scales_and_shifts_make_no_pass_of_their_own():
    counts, z = (
        omnum.array(spectral.sample((300, 300), "int16")),
        omnum.array(spectral.sample((300, 300), "complex128")),
    )
    for program, kernels in {
        "np.fft.rfft2(k, norm='ortho')": 1,
        "np.fft.ifft2(z, (512, 300))": 2,
        "abs(np.fft.fftshift(z)) * np.fft.fftfreq(300)": 1,
    }.items():
        with counting() as change:
            numpy.asarray(eval(program, {"np": omnum, "k": counts, "z": z}))
        assert change["kernels"] == kernels, program


@pytest.mark.usefixtures("either_path")
def test_helpers_out_and_errors():
    for program in listed("""
        np.fft.fftshift(x); np.fft.ifftshift(x, 1); np.fft.fftshift(x, (0, -1)); np.fft.fftshift(x, 2); np.fft.fftfreq(70_001, 0.3)
        np.fft.rfftfreq(70_000, 2); np.fft.fftfreq(70_000, 0); np.fft.fft(x, 0); np.fft.fft(x, axis=2); np.fft.rfft(x * 1j)
        np.fft.fft(x, norm='none'); np.fft.fftn(x, (1, 2), (0,)); np.fft.irfft(x[:, :1]); np.fft.fft(x[:0]); np.fft.fft(x[:, :0], 2)
        np.fft.fft(x, 4, out=np.empty((3, 5), complex)); np.fft.fft2(x[0]); np.fft.fft(x, 4.0); np.fft.fft(x[0, 0])
        np.fft.fft(x, 4, out=(out := np.empty((3, 4), complex))) is out; np.fft.fftn(x[:2, :2], axes=(0, 0))
    """):  # noqa: E501
        want, got = (
            outcome(eval, program, {"np": np, "x": np.arange(15.0).reshape(3, 5)}) for np in (numpy, omnum)
        )
        assert_same(got, want)


def test_a_transform_warns_only_of_its_own_faults():
    for values, expected in ([1.0, 2, 3], []), ([1e308, 1e308, 0], ["overflow"]):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("default")
            numpy.asarray(omnum.fft.rfft(omnum.array([values] * 5)))
        assert [str(each.message).split()[0] for each in caught] == expected
