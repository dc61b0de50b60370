"""SciPy's routines on the engine: their results, and the way in."""

import inspect
import pickle
import textwrap

import numpy
import pytest
import scipy.ndimage
import scipy.signal
import scipy.sparse
import scipy.special
from scipy.spatial.distance import cdist

import omnum
from cuda_like import fake_drivers
from omnum._scipy import special
from opencl.implementations import run_on
from opencl.machine_code import compile_for_gfx1010, sources_of
from support import scipy_calls as calls
from support.compare import assert_same
from support.engine import counting, linux_only, run_python, settings, thorough

HOST = numpy.random.default_rng(0).uniform(0.01, 0.99, (301, 333))


@pytest.fixture
def every_size():
    with settings(min_size=0, fallback="raise"):
        yield


@pytest.mark.usefixtures("every_size")
@pytest.mark.parametrize("dtype", ["float64", "float32", "uint8", "int16"])
@pytest.mark.parametrize("check", [calls.windows, calls.resampling])
def test_ndimage_has_scipys_bits(check, dtype):
    check(dtype)


@pytest.mark.usefixtures("every_size")
@pytest.mark.parametrize("dtype", ["float64", "float32", "int64"])
@pytest.mark.parametrize("call", calls.lines_of(calls.EXACT + calls.ROUNDED + calls.ON_CPU))
def test_the_others_agree(call, dtype):
    calls.agree(
        call, dtype, is_exact=call in calls.EXACT or (call.startswith("sparse") and "csc" not in call)
    )


@pytest.mark.usefixtures("each_instruction_set")
@pytest.mark.parametrize("lines", [2, 7, 77])
def test_a_recurrence_has_scipys_bits_in_any_lane_and_thread(lines):
    sos, x = scipy.signal.butter(4, 0.1, output="sos"), numpy.resize(HOST, (lines, 3001))
    for host, axis in ((x, 1), (x.T.copy(), 0), (x.astype("f4")[:, ::-1], 1)):
        with settings(min_size=0, threads=3):
            got = scipy.signal.sosfilt(sos.astype(host.dtype), omnum.array(host), axis)
            assert type(got) is omnum.Array
        assert_same(got, scipy.signal.sosfilt(sos.astype(host.dtype), host, axis))


@pytest.mark.usefixtures("natively")
@pytest.mark.parametrize("name", special.ufuncs)
def test_a_special_function_fuses_with_scipys_bits(name):
    ufunc = getattr(scipy.special, name)
    for host in HOST[:40], HOST[:40].astype("float32").T, (HOST[:40] * 9).astype(int):
        x, others = omnum.array(host), [2.5, host[0].copy()][: ufunc.nin - 1]
        with counting() as change, numpy.errstate(all="ignore"):
            got = numpy.asarray(ufunc(*others, x + 1) * 2)
            assert_same(got, ufunc(*others, host + 1) * 2)
        assert change["kernels"] <= 1
        assert_same(ufunc(*[2] * (ufunc.nin - 1), x), ufunc(*[2] * (ufunc.nin - 1), host))


def test_scipy_reports_its_errors_at_the_call():
    x = omnum.zeros(100_000)
    pending = scipy.special.gammaln(x)
    with scipy.special.errstate(all="raise"):
        with pytest.raises(scipy.special.SpecialFunctionError):
            scipy.special.gammaln(x)
        assert pending[0] == numpy.inf
    assert scipy.special.erf(x, x) is x


def test_a_special_function_hides_no_earlier_warning():
    with pytest.warns(RuntimeWarning, match="divide by zero"):
        scipy.special.erf(1 / omnum.zeros(100_000)).sum()


def test_a_sum_over_distances_stores_no_matrix():
    points = omnum.array(numpy.resize(HOST, (2000, 3)))
    explained = omnum.explain(omnum.exp(-(cdist(points, points) ** 2)).sum(1))
    assert sum(kernel.bytes_moved for kernel in explained.kernels) < 2000**2


def test_a_short_time_transform_stays_pending():
    program = """
        import omnum as np, scipy.signal
        spectra = scipy.signal.stft(np.ones(500_000))[2]
        assert "fft" in [kernel.operations for kernel in np.explain(spectra).kernels]
    """
    run_python(program)


def test_a_function_looks_like_scipys_own():
    for function in scipy.ndimage.sobel, cdist, scipy.signal.welch:
        original = function.__wrapped__
        assert (inspect.signature(function), function.__doc__) == (
            inspect.signature(original),
            original.__doc__,
        )
        assert pickle.loads(pickle.dumps(function)) == function
        assert b"omnum" not in pickle.dumps(function)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        ("ndimage.sobel(x, 2)", numpy.exceptions.AxisError),
        ("ndimage.convolve(x, [1, 2])", RuntimeError),
        ("ndimage.median_filter(x, 3, mode='none')", RuntimeError),
        ("fft.rfft(x * 1j)", TypeError),
        ("fft.dct(x, 5)", ValueError),
        ("signal.sosfilt([[1, 2, 3, 4, 5, 6]], x)", ValueError),
        ("distance.cdist(x, x.T)", ValueError),
    ],
)
def test_errors_are_scipys(call, error):
    messages = []
    for x in HOST, omnum.array(numpy.tile(HOST, (3, 1))):
        with pytest.raises(error) as raised:
            eval(call, calls.NAMES | {"x": x})
        messages.append(str(raised.value))
    assert messages[0] == messages[1]


def test_what_a_row_lacks_is_counted_and_scipy_warns_of_the_callers_line():
    x = omnum.array(HOST)
    with counting() as change:
        with pytest.warns(UserWarning, match="ignoring size") as warned:
            scipy.ndimage.median_filter(x, 3, numpy.ones((2, 2)))
        assert_same(scipy.ndimage.zoom(x, 0.5, order=2), scipy.ndimage.zoom(HOST, 0.5, order=2))
    assert (change["fallbacks"], [each.filename for each in warned]) == (1, [__file__])


@pytest.mark.parametrize("name", ["median_filter", "minimum_filter", "uniform_filter"])
def test_a_nan_spreads_as_in_scipy(name):
    host, function = numpy.where(HOST > 0.98, numpy.nan, HOST), getattr(scipy.ndimage, name)
    assert_same(function(omnum.array(host), 3), function(host, 3))


@pytest.mark.parametrize("name", ["gaussian_filter", "gaussian_laplace"])
def test_an_output_is_written_once_and_returned(name):
    function, host, x, apart = getattr(scipy.ndimage, name), HOST.copy(), omnum.array(HOST), HOST.astype("f4")
    assert function(x, 1, output=apart) is apart
    assert_same(apart, function(host, 1, output="f4"))
    assert function(x, 1, output=x) is x
    assert_same(x, function(host, 1, output=host))


def test_a_changed_matrix_is_seen():
    matrix, x = scipy.sparse.csr_array(numpy.tile(HOST, 3)), omnum.ones(999)
    first = matrix @ x
    matrix.data *= 2
    assert type(first) is omnum.Array
    assert_same(matrix @ x, first * 2)


def test_the_users_ndarrays_are_taken_under_omnum_run_and_a_librarys_are_not(tmp_path):
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages/library.py").write_text("def call(function, x): return function(x)")
    program = textwrap.dedent("""
        from scipy import ndimage, special
        import library, scipy.stats
        large, small = (scipy.stats.uniform.rvs(size=(n, n)) for n in (300, 30))
        for function in ndimage.sobel, special.erf:
            results = function(large), function(small), library.call(function, large)
            print(*("omnum" in object.__repr__(each) for each in results))
    """)
    ran = run_python("-m", "omnum", "run", "-c", program, PYTHONPATH=str(tmp_path / "site-packages"))
    assert ran.stdout == "True False False\n" * 2


def test_a_name_that_was_imported_first_is_taken_and_scipy_is_never_imported():
    run_python("import sys, omnum; assert 'scipy' not in sys.modules")
    run_python(
        "from scipy.fft import fft; import omnum as np; assert type(fft(np.ones(100_000))) is np.Array"
    )


def on_device(part):
    return f"from support import scipy_calls; scipy_calls.on_device({part!r})"


@pytest.mark.parametrize(
    ("name", "part"),
    [
        *(("intel", part) for part in ("special", "ndimage", "recurrences", "on-cpu")),
        thorough("intel", "rounded"),
        ("oclgrind", "recurrences"),
    ],
)
def test_on_opencl(name, part, tmp_path):
    run_on(name, tmp_path, on_device(part), "gpu-shapes,copies")


@pytest.mark.parametrize("part", ["special", "recurrences"])
@linux_only("The fake drivers are built for Linux")
def test_on_cuda(part, tmp_path):
    fake_drivers.run_on("cuda", tmp_path, on_device(part))


@linux_only("It needs Debian's clang")
def test_on_gfx1010_no_kernel_needs_scratch_memory(tmp_path):
    program = """from scipy import ndimage, signal, special
np = checks.omnum
with np.use(checks.DEVICE):
    x = np.ones((300, 300))
    kept = special.ndtri(x), special.j1(x), special.psi(x), special.gammaln(x), special.log_ndtr(x)
    kept += ndimage.median_filter(x, 5), ndimage.gaussian_filter(x, 4), ndimage.rotate(x, 9, order=1)
    kept += signal.sosfilt(signal.butter(16, 0.3, output="sos"), x), signal.lfilter(1, np.ones(17), x)
    np.synchronize()"""
    for source in sources_of(program, tmp_path, "gpu-shapes,copies"):
        assert ".private_segment_fixed_size: 0" in compile_for_gfx1010(source), source


@pytest.mark.parametrize(
    "step",
    [
        "u + 0.2 * ndimage.convolve(u, numpy.eye(3), mode='wrap')",
        "signal.convolve2d(u, np.ones((3, 3)), 'same', 'wrap') / 9",
        "ndimage.map_coordinates(u, grid, order=1, mode='nearest')",
    ],
)
def test_a_loop_on_a_device_moves_nothing(step, tmp_path):
    program = f"""
        import numpy, omnum as np
        from scipy import ndimage, signal
        from support.engine import counting
        u, grid = np.ones((300, 300)), np.indices((300, 300)) + 0.5
        for _ in range(2):
            with counting() as change:
                for _ in range(3):
                    u = {step}
                np.synchronize()
        assert (change["bytes_to_device"], change["bytes_to_host"], u.device) == (0, 0, "opencl:0"), change
    """
    run_on("intel", tmp_path, program, "gpu,copies", OMNUM_DEVICE="opencl:0", OMNUM_FALLBACK="raise")
