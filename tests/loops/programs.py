"""Random programs with one loop nest, from a seed. Most iterations are harmless, and a few spring a trap."""

import random
import textwrap

PRELUDE = """\
import math, cmath, itertools, random, numpy, omnum as np
rng, legacy = np.random.default_rng(2), np.random.RandomState(3)
class Body:
    def __init__(self, k):
        self.x, self.n, self.v = 0.5 * k, k, np.array([1.0, -2.0, 0.25]) * k
    def push(self, dt, times=2):
        self.x += dt * times
        return self.x
    @property
    def double(self):
        return 2 * self.x
    def fields(self):
        return vars(self)
def blend(p, q=0.25, *, w=2):
    if p > q:
        return p - q
    return p * w
def pair(p, q):
    return q, p + 1
def bump(array, k):
    array[k % len(array)] += 1
    return 0.5
def count(k):
    global counted
    counted += 1
    while k % 4:
        k += 1
    return k
counted = 0
"""
VECTORS = {"a": "f8", "b": "f8", "f": "f4", "c": "c16", "ints": "i8", "small": "?"}
INTEGER_TYPES = ("i1", "u1", "i2", "u2", "i4", "u4", "u8")
UFUNCS = "sqrt exp log sin cos tanh abs floor ceil rint sign square arctan log1p negative deg2rad cbrt".split()
BINARY_UFUNCS = "maximum minimum add multiply hypot arctan2 power fmod copysign fmax".split()
MATH = "sqrt exp log sin cos tan tanh atan fabs log10 erf gamma radians asinh expm1".split()


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.depth = 0
        self.counters = ["i"]

    def pick(self, *options):
        """An option is a text, whose fields in braces name methods here."""
        text = self.random.choice(options)
        self.depth += 1
        try:
            return text.format_map(self)
        finally:
            self.depth -= 1

    def __getitem__(self, name):
        return getattr(self, name)()

    def rarely(self, chance=0.03):
        return self.random.random() < chance

    def is_leaf(self):
        return self.random.random() < 0.22 * (self.depth - 1)

    def counter(self):
        return self.random.choice(self.counters)

    def digit(self):
        return str(self.random.randint(1, 5))

    def index(self):
        if self.rarely():
            return self.pick("{counter}", "-{counter}", "{integer}")
        return self.pick("{counter} % 6", "{digit}", "-{digit}", "({counter} + {digit}) % 6 - 3", "ints[{digit}] % 6")

    def integer(self):
        if self.rarely():
            return self.pick("2**62", "(i - 7)", "-2**63", "200", "int({real})", "round({real})", "small[{index}]")
        if self.is_leaf():
            return self.pick(
                "{counter}", "{counter}", "{digit}", "m", "n", "ints[{index}]", "body.n", "len(items)", "len(a)",
                "whole[{index}]", "table['k']", "grid.shape[1]", "shifts[{counter} % 3][1]",
            )  # fmt: skip
        return self.pick(
            "({integer} + {integer})", "({integer} - {integer})", "({integer} * {digit})", "({integer} // -{digit})",
            "({integer} % ({counter} + 1))", "({integer} // ({counter} + 1))", "({integer} % -3)", "(-{integer})",
            "({integer} & {integer})", "({integer} ^ {integer})", "({integer} << {digit})", "({integer} >> {digit})",
            "abs({integer})", "min({integer}, {integer})", "max({integer}, {integer}, 0)", "({integer} ** 2)",
            "({truth} + {integer})", "math.floor({real})", "({integer} if {truth} else {integer})", "(~{integer})",
            "count({counter})", "np.argmax({vector})", "np.argmin([{real}, {real}])", "ints[:{digit}].sum()",
            "np.count_nonzero({vector} > 0)", "divmod({integer}, 3)[1]", "np.random.randint({digit})",
            "rng.integers(-2, {digit})", "random.randint(0, {digit})", "random.choice(whole)", "rng.poisson(2.5)",
            "legacy.choice([-1, 1])", "rng.choice({digit})", "np.random.choice(3, p=[0.2, 0.3, 0.5])", "({integer} or 7)",
            "table.get({counter}, 0)", "sum(k for k in range({counter}) if k % 2)", "math.gcd({counter}, 12)",
            "np.searchsorted(steps, {real})", "ord({character})", "codes[{character}]", "rng.binomial(9, 0.3)",
            "legacy.binomial(n=9, p=0.5)", "random.sample(range(30), 2)[1]", "random.sample(whole, 3)[2]", "sorted(whole)[{index}]", "np.int32({counter})", "(small[{index}] + {digit})",
        )  # fmt: skip

    def real(self):
        if self.rarely():
            return self.pick("1e308", "0.0", "-0.0", "(i - 7.0)", "np.inf", "np.nan", "{complex}", "{truth}", "small[{index}]")
        if self.is_leaf():
            return self.pick(
                "x", "y", "z", "x", "0.5", "-1.25", "a[{index}]", "b[{index}]", "f[{index}]", "grid[{index}, {index}]",
                "grid[{index}][{index}]", "items[{index}]", "body.x", "body.double", "bodies[{counter} % 3].x", "{counter}",
                "table['w']", "nested[{counter} % 2][{index}]", "v[{counter} % 3]", "math.pi", "c[{index}].imag",
            )  # fmt: skip
        return self.pick(
            *["({real} + {real})", "({real} - {real})", "({real} * {real})", "({real} / {real})"] * 2,
            "({real} * {integer})", "({integer} / {digit})", "({real} ** 2)", "(abs({real}) ** 1.5)", "({real} % 0.75)",
            "({real} // -0.5)", "(-{real})", "abs({real})", "float({real})", "min({real}, {real})", "max({real}, {integer})",
            "math.{math}(abs({real}) + 0.5)", "np.{ufunc}({real})", "np.{binary_ufunc}({real}, {real})", "numpy.{ufunc}({real})",
            "math.hypot({real}, {real})", "math.atan2({real}, 1)", "blend({real})", "blend({real}, w={integer})",
            "body.push({real})", "bodies[{counter} % 3].push(0.5, times={digit})", "({real} if {truth} else {real})",
            "np.{reduction}({vector})", "({vector}).{reduction}()", "np.{reduction}({matrix})", "({vector} @ {vector})",
            "np.dot({part}, {part})", "({vector}).dot({vector})", "np.linalg.norm({vector})", "({tiny} @ {tiny})",
            "np.linalg.norm({tiny})", "np.sum({tiny})", "np.sum({part})", "max(items)", "sum(items[1:4])", "abs({complex})",
            "min([{real}, {real}])", "sum([{real} for k in range(3)])", "np.random.rand()", "np.random.randn()",
            "np.random.normal({real}, 2)", "np.random.uniform(-1, {digit})", "np.random.exponential({digit})", "rng.random()",
            "rng.normal(scale=2)", "rng.gamma(1.5)", "legacy.laplace()", "random.random()", "random.gauss(0, 1)",
            "random.uniform(0, {real})", "random.expovariate(2)", "np.float32({real})", "np.clip({real}, -1, 1)", "(2 ** -{digit})",
            "round(float({real}), 2)", "(({vector})[{index}] + bump(a, {counter}))", "np.std({vector})", "(t := {real})",
            "({complex}).real", "np.random.gamma(2, {digit})", "np.median({vector})", "np.linalg.det(rotation)", "np.trace(grid)",
            "np.sum(a[a > {real}])", "({real} and {real})", "({integer} ** -1.0)",
        )  # fmt: skip

    def complex(self):
        if self.is_leaf():
            return self.pick("w", "1j", "c[{index}]", "complex({real}, 0.5)", "(1 - 2j)")
        return self.pick(
            "({complex} * {complex})", "({complex} + {real})", "({real} - {complex})", "({complex} / {complex})",
            "({complex} ** 2)", "({real} * {complex})", "({complex} * {real})", "({complex} / {digit})", "({digit} / {complex})",
            "{complex}.conjugate()", "np.exp({complex})", "cmath.sqrt({complex})", "np.sum(c)", "(-{complex})", "({complex} ** 3)",
        )  # fmt: skip

    def truth(self):
        if self.is_leaf():
            return self.pick("{counter} % 3 == 0", "x > 0.5", "flag", "i == 9", "i < 4", "mode == 'one'", "gap is None").join("()")
        return self.pick(
            "({real} < {real})", "({integer} >= {integer})", "({real} == {integer})", "(0 <= {integer} < 5)", "(not {truth})",
            "({truth} and {truth})", "({truth} or {truth})", "({truth} & {truth})", "({integer} in (1, 2, 5))",
            "({integer} not in whole)", "({counter} in table)", "({vector} > 0).any()", "np.all({tiny} < 2)", "np.isnan({real})",
            "({character} == {character})", "({character} in 'aé')", "(mode != word)",
            "any(k > {real} for k in items)", "isinstance({real}, float)", "({complex} != {complex})", "bool({integer})",
        )  # fmt: skip

    def character(self):
        return self.pick("word[{index}]", "word[{counter} % 6]", "'a'", "'λ'")

    def math(self):
        return self.random.choice(MATH)

    def ufunc(self):
        return self.random.choice(UFUNCS)

    def binary_ufunc(self):
        return self.random.choice(BINARY_UFUNCS)

    def reduction(self):
        return self.pick("sum", "sum", "min", "max", "mean", "prod")

    def operator(self):
        return self.pick("+", "-", "*", "+", "-", "*", "/")

    def part(self):
        """Their lengths vary together."""
        return self.pick("a[:i]", "b[:i]", "grid[2, :i]", "grid[:i, 1]", "f[:i]", "b[::-1][:i]", "({part} {operator} {real})", "ints[:i]")

    def vector(self):
        if self.rarely(0.01):
            return self.pick("{part}", "{tiny}", "c", "small")
        if self.is_leaf():
            return self.pick("a", "a", "b", "b[::-1]", "grid[{index}]", "grid[:, {index}]", "f", "ints", "u", "long[{digit}::2][:size]")
        return self.pick(
            *["({vector} {operator} {vector})", "({vector} {operator} {real})", "({real} {operator} {vector})"] * 2,
            "np.{ufunc}({vector})", "np.{binary_ufunc}({vector}, {real})", "({vector} ** 2)", "(abs({vector}) ** 1.5)", "(-{vector})",
            "np.where({vector} > 0, {vector}, {real})", "({matrix} @ {vector})", "np.dot({vector}, {matrix})", "({vector}).copy()",
            "({matrix}).{reduction}(axis=0)", "np.{reduction}({matrix}, 1)", "({vector})[order]", "np.flip({vector})",
            "np.zeros(size)", "np.full(size, {real})", "np.ones_like({vector})", "({vector}).astype(np.float32)", "({vector} % 2)",
            "np.random.randn(size)", "rng.uniform(0, 2, size)", "np.roll({vector}, {integer})", "np.cumsum({vector})",
            "np.array([{real} for k in range(size)])", "np.clip({vector}, -1, 1)", "np.arange(size)", "numpy.{ufunc}({vector})",
            "(({vector} > 0) * {real})", "({vector} ** y)", "np.abs(c * {complex})", "(ints // {digit})", "({vector} * bump(a, 1))",
            "np.linalg.norm({matrix}, axis=1)", "np.argmax({matrix}, axis=0)", "(small + {digit})", "c.real",
        )  # fmt: skip

    def tiny(self):
        if self.is_leaf():
            return self.pick("v", "body.v", "bodies[{counter} % 3].v", "a[1:4]", "points[{index}]", "np.array([{real}, 1, y])")
        return self.pick(
            "({tiny} {operator} {tiny})", "({tiny} * {real})", "np.cross({tiny}, {tiny})", "(rotation @ {tiny})",
            "np.{ufunc}({tiny})", "({tiny} + [1, 2, 3])", "np.diff(a[:4])", "np.sort({tiny})",
            "np.linalg.solve(rotation, {tiny})", "(np.linalg.inv(rotation + {real}) @ v)", "(v[:, None] @ a[None, :3])[1]", "a[[0, {index}, 2]]", "np.concatenate((v[:1], b[:2]))",
        )  # fmt: skip

    def matrix(self):
        if self.is_leaf():
            return self.pick("grid", "grid", "grid[::-1]", "grid.T", "np.eye(size)")
        return self.pick(
            "({matrix} {operator} {vector})", "({matrix} * {real})", "np.outer({vector}, {vector})", "({matrix} @ {matrix})",
            "({vector}[:, None] - {vector})", "({matrix} {operator} {matrix})", "{matrix}[order]",
        )  # fmt: skip

    def simple_statement(self):
        return self.pick(
            *["x = {real}", "y {operator}= {real}", "z = {real}", "m = {integer}", "a[{index}] = {real}"] * 3,
            "n += {integer}", "w = {complex}", "flag = {truth}", "x, y = y, {real}", "x, m = pair({integer}, {real})[::-1]",
            "b[{index}] {operator}= {real}", "f[{index}] = {real}", "ints[{index}] = {real}", "ints[{index}] += {integer}",
            "small[{index}] = {integer}", "small[{index}] += 1", "c[{index}] = {complex}", "grid[{index}, {index}] = {real}",
            "a[{index}], b[{index}] = b[{index}], a[{index}]", "a[:] = {vector}", "b {operator}= {vector}", "u = {vector}",
            "u = {vector}", "grid[{index}] = {vector}", "grid[:, {index}] += {vector}", "a[1:] += a[:-1]", "a[:i] = {part}",
            "f *= {real}", "v = {tiny}", "v += {tiny}", "x, y, z = {tiny}", "points[{index}] = {tiny}", "body.v = {tiny}",
            "bodies[{counter} % 3].v += {tiny}", "body.x {operator}= {real}", "bodies[{counter} % 3].n = {integer}",
            "items[{index}] = {real}", "items.append({real})", "history.append({tiny})", "history.append(v)", "alias = u = {vector}",
            "history.append(({integer}, {real}))", "items += [{real}, 1.0]", "items.append(1.5); z = items.pop()",
            "nested[{counter} % 2][{index}] = {real}", "row = nested[{counter} % 2]; row[0] = {real}", "table['w'] = {real}",
            "table[{counter} % 4] += 1", "fresh = [{real}] * 3; history.append(fresh); fresh[0] = 2", "whole.insert(1, {digit})",
            "a[a > {real}] = {real}", "b[order[:3]] += {tiny}", "grid[[0, {index}]] = grid[[1, 2]]", "grid[:] = {matrix}",
            "made = {matrix}", "c *= {complex}", "body = bodies[{counter} % 3]", "u.fill({real})", "view = grid[{index}, 1:]",
            "gap = {real} if {truth} else None", "assert {truth} or i < 10", "ints[:] = {vector}", "mode = 'two'",
        )  # fmt: skip

    def block(self, level, count=2):
        return textwrap.indent("\n".join(self.statement(level) for _ in range(self.random.randint(1, count))), "    ")

    def statement(self, level):
        kind = self.random.random() if level < 2 else 1
        if kind < 0.15:
            arms = f"if {self.truth()}:\n{self.block(level + 1)}"
            return arms + (f"\nelse:\n{self.block(level + 1)}" if self.rarely(0.4) else "")
        if kind < 0.19:
            return f"if {self.truth()}:\n    " + self.pick("continue", "continue", "break", "notes.append(str(i))")
        if kind < 0.3:
            name = f"j{level}"
            head = self.pick(
                "for J in range({digit}):", "for J in range({counter}, 0, -2):", "for J in reversed(range(3)):",
                "for J, z in enumerate({tiny}):", "for J, (y, z) in enumerate(zip(a, items[:2]), 1):", "for J, m in shifts:",
                "for J, body in enumerate(bodies):", "for J, m in np.ndindex(2, 3):", "for J, mode in enumerate(word):",
                "for (J,), z in np.ndenumerate(v):", "for J, n in itertools.product(range(2), (4, 5)):",
                "J = 0\nwhile (J := J + 1) < {digit}:",
            ).replace("J", name)  # fmt: skip
            self.counters.append(name)
            body = self.block(level + 1)
            self.counters.pop()
            return f"{head}\n{body}" + (f"\nelse:\n{self.block(level + 1)}" if self.rarely(0.15) else "")
        return self.simple_statement()

    def data(self):
        size = self.random.choice([6, 6, 9, 21])
        lines = [f"size = {size}", "source = numpy.random.default_rng(0)"]

        def array(name, values):
            lines.append(f"{name} = {'numpy' if self.rarely(0.15) else 'np'}.array({values})")

        for name, dtype in VECTORS.items():
            dtype = self.random.choice(["?", *INTEGER_TYPES]) if dtype == "?" else dtype
            spread = "source.normal(size=size) * 2" if dtype[0] in "fc" else "source.integers(0, 100, size)"
            array(name, f"({spread}{' + 1j' * (name == 'c')}).astype('{dtype}')")
        for name, shape in {"grid": "(size, size)", "long": "3 * size", "points": "(6, 3)", "rotation": "(3, 3)", "v": "3"}.items():
            array(name, f"source.normal(size={shape})")
        array("order", "source.permutation(size)")
        first = self.pick("0", "0.0", "1.5", "np.float64(0.25)", "np.float32(2)")
        return [
            *lines,
            f"u, steps = {self.pick('a', 'b.copy()', 'grid[1]', 'long[:size]')}, np.linspace(-2, 2, 9)",
            f"x, y, z, w, m, n, flag, mode, gap = {first}, 0.75, a[0], 0.5j, 3, {self.pick('0', 'ints[1]')}, False, 'one', None",
            "items, whole, history, notes = [0.5, 1, -2.0, 3.5, a[1], 0.125], [3, 1, 4, 1, 5, 9], [], []",
            "nested, shifts = [[0.5] * 6, [1.5] * 6], ((0, 1), (1, -1), (2, 0))",
            "bodies, table = [Body(1), Body(2), Body(3)], {'k': 4, 'w': 0.5, 0: 1, 1: 0, 2: 5, 3: 2}",
            "word, codes = 'abéλab', {'a': 1, 'b': 2, 'é': 3, 'λ': 4}",
            f"body = {self.pick('bodies[0]', 'Body(4)')}",
        ]

    def program(self):
        head = self.pick(
            *["for i in range(12):"] * 4, "for i in range(11, -1, -1):", "for i, y in enumerate(long[:12]):",
            "for i, z in zip(list(range(12)), reversed(long)):", "i = -1\nwhile (i := i + 1) < 12:", "for i in np.arange(12):",
            "for m, i in np.ndindex(2, 6):", "for (i, m), z in np.ndenumerate(points):", "for i, n in itertools.product(range(4), whole[:3]):",
            "for i, mode in enumerate(word * 2):",
        )  # fmt: skip
        loop = f"{head}\n{self.block(0, 4)}" + ("\nelse:\n    notes.append('else')" if self.rarely(0.1) else "")
        if self.rarely(0.4):
            loop = f"with np.errstate(all='{self.pick('ignore', 'ignore', 'raise')}'):\n" + textwrap.indent(loop, "    ")
        data = "\n".join(self.data())
        if self.rarely(0.5):
            return f"{PRELUDE}{data}\n{loop}\n"
        body = f"{data}\ntry:\n{textwrap.indent(loop, '    ')}\nfinally:\n    kept.update(locals())"
        return f"{PRELUDE}kept = {{}}\ndef main():\n{textwrap.indent(body, '    ')}\nmain()\n"


def program(seed):
    """Its source, and the warnings filter to run it under."""
    return Writer(seed).program(), "always" if seed % 4 == 0 else "default"
