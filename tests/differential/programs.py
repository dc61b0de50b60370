"""Writes a random program, running it on NumPy as it goes, and then runs it on omnum."""

import contextlib
import ctypes
import random
import warnings

import numpy

import omnum
from differential.expressions import kind_of
from differential.irregular import IrregularExpressions
from differential.loops import Loop
from support.compare import assert_same
from support.engine import unseen_address

SMALL = (0, 1, 2, 3, 3, 4, 4, 5, 5, 6, 6, 6, 7, 7, 8, 9)
# Short rows, and rows of a few vectors with each length of tail.
VECTORS = (1, 2, 3, 3, 4, 5, 9, 13, 16, 18, 23, 35)
# Several tiles, and work for several threads.
LARGE = (1, 3, 17, 64, 130, 130, 257, 257, 600)
# From a thousand elements to a million, on both sides of each threshold.
SIZED = (3, 32, 32, 45, 45, 64, 100, 181, 182, 320, 1000)
# About half of the small arrays have fewer elements.
MIDDLE_SIZE = 16
_MOST_VARIABLES = 8
_MOST_ELEMENTS = 1_000_000


def data(seed, shape, dtype):
    values = (numpy.arange(int(numpy.prod(shape))) * (2 * seed + 7919) + seed) % 1009 % 23 - 7
    if numpy.dtype(dtype).kind in "fc":
        values = values / (1, 1, 4, 7)[seed % 4] + (1j * values[::-1] if "complex" in dtype else 0)
    return (
        values.astype(dtype).reshape(shape) + numpy.zeros((), dtype)
        if shape
        else numpy.array(values[0].astype(dtype))
    )


def at_address(address, like):
    """Memory that keeps nothing alive or exported, laid out like a contiguous array."""
    memory = (ctypes.c_char * like.nbytes).from_address(address)
    return numpy.frombuffer(memory, like.dtype).reshape(like.shape)


# Exports of a contiguous array whose end can't be seen.
_RAW_EXPORTS = (
    "at_address({0}.__array_interface__['data'][0], {0})",
    "at_address(numpy.asarray({0}).ctypes.data, {0})",
    "at_address(ctypes.addressof(ctypes.c_char.from_buffer({0})), {0})",
    "np.ndarray({0}.shape, {0}.dtype, {0})",
    "numpy.frombuffer({0}, {0}.dtype)",
)


def same_bits(a, b):
    return numpy.asarray(a).tobytes() == numpy.asarray(b).tobytes()


def read(value):
    """A copy, made without the export that would also run the value's readers."""
    if not isinstance(value, numpy.ndarray):
        return value
    return numpy.frombuffer(value.tobytes(), value.dtype).reshape(value.shape), value.flags.writeable


def first(target, value):
    """In one dimension NumPy's assignment may overtake its own reads. Ours never does, so it gets no help."""
    return numpy.copy(value) if type(target) is numpy.ndarray and isinstance(value, numpy.ndarray) else value


def is_close(got, want, noted):
    """For what rounds in its own way. Its bits are noted, to be compared between runs."""
    noted.append(got.tobytes())
    got, want = numpy.array(got), numpy.array(want)
    bound = 1e4 * numpy.finfo(want.dtype).eps * abs(want).max(initial=1)
    return (got.dtype, got.shape) == (want.dtype, want.shape) and bool((abs(got - want) <= bound).all())


def _namespace(np):
    seen, noted = [], []
    return {
        "noted": noted,
        "is_close": lambda got, want: is_close(got, want, noted),
        "np": np,
        "numpy": numpy,
        "data": data,
        "ctypes": ctypes,
        "at_address": at_address,
        "unseen_address": unseen_address,
        "same_bits": same_bits,
        "exported": [],
        "seen": seen,
        "see": lambda value: seen.append(read(value)),
        "first": first,
        "kept": [],
    }


class Writer:
    def __init__(self, seed, extents, devices):
        self._sums_have_one_order = set(devices) <= {"cpu", "test"}
        self.random = random.Random(seed)
        self.namespace = _namespace(numpy)
        self.variables = {}
        self.write = IrregularExpressions(self.random, self.variables, self._evaluate, extents)
        self.write.has_numpys_ties = devices == ("cpu",)
        self.lines = []
        self._values = {}

    def _evaluate(self, text):
        if text not in self._values:
            self._values[text] = eval(text, self.namespace)
        return self._values[text]

    def _emit(self, line):
        self._values.clear()
        try:
            exec(line, self.namespace)
            self.lines.append((line, None))
        except (ValueError, TypeError, IndexError, OverflowError) as error:
            self.lines.append((line, type(error)))

    def _bind(self, text):
        value = self._evaluate(text)
        if not isinstance(value, numpy.ndarray) or value.size > _MOST_ELEMENTS or value.ndim > 5:
            self._emit(f"see({text})")
            return
        # Reusing a name drops a value, as a loop does.
        reuses = self.variables and (len(self.variables) >= _MOST_VARIABLES or self.write.chance(0.25))
        name = self.write.name() if reuses else f"v{len(self.lines)}"
        self._emit(f"{name} = {text}")
        self.variables.pop(name, None)
        self.variables[name] = self.namespace[name]

    def create(self):
        shape, dtype = self.write.shape(), self.write.dtype()
        host = self.write.data(shape, dtype)
        count = int(numpy.prod(shape))
        made = [f"np.array({host})"] * 4 + [f"np.array({host}, order='F')", f"np.asarray({host})", host]
        made += [
            f"np.full({shape}, 3, '{dtype}')",
            f"np.zeros({shape}, '{dtype}')",
            f"np.arange({count}).reshape({shape})",
        ]
        self._bind(self.random.choice(made))

    def compute(self):
        name = self.write.name()
        whole = self.write.chance(0.6)
        shape = self.variables[name].shape if whole else self._evaluate(self.write.part(name)).shape
        self._bind(self.write.elementwise(shape, self.random.randint(1, 3), name))

    def reduce(self):
        name = self.write.name()
        source = (
            name if self.write.chance(0.4) else self.write.elementwise(self.variables[name].shape, 1, name)
        )
        self._bind(self.write.reduction(source))

    def rearrange(self):
        name = self.write.name()
        choices = [self.write.view] * 6 + [
            self.write.join,
            self.write.product,
            lambda: f"{name}.copy()",
            lambda: f"np.copy({name})",
        ]
        self._bind(self.random.choice(choices)())

    def update(self):
        name = self.write.name()
        target = f"{name}[...]" if self.write.chance(0.3) else self.write.part(name)
        view = self._evaluate(target)
        source = (
            self.write.scalar()
            if self.write.chance(0.15)
            else self.write.elementwise(view.shape, self.random.randint(0, 2), name)
        )
        roll = self.random.random()
        if roll < 0.5 or not numpy.can_cast(
            numpy.result_type(view, self._evaluate(source)), view.dtype, "same_kind"
        ):
            source = self.write.cast(source, view.dtype) if "[" in source or "data" in source else source
            self._emit(f"{target} = first({name}, {source})" if "[" in source else f"{target} = {source}")
        elif roll < 0.85:
            self._emit(f"{target} {self.random.choice('+-*' if kind_of(view) in 'if' else '+')}= {source}")
        else:
            self._emit(f"np.add({self.write.fitted(view.shape, name)}, {source}, out={target})")

    def touch_element(self):
        name = self.write.name()
        index = tuple(
            self.random.randrange(-extent, extent + self.write.chance(0.05))
            for extent in self.variables[name].shape
            if extent
        )
        self._emit(
            f"see({name}[{index}])"
            if self.write.chance(0.5)
            else f"{name}[{index}] = {self.random.randrange(9)}"
        )

    def share(self):
        name = self.write.name()
        value = self.variables[name]
        part = self.write.part(name)
        choices = [
            f"numpy.asarray({part})",
            f"numpy.asarray({name})",
            f"np.asarray(numpy.asarray({part}))",
            f"np.asarray({name})",
        ]
        choices += [f"{name}.flat.base", f"numpy.transpose({name})"]
        if value.size and value.flags.c_contiguous and value.flags.writeable and self.write.chance(0.5):
            self._emit(f"kept.append({name})")
            choices = [each.format(name) for each in _RAW_EXPORTS]
        text = self.random.choice(choices)
        if self.write.chance(0.3):
            self._emit(f"{text}[...] = {self.random.randrange(9)}")
        else:
            self._bind(text)

    def export_again(self):
        """An export ends, but its address was noted. Each later one must have the same."""
        name = self.write.name()
        if self.variables[name].size and self.write.chance(0.6):
            self._emit(f"exported.append(({name}, unseen_address(numpy.asarray({name}))))")
            # The old version then has a last reader, which could take its memory.
            if self.variables[name].flags.writeable and self.write.chance(0.5):
                self._bind(f"{name}.copy()")
                self._emit(f"exported[-1][0][...] = {self.random.randrange(9)}")
                self.check()
        else:
            self._emit("see([unseen_address(numpy.asarray(each)) == address for each, address in exported])")

    def sum_fractions(self):
        """NumPy adds in another order, so each is compared with itself, in one line and so on one device."""
        name = self.write.name()
        value = self.variables[name]
        if value.ndim == 0 or value.size == 0 or kind_of(value) == "c":
            return
        axes = tuple(sorted(self.random.sample(range(value.ndim), self.random.randint(1, value.ndim))))
        dtype = self.random.choice(["float32", "float64"])
        total = f"terms.{self.random.choice(['sum', 'mean'])}({axes}, keepdims=True)"
        part = self.random.choice(["{}", "{}[..., :1]", "{}[-1:]", "{}[..., ::-2]", "np.roll({}, 1, -1)"])
        last = f"np.array(data(3, {value.shape[-1:]}, '{dtype}'))"
        steps = [
            f"terms = ({name} > 0).astype('{dtype}') / 7 + {last}",
            f"held = {total}",
            f"early = ({part.format('held')} * 1).tolist()",
            f"see(early == {part.format('numpy.asarray(held)')}.tolist())",
        ]
        if self._sums_have_one_order:
            steps += ["terms.tobytes()", f"see(same_bits(held, {total}))", "noted.append(held.tobytes())"]
        self._emit("; ".join([*steps, "del terms, held"]))

    def _small_integers(self, name, dtype):
        return f"(np.nan_to_num(np.real({self.write.tame(name)})) % 7 // 1 - 3).astype('{dtype}')"

    def transform(self):
        name = self.write.name()
        value = self.variables[name]
        if value.ndim == 0 or value.size == 0:
            return
        axis, length = self.random.randrange(value.ndim), self.random.choice([None, None, 1, 8, 13])
        call = self.random.choice(
            [f"{each}(x, {length}, {axis})" for each in ("fft", "ifft", "rfft", "irfft")]
            + ["fftn(x)", "rfftn(x)"]
        )
        source = self._small_integers(name, self.random.choice("fd"))
        self._emit(
            f"x = {source}; see(is_close(np.fft.{call}, (lambda x: numpy.fft.{call})(numpy.array(x)))); del x"
        )

    def factorise(self):
        """Many matrices of small integers are singular.

        A large offset hides that, and a tiny one just ends it.
        """
        name, side = self.write.name(), self.random.choice([2, 3, 3, 4, 6])
        if self.variables[name].size == 0:
            return
        shape = (self.random.choice([9, 40, 3000]), side, side)
        offset = self.random.choice(
            ["0", "0", f"np.arange({side})[::-1] * 100_003", f"np.eye({side}) * 1e-13"]
        )
        noise = f"numpy.random.default_rng({len(self.lines)}).integers(-2, 3, {shape})"
        self._emit(f"x = np.resize({self._small_integers(name, 'd')}, {shape}) + {noise} + {offset}")
        self._emit("see(np.linalg.det(x) == 0); see(np.linalg.slogdet(x).sign)")
        self._emit(
            self.random.choice(
                [
                    "np.linalg.inv(x)",
                    "np.linalg.solve(x, x[0])",
                    "np.linalg.cholesky(np.array(numpy.array(x) @ numpy.array(x).mT))",
                ]
            )
        )
        self._emit("np.linalg.inv(x[np.linalg.det(x) != 0])")
        self._emit(
            f"x = x % 3 + np.eye({side}) * 20; "
            "see(is_close(np.linalg.inv(x), numpy.linalg.inv(numpy.array(x)))); del x"
        )

    def assign_picked(self):
        """The values may be too few or too many, whether they are pending or not."""
        name = self.write.name()
        value = self.variables[name]
        if value.ndim == 0 or value.size == 0:
            return
        mask = self.write.mask(value.shape, name)
        count = max(int(self._evaluate(mask).sum()) + self.random.choice([-2, 0, 1, 3]), 0)
        values = self.random.choice(
            [
                f"np.zeros({count}, '{value.dtype}')",
                f"np.ones({count}, '{value.dtype}') * True",
                f"{name}[~{mask}]",
            ]
        )
        self._emit(f"{name}[np.ascontiguousarray({mask})] = {values}")

    def fall_back(self):
        name = self.write.name()
        value = self.variables[name]
        if value.ndim == 0 or value.size == 0:
            return
        if self.write.chance(0.4):
            self._bind(self.random.choice([f"np.delete({name}, [], 0)", f"np.resize({name}, 5)"]))
        else:
            self._emit(self.random.choice([f"np.put({name}, 0, 4)", f"{name}.flat[0] = 6"]))

    def select(self):
        self._bind(self.random.choice([self.write.selection, self.write.function, self.write.function])())

    def scatter(self):
        self._emit(self.write.scatter())

    def reindex(self):
        """One index serves twice, and changes between. Then an array is looked up into itself."""
        name = self.write.name()
        shape = self.variables[name].shape
        if not shape or 0 in shape:
            return
        self._emit(f"rows = {self.write.positions(shape[:1], shape[0])}")
        self._emit(f"see({name}[rows]); see(rows)")
        self._emit("rows[-1] = -1")
        skipped = self.random.randrange(2)
        self._emit(f"{name}[{skipped}:] = np.take({name}, rows[{skipped}:], 0)")

    def drop(self):
        if len(self.variables) > 2:
            name = self.write.name()
            del self.variables[name]
            self._emit(f"del {name}")

    def check(self):
        self._emit(f"see({self.write.name()})")

    def loop(self):
        for line in Loop(self.random, self.write.extents).lines():
            self._emit(line)
        return self.lines

    def program(self, length):
        steps = {
            self.create: 2,
            self.compute: 8,
            self.reduce: 3,
            self.rearrange: 5,
            self.update: 8,
            self.select: 5,
            self.scatter: 3,
            self.reindex: 0.7,
            self.touch_element: 2,
            self.share: 1.5,
            self.export_again: 1.5,
            self.sum_fractions: 1,
            self.transform: 0.7,
            self.factorise: 0.3,
            self.assign_picked: 1,
            self.fall_back: 1,
            self.drop: 2,
            self.check: 1.5,
        }
        for step in [
            self.create,
            self.create,
            *self.random.choices(list(steps), list(steps.values()), k=length),
        ]:
            # An expression that NumPy refuses is not written.
            with contextlib.suppress(ValueError, TypeError, IndexError, OverflowError):
                step()
            while not self.variables:
                self.create()
        for name in self.random.sample(list(self.variables), len(self.variables)):
            self._emit(f"see({name})")
        return self.lines


def _ignore_faults(message, *where):
    assert "could not compile" not in str(message), message


def run(seed, devices=("cpu",), extents=SMALL):
    """Each statement runs on one of `devices`.

    A failure shows the program. Gives the bits that were noted.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        # Once, and not to be shown: the engine still watches for faults, which is a path of its own.
        warnings.simplefilter("default" if seed % 2 else "ignore", RuntimeWarning)
        warnings.showwarning = _ignore_faults
        writer = Writer(seed, extents, devices)
        lines = writer.loop() if seed % 3 == 2 else writer.program(writer.random.randint(5, 40))
        namespace, expected, done = _namespace(omnum), iter(writer.namespace["seen"]), []
        device = writer.random.choice(devices)
        try:
            for line, error in lines:
                device = (
                    writer.random.choice(devices)
                    if writer.write.chance(0.03 if seed % 3 == 2 else 0.3)
                    else device
                )
                done.append(f"{line}  # on {device}")
                with omnum.use(device), contextlib.suppress(*filter(None, [error])):
                    exec(line, namespace)
                    assert error is None, f"NumPy raises {error.__name__}"
                while namespace["seen"]:
                    assert_same(namespace["seen"].pop(0), next(expected))
            return namespace["noted"]
        except Exception as error:
            raise AssertionError(
                "\n".join([f"program {seed} failed at its last line: {error!r}", *done])
            ) from error
        finally:
            namespace.clear()
            writer.namespace.clear()
