"""Random configurations of the product's kernel, on the shapes and layouts that would show a fault in one."""

import random

import numpy

from omnum import _native

TILED_DTYPES = ["float32", "float64", "int32", "int8", "uint64", "int16", "bool", "complex64", "complex128"]


def random_fields(rng, dtype):
    lanes = [1] if "complex" in dtype else [1, 2, 4, 4, 8]
    vector = rng.choice(lanes)
    registers = rng.choice([1, 2, 3, 4]), vector * rng.choice([1, 2, 3] if vector < 8 else [1])
    group = rng.choice([(1, 1), (1, 1), (2, 3), (4, 4), (8, 4), (1, 8)])
    turns = rng.choice([(1, 1), (1, 1), (2, 1), (3, 2)])
    depth = rng.choice([1, 3, 4, 8, 16])
    return {
        "block": tuple(g * r * t for g, r, t in zip(group, registers, turns, strict=True)),
        "group": group,
        "registers": registers,
        "depth": depth,
        "vector": vector,
        "load": rng.choice(lanes),
        "staging": rng.choice(["none", "a", "b", "ab", "ab"]),
        "padding": vector * rng.choice([0, 1]),
        "prefetch": rng.choice([0, 1]),
        "unroll": min(rng.choice([1, 2, 4]), depth),
        "split": rng.choice([1, 1, 2, 5]),
    }


def text_of(fields):
    return " ".join(f"{name}={'{}x{}'.format(*v) if type(v) is tuple else v}" for name, v in fields.items())


def matrices(rng, shape, dtype, layout):
    """Floats hold small whole numbers, so that every order of summation gives the same. Integers wrap."""
    *stack, rows, cols = shape
    room = (*stack, *{"C": (rows, cols), "F": (cols, rows)}.get(layout, (2 * rows + 1, 2 * cols + 1)))
    if dtype == "bool":
        data = ((rng.random(room) < 0.2) * rng.integers(1, 256, room)).astype("uint8").view(bool)
    elif "int" in dtype:
        data = rng.integers(numpy.iinfo(dtype).min, numpy.iinfo(dtype).max, room, dtype)
    else:
        data = (rng.integers(-9, 9, (*room, 2)) @ [1, 1j if "complex" in dtype else 0]).astype(dtype)
    views = {"F": data.mT, "part": data[..., 1 : rows + 1, 1 : cols + 1], "strided": data[..., :0:-2, 1::2]}
    return views.get(layout, data)


def random_tilings(device, first, count, dtypes):
    for seed in range(first, first + count):
        rng, numbers, dtype = random.Random(seed), numpy.random.default_rng(seed), dtypes[seed % len(dtypes)]
        one = numpy.ones((1, 1), dtype)
        limits = _native.product_trial(device, one, one)
        while limits.objection_to(method := text_of(fields := random_fields(rng, dtype))):
            pass
        layouts = [rng.choice(["C", "C", "F", "F", "part", "strided"]) for _ in "ab"]
        tile = (*fields["block"], fields["depth"])
        shapes = [[size + 1 for size in tile], [2 * size for size in tile], (13, 17, 37)]
        shapes += [[rng.choice([1, 7, max(size - 1, 1), size]) for size in tile] for _ in range(2)]
        for m, n, k in shapes:
            stack = rng.choice([(), (), (2,)])
            a = matrices(numbers, (*stack, m, k), dtype, layouts[0])
            b = numpy.broadcast_to(matrices(numbers, (k, n), dtype, layouts[1]), (*stack, k, n))
            got = _native.product_trial(device, a, b).compute(method)
            if dtype == "bool":
                got, a, b = got.view("uint8"), a.view("uint8") != 0, b.view("uint8") != 0
            assert (got == a @ b).all(), (seed, dtype, method, layouts, a.shape, b.shape)
