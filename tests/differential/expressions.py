"""Writes random expressions whose values omnum must match bit for bit.

Whatever may differ by rounding, or is unspecified, is fed values for which it can't: a sum gets small whole
numbers, and a cast gets numbers in range.
"""

import numpy

from support.engine import DTYPES, IS_NUMPY_2_0

# Fewer dtypes meet more often in one buffer or one kernel.
COMMON_DTYPES = ["float64", "float64", "float32", "int64", "int32", "uint8", "bool"]

_EXACT = {
    "b": ["{} & {}", "{} | {}", "{} ^ {}", "{} + {}", "{} * {}", "{} != {}", "np.logical_or({}, {})"],
    "i": ["{} + {}", "{} - {}", "{} * {}", "{} // {}", "{} % {}", "{} & {}", "{} ^ {}", "{} << {}",
          "{} >> {}", "{} < {}", "{} == {}", "{} / {}", "np.minimum({}, {})", "np.maximum({}, {})",
          "np.fmod({}, {})"],
    "f": ["{} + {}", "{} + {}", "{} - {}", "{} - {}", "{} * {}", "{} * {}", "{} / {}", "{} // {}", "{} % {}",
          "{} >= {}", "{} != {}", "np.maximum({}, {}) + 0", "np.fmin({}, {}) + 0", "np.logical_and({}, {})"],
    "c": ["{} + {}", "{} - {}", "{} == {}"],
}  # fmt: skip
_UNARY = {
    "b": ["~{}", "np.logical_not({})"],
    "i": ["-{}", "~{}", "abs({})", "np.sign({})", "np.square({})", "{} ** 3", "np.clip({}, 1, 5)"],
    "f": ["-{}", "abs({})", "{} ** 2", "np.sqrt(abs({}))", "np.floor({})", "np.rint({})", "np.isnan({})"],
    "c": ["-{}", "np.conj({})", "np.real({})", "np.imag({})", "np.isfinite({})"],
}


def kind_of(*values):
    return numpy.result_type(*values).kind.replace("u", "i")


# NumPy 2.0 itself crashes when it compares strided unsigned integers with a negative Python int.
_MINUS_ONE = "numpy.int8(-1)" if IS_NUMPY_2_0 else "(-1)"


class Expressions:
    def __init__(self, random, variables, evaluate, extents):
        self.random = random
        self.variables = variables
        self.evaluate = evaluate
        self.extents = extents

    def chance(self, probability):
        return self.random.random() < probability

    def dtype(self):
        return self.random.choice(COMMON_DTYPES if self.chance(0.6) else DTYPES)

    def shape(self):
        shape = [
            self.random.choice(self.extents)
            for _ in range(self.random.choice([0, 1, 1, 2, 2, 2, 2, 3, 3, 4]))
        ]
        while numpy.prod(shape) > 2 * max(self.extents) ** 2 + 500:
            shape[self.random.randrange(len(shape))] = self.random.choice([1, 2, 3, 4])
        return tuple(shape)

    def name(self):
        """Mostly a recent one, whose work may still be pending."""
        names = list(self.variables)
        # An empty array makes all that it meets empty.
        names = [name for name in names if self.variables[name].size > 1 or self.chance(0.25)] or names
        return self.random.choice(names[-3:] if self.chance(0.5) else names)

    def data(self, shape, dtype=None):
        return f"data({self.random.randrange(1000)}, {shape}, '{dtype or self.dtype()}')"

    def window(self, extent, length):
        """A slice of `length` out of `extent`."""
        step = self.random.choice([1, 1, 1, 2, 3])
        step = step if (length - 1) * step < extent else 1
        span = max((length - 1) * step + 1, 0)
        start = self.random.randint(0, extent - span)
        if length and self.chance(0.15):
            return f"{start + span - 1}:{start - 1 if start else ''}:{-step}"
        return f"{start}:{start + span}:{step}"

    def part(self, name):
        """A basic index that gives a view."""
        entries = []
        for extent in self.variables[name].shape:
            roll = self.random.random()
            if roll < 0.15 and extent:
                entries.append(str(self.random.randrange(-extent, extent)))
            elif roll < 0.5:
                entries.append(":")
            else:
                length = (
                    max(extent - self.random.randint(0, 2), 0)
                    if roll < 0.8
                    else self.random.randint(0, extent)
                )
                entries.append(self.window(extent, length))
        return f"{name}[{', '.join([*entries, '...'])}]"

    def fitted(self, shape, prefer=None):
        """A view of some variable that broadcasts to `shape`. It is the larger of two, or arrays dwindle."""
        return max((self._fitted(shape, prefer) for _ in range(2)), key=lambda text: self.evaluate(text).size)

    def _fitted(self, shape, prefer):
        name = prefer if prefer and self.chance(0.5) else self.name()
        have = self.variables[name].shape
        if 0 in have:
            return f"np.array({self.data(shape)})"
        if len(have) > 1 and self.chance(0.2):
            name, have = f"{name}.T", have[::-1]
        entries = [str(self.random.randrange(extent)) for extent in have[: max(len(have) - len(shape), 0)]]
        have = have[len(entries) :]
        axes = sorted(self.random.sample(range(len(shape)), len(have)))
        extents = dict(zip(axes, have, strict=True))
        for axis, length in enumerate(shape):
            if axis in extents:
                fits = length <= extents[axis] and self.chance(0.9)
                entries.append(self.window(extents[axis], length if fits else 1))
            else:
                entries.append("None")
        return f"{name}[{', '.join([*entries, '...'])}]"

    def scalar(self):
        return self.random.choice(
            [
                "1",
                "2",
                "3",
                "7",
                "0",
                _MINUS_ONE,
                "0.5",
                "1.25",
                "True",
                "numpy.float32(1.5)",
                "numpy.int8(3)",
            ]
        )

    def tame(self, text):
        """Small whole numbers, of which any sum is exact."""
        value = self.evaluate(text)
        kind = kind_of(value)
        if kind in "bi":
            return text
        if value.dtype == "float16" and value.size > 200:
            return f"({text} > 1)"
        parts = numpy.array([value.real, value.imag])
        if (abs(parts) <= 3).all() and (parts == numpy.rint(parts)).all():
            return text
        return f"np.rint(np.clip({text if kind == 'f' else f'np.real({text})'}, -3, 3))"

    def cast(self, text, dtype):
        """`text`, made safe to cast to `dtype`."""
        value, kind = self.evaluate(text), numpy.dtype(dtype).kind
        if kind_of(value) == "c" and kind != "c":
            text, value = f"np.real({text})", value.real
        if kind_of(value) == "f" and kind in "iu" and not numpy.all((value >= 0) & (value < 100)):
            return f"np.where((abs({text}) < 100), abs({text}), 1)"
        return text

    def elementwise(self, shape, depth, prefer=None):
        roll = self.random.random()
        if depth == 0:
            return self.fitted(shape, prefer)
        first = self.elementwise(shape, depth - 1, prefer)
        value = self.evaluate(first)
        if roll < 0.15:
            return f"({self.random.choice(_UNARY[kind_of(value)]).format(f'np.asarray({first})')})"
        if roll < 0.22:
            dtype = self.dtype()
            return f"np.asarray({self.cast(first, dtype)}).astype('{dtype}')"
        if roll < 0.3 and value.ndim:
            axis = self.random.randrange(value.ndim)
            return f"np.roll({first}, {self.random.randint(-3, 3)}, {axis})"
        if roll < 0.4 and value.size and value.ndim:
            # A reduction that is used along the axes that it reduced.
            return f"({first} + {self.reduction(first, keep=True)})"
        if roll < 0.43 and kind_of(value) == "f" and value.dtype != "float16":
            function = self.random.choice(["sin", "cos", "exp", "tanh", "arctan"])
            return f"(np.floor(np.{function}({self.tame(first)}) * 8 + 0.3))"
        second = (
            self.scalar() if roll < 0.6 else self.elementwise(shape, self.random.randrange(depth), prefer)
        )
        if roll > 0.93:
            return f"np.where({self.fitted(shape)}, {first}, {second})"
        operands = [f"np.asarray({first})" if value.ndim == 0 else first, second]
        kind = kind_of(value, self.evaluate(second))
        if kind == "c" and roll > 0.8:
            return f"({self.tame(first)} * {self.tame(f'np.asarray({second})')} + 0)"
        self.random.shuffle(operands)
        return f"({self.random.choice(_EXACT[kind]).format(*operands)})"

    def reduction(self, text, keep=False):
        value = self.evaluate(text)
        axes = tuple(axis for axis in range(value.ndim) if self.chance(0.5))
        axis = self.random.choice([None, axes, *range(-min(value.ndim, 1), value.ndim)])
        options = f"axis={axis}, keepdims={keep or self.chance(0.3)}"
        name = self.random.choice(
            ["sum", "sum", "sum", "mean", "max", "min", "any", "all", "argmax", "argmin", "prod"]
        )
        if name in ("sum", "mean"):
            text = f"({text} % 8)" if name == "mean" and kind_of(value) == "i" else self.tame(text)
        if name == "prod" and kind_of(value) in "fc":
            text = f"np.where({text} == 1, -1.0, 1.0)"
        if name.startswith("arg") and isinstance(axis, tuple):
            name = "count_nonzero"
        if name in ("max", "min") and kind_of(value) == "c":
            text = f"np.real({text})"
        return f"(np.{name}({text}, {options}){' + 0' if name in ('max', 'min', 'mean') else ''})"

    def product(self):
        m, k, n = (self.random.choice(self.extents) for _ in range(3))
        stack = (2,) if self.chance(0.2) else ()
        left, right = ((k,) if self.chance(0.2) else shape for shape in ((*stack, m, k), (k, n)))
        a, b = (
            self.tame(f"np.broadcast_to({self.elementwise(shape, self.random.randrange(2))}, {shape})")
            for shape in (left, right)
        )
        if kind_of(self.evaluate(a), self.evaluate(b)) in "fc":
            a, b = (
                f"({x} % 4)" if kind_of(self.evaluate(x)) == "i" else f"np.nan_to_num({x})" for x in (a, b)
            )
        return self.random.choice([f"({a} @ {b} + 0)", f"(np.dot({a}, {b}) + 0)"])

    def join(self):
        shape = self.variables[self.name()].shape or (3,)
        parts = [
            f"np.broadcast_to({self.elementwise(shape, self.random.randrange(2))}, {shape})" for _ in range(3)
        ]
        parts = (parts * 4)[: self.random.choice([1, 2, 2, 3, 3, 10])]
        function = self.random.choice(["concatenate", "stack"])
        return f"np.{function}([{', '.join(parts)}], {self.random.randrange(len(shape))})"

    def view(self):
        name = self.name()
        value = self.variables[name]
        choices = [self.part(name)] * 4 + [
            f"{name}.T",
            f"{name}[..., None]",
            f"{name}.reshape(-1)",
            f"np.squeeze({name})",
        ]
        if value.ndim:
            order = self.random.sample(range(value.ndim), value.ndim)
            choices += [
                f"np.flip({name}, {order[0]})",
                f"{name}.transpose({order})",
                f"{name}.reshape({value.shape[::-1]})",
            ]
            choices += [
                f"np.broadcast_to({name}, (2, *{value.shape}))",
                f"{name}.ravel('{self.random.choice('CFAK')}')",
            ]
        if value.ndim > 1:
            choices += [f"{name}.diagonal()", f"np.rot90({name})"]
        if value.dtype.kind == "c":
            choices += [f"{name}.real", f"{name}.imag"] * 3
        if value.dtype.kind in "iu" and value.ndim and value.size and value.strides[-1] == value.itemsize:
            choices += [f"{name}.view('uint8')", f"{name}.view('int{8 * value.itemsize}')"]
        return self.random.choice(choices)
