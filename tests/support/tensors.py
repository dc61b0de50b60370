"""What the tests of tensors, streams and kernels run on each device."""

import gc
import itertools
import random

import numpy
from numpy.testing import assert_raises, assert_raises_regex

import omnum
import omnum.tensor as om
from omnum.tensor import Event, Stream, Tensor
from support.engine import counting

FUSED = {
    "relu()": "numpy.maximum(a, 0)",
    "sigmoid()": "1 / (1 + numpy.exp(-a))",
    "scale_shift(3, 0.5)": "a * 3 + 0.5",
    "shift_scale(3, 0.5)": "(a + 3) * 0.5",
    "fused_add_mul(b, 3)": "(a + b) * 3",
    "fused_sub_mul(b, 3)": "(a - b) * 3",
    "fused_mul_add(b, 3)": "a * b + 3",
    "fused_div_add(b, 3)": "a / b + 3",
}


def one_kernel_each(device):
    a, b = numpy.random.default_rng(0).uniform(-2, 2, (2, 40_000)).astype("float32")
    x, y = Tensor(a, device=device), Tensor(b, device=device)
    for call, formula in FUSED.items():
        with counting() as change:
            result = eval(f"x.{call}", {"x": x, "b": y})
        assert (change["kernels"], result.device, result.dtype) == (1, x.device, "float32"), call
        want = eval(formula, {"a": a, "b": b, "numpy": numpy})
        numpy.testing.assert_allclose(result.numpy(), want, rtol=1e-6 * ("exp" in formula))


def random_streams(devices, seeds, size=70_000):
    """Work hops between streams and devices, and its memory is dropped and reused, beside NumPy."""
    for seed in seeds:
        rng, streams = random.Random(seed), [None, Stream(), Stream(), Stream()]
        hosts = [numpy.arange(size, dtype="int32") * i for i in range(3)]
        tensors = [Tensor(host, device=rng.choice(devices)) for host in hosts]
        for _ in range(40):
            stream, (i, j, k), action = rng.choice(streams), rng.sample(range(3), 3), rng.randrange(7)
            if action == 0:
                tensors[i] = tensors[i].to(rng.choice(devices), stream=stream)
            elif action == 1:
                tensors[i][1:].fill(tensors[i][:-1], stream=stream)
                hosts[i][1:] = hosts[i][:-1].copy()
            elif action == 2:
                tensors[i].fill(seed, stream=stream)
                hosts[i][:] = seed
            elif action == 3:
                assert tensors[i][seed] == hosts[i][seed], seed
            elif action == 4 and stream is not None:
                streams[streams.index(stream)] = Stream()
                rng.choice([stream.close, lambda: None])()
            else:
                other = tensors[k].to(tensors[j].device, stream=rng.choice(streams))
                tensors[i], hosts[i] = (
                    tensors[j].fused_mul_add(3, other, stream=stream),
                    hosts[j] * 3 + hosts[k],
                )
        for tensor, host in zip(tensors, hosts, strict=True):
            assert (tensor.numpy() == host).all(), seed


def streams_and_events(device):
    a = om.ones(100_000, device=device)
    for stream in (Stream(), Stream(device)):
        start = stream.record()
        c = a.add(a, stream=stream).mul(2.0, stream=stream)
        end = Event().record(stream)
        other = Stream()
        other.wait(end)
        other.synchronize()
        assert end.query()
        assert start.elapsed(end) >= 0
        assert stream.query()
        assert c.stream is stream
        stream.close()
        stream.close()
        with assert_raises_regex(ValueError, "closed"):
            a.add(a, stream=c.stream)
        del stream
        gc.collect()
        assert (c + 1).sum() == 500_000
    start = Event().record(device)
    assert start.elapsed(Event().record(device)) >= 0
    many = [a.mul(i, stream=Stream()) for i in range(40)]
    assert [each[7] for each in many] == list(range(40))


TOTALS = """
    #define FIRST(p) ((global const T*)(p))[0]
    typedef struct { T value; } Boxed;
    constant int weights[] = {1, 1};
    T unbox(Boxed box) { return box.value * weights[1]; }
    void add_to(local T* all, int i, int j) { all[i] += all[j]; }

    kernel void totals(global T* total, global int* counts, global const T* restrict x, T scale, long n) {
      local T sums[GROUP];
      const int me = get_local_id(0);
      const Boxed mine = {get_global_id(0) < n ? x[get_global_id(0)] * scale : FIRST(x) * 0};
      sums[me] = unbox(mine);
      for (int step = GROUP / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < step) add_to(sums, me, me + step);
      }
      if (me == 0) atomic_sum(total, sums[0]);
      atomic_inc(counts);
      atomic_max(counts + 1, me);
      atomic_min(counts + 2, -(int)get_group_id(0));
    }
"""
PLACES = """
    kernel void places(global long* out, global float2* pair) {
      const size_t x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
      out[(z * get_global_size(1) + y) * get_global_size(0) + x] = 100 * z + 10 * y + x;
      if (x + y + z == 0) *pair = (float2)(1, sqrt(4.0f));
    }
"""
AXPY = "kernel void axpy(global T* y, global const T* x, T a) { int i = get_global_id(0); y[i] += a * x[i]; }"


def portable_kernels(device, dtypes=("float32", "int64")):
    totals = omnum.Kernel(TOTALS, defines={"GROUP": 64})
    for dtype in dtypes:
        x, total, counts = (
            om.arange(1003, dtype=dtype, device=device),
            *(om.zeros(3, each, device) for each in (dtype, "int32")),
        )
        totals(total[1:], counts, x[3:], 2, 1000, grid=1000, group=64, stream=Stream())
        assert (total.tolist(), counts.tolist()) == ([0, 2 * sum(range(3, 1003)), 0], [1024, 63, -15])

    out, pair = om.empty((3, 4, 7), "int64", device), om.zeros(1, "complex64", device)
    for group in (None, (7, 2, 1)):
        omnum.Kernel(PLACES)(out.fill(-1), pair, grid=(7, 4, 3), group=group)
        assert out.flat() == [100 * z + 10 * y + x for z, y, x in itertools.product(*map(range, out.shape))]
    assert pair.item() == 1 + 2j

    # Pending work comes before the launch, and what was recorded earlier sees the old values.
    axpy = omnum.Kernel(AXPY)
    with omnum.use(device):
        y = omnum.arange(50_000, dtype="int32")
        omnum.synchronize()
        before, x, host = y[1:] + 1, y * 2, numpy.ones(50_000, "int32")
        assert y[y][-1] == 49_999
        axpy(y, x, 3, grid=y.size)
        axpy(host, y, -1, grid=host.size)
        assert (host[-1], before[-1], (y + 1)[-1]) == (1 - 7 * 49_999, 50_000, 7 * 49_999 + 1)
        with assert_raises(IndexError):
            y[y]


def kernel_errors(device):
    axpy, x = omnum.Kernel(AXPY), om.ones(8, device=device)
    frozen = omnum.ones(8, "float32")
    frozen.flags.writeable = False
    for arguments, error, words in [
        ((x, x), TypeError, "takes 3 arguments, not 2"),
        ((x, x.astype("int32"), 1), TypeError, "parameter x, a T\\*, takes float32, not int32"),
        ((x, 1, 1), TypeError, "takes an array"),
        ((x, x, x), TypeError, "takes a number"),
        ((x, x, "1"), TypeError, "not str"),
        ((x, x, 1j), TypeError, "can't hold"),
        ((x, x[::2], 1), ValueError, "contiguous"),
        ((frozen, x, 1), ValueError, "read-only"),
        ((x, x.cpu(), 1), ValueError, f"{device} and cpu"),
    ]:
        with assert_raises_regex(error, words):
            axpy(*arguments, grid=4)
    with assert_raises_regex(ValueError, "at most"):
        axpy(x, x, 1, grid=8, group=2**15)
    assert x.tolist() == [1] * 8

    broken = "// Two lines\n/* of\ncomment */ kernel void f(global float* x,\n int n) {\n  x[0] = missing;\n}"
    with assert_raises_regex(omnum.CompileError, r"f does not compile\n  line 5:   x\[0\] = missing;"):
        omnum.Kernel(broken)(x, 1, grid=1)
