"""Libraries give the same for our arrays as for NumPy's, and some compute on our engine."""

import pytest

from adapters.library_tasks import SECTIONS
from support.engine import run_python

# They are too large to install for each run, and tools/release-check has their tasks.
LARGE = ("torch", "faiss")
# Each makes its compiled functions in another way, or has an adapter.
BEFORE_OMNUM = ("cv2", "duckdb", "polars", "netCDF4", "orjson", "h5py", "jax", "networkx", "sympy", "joblib")


@pytest.mark.parametrize("library", [name for name in SECTIONS if name not in LARGE])
def test_tasks_of_several_steps(library):
    run_python("-m", "adapters.library_tasks", library)


@pytest.mark.parametrize("library", BEFORE_OMNUM)
def test_the_same_where_the_library_was_imported_first(library):
    run_python(f"import {library}, sys; from adapters.library_tasks import main; sys.exit(main('{library}'))")


def test_scipy_and_scikit_learn_compute_on_our_engine_in_their_array_api_mode():
    program = """
        import numpy, omnum, sklearn
        from scipy import special, stats
        from sklearn import decomposition, metrics, preprocessing
        from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
        from support.engine import counting
        sklearn.set_config(array_api_dispatch=True)
        host = numpy.random.default_rng(0).random((20_000, 4))
        for task in (
            lambda x: stats.zscore(x),
            lambda x: stats.skew(x),
            lambda x: special.logsumexp(x, axis=1),
            lambda x: preprocessing.MinMaxScaler().fit_transform(x),
            lambda x: abs(decomposition.PCA(2, svd_solver="full").fit_transform(x)),
            lambda x: LinearDiscriminantAnalysis().fit(x, x[:, 0] > 0.5).predict_proba(x),
            lambda x: metrics.pairwise.rbf_kernel(x, x[:9]),
        ):
            x = omnum.array(host)
            with counting() as change:
                got = task(x)
                omnum.synchronize()
            assert type(got) is omnum.Array and change["kernels"] > 0, (task, type(got), change)
            assert type(want := task(host)) is numpy.ndarray
            numpy.testing.assert_allclose(got, want, atol=1e-9)
    """
    run_python(program, SCIPY_ARRAY_API="1")
