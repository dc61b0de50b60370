"""What the steps of whole programs cost on a card, by counts."""

import textwrap

import pytest

from cuda_like.fake_drivers import device_of, run_on

START = """
from cuda_like.fake_drivers import calls
from support.engine import counting

def launches():
    np.synchronize()
    return calls("cuLaunchKernel") + calls("hipModuleLaunchKernel")
"""


@pytest.fixture(params=["cuda", "hip"])
def run(request, tmp_path):
    named = {"OMNUM_DEVICE": device_of(request.param)}
    return lambda program, **more: run_on(
        request.param, tmp_path, START + textwrap.dedent(program), named, **more
    )


def test_a_row_that_goes_to_a_library_moves_alone(run):
    run("""
        history = np.ones((40, 50_000)) * 2
        with counting() as change:
            for t in range(1, 11):
                history[t] = history[t - 1] * numpy.asarray(history[t - 1]).max() / 2
            np.synchronize()
        assert max(change["bytes_to_host"], change["bytes_to_device"]) <= 10 * 2 * history[0].nbytes
        assert change["bytes_to_host"] > 0 and (history == 2).all()
    """)


def test_a_mask_that_picks_from_several_arrays_is_counted_once(run):
    run("""
        x = np.arange(200_000.0)
        mask = x % 3 == 0
        with counting() as change:
            picked = [(x + shift)[mask] for shift in range(5)]
        assert change["bytes_to_host"] == 8
        assert [each[-1] for each in picked] == [199_998 + shift for shift in range(5)]
    """)


def test_a_frame_of_an_ndarray_is_uploaded_alone(run):
    run("""
        cube = numpy.full((20, 256, 256), 4.0)
        with counting() as change:
            assert all(np.sum(np.sqrt(frame)) == 2 * frame.size for frame in cube)
        assert 0 < change["bytes_to_device"] <= cube.nbytes
    """)


@pytest.mark.parametrize("stack", ["cuda", "hip"])
def test_draws_upload_only_a_state(stack, tmp_path):
    program = "checks.draws(600_000, 'r.randn(n) * (r.rand(n) < 0.5)', 'g.standard_normal(n)')"
    run_on(stack, tmp_path, program)


def test_selection_and_long_rows_on_wavefronts_of_64(tmp_path):
    program = "from support.algorithms import *; quantiles([(33_000,)], 'int16'); long_rows(2, 20_001)"
    run_on("hip-wave64", tmp_path, program)


def test_a_stencil_and_its_edges_are_two_launches_with_no_new_plan(run):
    run("""
        def relax(u, steps):
            for _ in range(steps):
                u[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
                u[0], u[-1] = u[1], u[-2]
                u[:, 0], u[:, -1] = u[:, 1], u[:, -2]
        host = numpy.random.default_rng(0).random((260, 260))
        u = np.array(host)
        for _ in range(2):
            before, plans = launches(), np.stats()["plans"]
            relax(u, 100), relax(host, 100)
            assert launches() - before <= 2 * 100
        assert np.stats()["plans"] - plans <= 1
        checks.assert_same(u, host)
    """)


def test_a_token_of_a_growing_sequence_makes_no_plan_and_at_most_one_allocation(run):
    run(
        """
        np.use(DEVICE)
        os.environ["STAND_IN_DRY"] = "1"
        weights = [np.ones((256, 256), "float32") * 2 for _ in range(30)]
        def token(length):
            x = np.ones((length, 256), "float32") * 3
            for w in weights:
                y = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1)
                scores = np.exp(y @ y.T / 16)
                x = x + np.tanh(scores / scores.sum(1, keepdims=True) @ y @ w)
            x[-1].argmax()
        def made():
            return numpy.array([np.stats()["plans"], calls("cuMemAlloc_v2") + calls("hipMalloc")])
        for length in range(130, 160):
            if length == 135:
                before = made()
            token(length)
        plans, allocations = made() - before
        assert plans == 0 < np.stats()["refits"] and allocations <= 25
    """,
        without=["cublas", "rocblas"],
    )


@pytest.mark.parametrize(
    ("shape", "expression", "most"),
    [
        ((64, 100_000), "(lambda e: e / e.sum(1, keepdims=True))(np.exp(x - x.max(1, keepdims=True)))", 2),
        ((64, 4096), "np.fft.fft(x)", 1),
        ((64, 4096), "np.fft.fft(single)", 1),
        ((1024, 1024), "np.linalg.inv(x.real)", 99),
    ],
    ids=["softmax", "complex128", "complex64", "inv"],
)
def test_launches_of_one_call(shape, expression, most, run):
    program = f"""
        np.use(DEVICE)
        os.environ["STAND_IN_DRY"] = "1"
        x = np.ones({shape}, "complex128" if {"fft" in expression} else "float64") * 2
        single, before = x.astype("complex64"), launches()
        kept = {expression}
        assert 0 < launches() - before <= {most}
    """
    run(program, without=["cufft", "hipfft"])


def test_an_ndarrays_dot_leaves_our_array_on_its_card(run):
    run("""
        w, x = np.ones((300, 300)) * 2, numpy.ones((9, 300))
        with counting() as change:
            y = x.dot(w)
        assert change["bytes_to_host"] <= y.nbytes and (y == 600).all()
    """)
