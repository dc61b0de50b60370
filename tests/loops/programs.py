"""Random programs with one loop nest. Most iterations are harmless, and a few spring a trap."""

import random
import re
import textwrap
from pathlib import Path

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
source = numpy.random.default_rng(0)
"""
VECTORS = {"a": "f8", "b": "f8", "f": "f4", "c": "c16", "ints": "i8", "small": "?"}
INTEGER_TYPES = ("i1", "u1", "i2", "u2", "i4", "u4", "u8")
SHAPES = {"grid": "(size, size)", "long": "3 * size", "points": "(6, 3)", "rotation": "(3, 3)", "v": "3"}
OTHER_DATA = """\
steps, y, z, w, m, flag, mode, gap = np.linspace(-2, 2, 9), 0.75, a[0], 0.5j, 3, False, 'one', None
items, whole, history, notes = [0.5, 1, -2.0, 3.5, a[1], 0.125], [3, 1, 4, 1, 5, 9], [], []
nested, shifts = [[0.5] * 6, [1.5] * 6], ((0, 1), (1, -1), (2, 0))
bodies, table = [Body(1), Body(2), Body(3)], {'k': 4, 'w': 0.5, 0: 1, 1: 0, 2: 5, 3: 2}
word, codes = 'abéλab', {'a': 1, 'b': 2, 'é': 3, 'λ': 4}"""
STARTS = {
    "u": ("a", "b.copy()", "grid[1]", "long[:size]"),
    "x": ("0", "0.0", "1.5", "np.float64(0.25)", "np.float32(2)"),
    "n": ("0", "ints[1]"),
    "body": ("bodies[0]", "Body(4)"),
}
RULES = {
    name: options.replace("\\n", "\0").splitlines()
    for name, options in re.findall(
        r"(?ms)^\[([\w ]+)\]\n(.*?)(?:\n\n|\Z)", Path(__file__).with_name("grammar.txt").read_text("utf-8")
    )
}


def indented(text):
    return textwrap.indent(text, "    ")


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.depth = 0
        self.counters = ["i"]

    def sometimes(self, chance):
        return self.random.random() < chance

    def __getitem__(self, rule):
        if rule == "counter":
            return self.random.choice(self.counters)
        if f"{rule} rarely" in RULES and self.sometimes(0.025):
            rule += " rarely"
        elif f"{rule} at a leaf" in RULES and self.sometimes(0.22 * (self.depth - 1)):
            rule += " at a leaf"
        self.depth += 1
        text = self.random.choice(RULES[rule]).format_map(self)
        self.depth -= 1
        return text.replace("\0", "\n")

    def block(self, level, most=2):
        return indented("\n".join(self.statement(level) for _ in range(self.random.randint(1, most))))

    def otherwise(self, level, chance):
        return f"\nelse:\n{self.block(level)}" if self.sometimes(chance) else ""

    def statement(self, level):
        kind = self.random.random() if level < 2 else 1
        if kind < 0.15:
            return f"if {self['truth']}:\n{self.block(level + 1)}{self.otherwise(level + 1, 0.4)}"
        if kind < 0.19:
            return f"if {self['truth']}:\n    {self['jump']}"
        if kind > 0.3:
            return self["statement"]
        head = self["inner_head"].replace("J", f"j{level}")
        self.counters.append(f"j{level}")
        body = self.block(level + 1)
        self.counters.pop()
        return f"{head}\n{body}{self.otherwise(level + 1, 0.15)}"

    def data(self):
        values = {name: f"source.normal(size={shape})" for name, shape in SHAPES.items()}
        values["order"] = "source.permutation(size)"
        for name, given in VECTORS.items():
            dtype = self.random.choice(["?", *INTEGER_TYPES]) if given == "?" else given
            spread = "source.normal(size=size) * 2" if dtype[0] in "fc" else "source.integers(0, 100, size)"
            values[name] = f"({spread}{' + 1j' * (name == 'c')}).astype('{dtype}')"
        lines = [f"size = {self.random.choice([6, 6, 9, 21])}"]
        for name, value in values.items():
            lines.append(f"{name} = {'numpy' if self.sometimes(0.15) else 'np'}.array({value})")
        starts = [f"{name} = {self.random.choice(options)}" for name, options in STARTS.items()]
        return "\n".join([*lines, OTHER_DATA, *starts])

    def program(self):
        loop = f"{self['head']}\n{self.block(0, 4)}" + "\nelse:\n    notes.append(0)" * self.sometimes(0.1)
        if self.sometimes(0.4):
            state = self.random.choice(["ignore", "ignore", "raise"])
            loop = f"with np.errstate(all='{state}'):\n{indented(loop)}"
        if self.sometimes(0.5):
            return f"{PRELUDE}{self.data()}\n{loop}\n"
        body = f"{self.data()}\ntry:\n{indented(loop)}\nfinally:\n    kept.update(locals())"
        return f"{PRELUDE}kept = {{}}\ndef main():\n{indented(body)}\nmain()\n"


def program(seed):
    """Its source, and the warnings filter to run it under."""
    return Writer(seed).program(), "always" if seed % 4 == 0 else "default"
