"""Checks of transforms and factorisations, for whichever device is in use."""

import itertools

import numpy

import omnum
from support.compare import meaningful_strides

ONE_AXIS = ("fft", "ifft", "rfft", "irfft")


def sample(shape, dtype, seed=0):
    parts = numpy.random.default_rng(seed).normal(size=(2, *shape))
    return (parts[0] + 1j * parts[1] if numpy.dtype(dtype).kind == "c" else parts[0] * 9).astype(dtype)


def error(got, exact):
    return float(numpy.linalg.norm((numpy.asarray(got) - exact).ravel()) / numpy.linalg.norm(exact.ravel()))


def check_accuracy(lengths, dtypes=("complex64", "complex128"), names=ONE_AXIS, elements=2000, on_gpu=False):
    """Against extended precision, within twice NumPy's error, which at some short lengths is one rounding.

    A GPU computes in the result's precision. So does NumPy when it scales, and that is the error to meet.
    """
    for length, dtype, name in itertools.product(lengths, dtypes, names):
        z = sample((-(-elements // length), length), dtype, length)
        z = z.real.copy() if name == "rfft" else z
        exact = getattr(numpy.fft, name)(z.astype(numpy.promote_types(z.dtype, "longdouble")), length)
        numpys, ours = (getattr(np.fft, name)(np.array(z), length) for np in (numpy, omnum))
        assert ours.dtype == numpys.dtype
        if on_gpu and dtype == "complex64" and name[0] != "i":
            numpys = getattr(numpy.fft, name)(z, length, norm="forward").astype(exact.dtype) * length
        bound = 2 * max(error(numpys, exact), numpy.finfo(dtype).eps / 4)
        assert error(ours, exact) <= bound, (name, dtype, length, error(ours, exact) / bound)


def assert_close(got, want, what="", ulps=50):
    assert (type(got), got.dtype, got.shape) == (omnum.Array, want.dtype, want.shape), what
    assert meaningful_strides(got) == meaningful_strides(want), what
    tolerance = ulps * numpy.finfo(want.dtype).eps * abs(want).max()
    numpy.testing.assert_allclose(got, want, 0, tolerance, err_msg=str(what))


def check_random_calls(
    count, seed=0, dtypes=("float32", "float64", "complex64", "complex128", "int16", "bool"), longest=24
):
    rng = numpy.random.default_rng(seed)
    for _ in range(count):
        rank = rng.integers(1, 5)
        shape = rng.integers(2, longest if rank < 4 else 8, rank).tolist()
        name = rng.choice([*ONE_AXIS, "hfft", "ihfft", "fftn", "ifftn", "rfftn", "irfftn"])
        host = sample(shape, rng.choice(dtypes))
        host = host.real.copy() if name.startswith(("rfft", "ihfft")) else host
        order, steps = (
            rng.permutation(rank),
            tuple(slice(None, None, s) for s in rng.choice([1, 1, -1], rank)),
        )
        axes = rng.permutation(rank)[: rng.integers(1, rank + 1)].tolist()
        lengths = rng.integers(1, longest, len(axes)).tolist() if rng.random() < 0.3 else None
        options = (
            {"s": lengths, "axes": axes}
            if name[-1] == "n"
            else {"n": lengths and lengths[0], "axis": axes[0]}
        )
        options["norm"] = rng.choice([None, "ortho", "forward"])
        want, got = (
            getattr(np.fft, name)(np.array(host).transpose(order)[steps], **options) for np in (numpy, omnum)
        )
        assert_close(got, want, (name, host.dtype, shape, order, steps, options))


def matrices(count, size, dtype, condition=10.0):
    """With singular values from 1 down to the reciprocal of `condition`."""
    left, right = (numpy.linalg.qr(sample((count, size, size), dtype, seed))[0] for seed in (1, 2))
    return (left * numpy.geomspace(1, 1 / condition, size) @ right).astype(dtype)


def check_factorisations(count, size, dtype, condition=10.0):
    """Residuals in extended precision, within twice NumPy's."""
    a, b = matrices(count, size, dtype, condition), sample((count, size, 3), dtype)
    wide, positive = a.astype("clongdouble"), a @ a.mT.conj() + 1e-6 * numpy.eye(size, dtype=dtype)
    residuals = {
        "np.linalg.solve(a, b)": lambda x: (wide @ x - b) / abs(x).max(),
        "np.linalg.solve(a, b[0, :, 0])": lambda x: (
            ((wide @ x[..., None])[..., 0] - b[0, :, 0]) / abs(x).max()
        ),
        "np.linalg.inv(a.mT)": lambda x: (wide.mT @ x - numpy.eye(size)) / abs(x).max(),
        "np.linalg.cholesky(np.tril(p))": lambda x: x.astype(wide.dtype) @ x.mT.conj() - positive,
        "np.linalg.cholesky(np.triu(p), upper=True)": lambda x: x.mT.conj().astype(wide.dtype) @ x - positive,
    }

    def on_both(program):
        return [
            eval(program, {"np": np, "a": np.array(a), "b": np.array(b), "p": np.array(positive)})
            for np in (numpy, omnum)
        ]

    for program, residual in residuals.items():
        want, got = on_both(program)
        assert (got.dtype, meaningful_strides(got)) == (want.dtype, meaningful_strides(want)), program
        numpys, ours = (numpy.linalg.norm(residual(numpy.asarray(x))) for x in (want, got))
        assert ours <= 2 * numpys + numpy.finfo(dtype).eps, (program, ours / numpys)
    for program in "np.linalg.det(a)", "np.linalg.slogdet(a).sign", "np.linalg.slogdet(a).logabsdet + 1":
        want, got = on_both(program)
        assert_close(got, want, program, 20 * size * condition)
