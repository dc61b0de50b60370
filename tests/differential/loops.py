"""Writes random loops. Their bodies stay the same, so that later rounds meet cached plans; between the rounds
an offset, a constant, a shape, an alias, a held name or an export changes."""

ARRAYS = "pqr"
ROWS, COLUMNS, CONSTANTS = ("i0", "i1", "i2"), ("j0", "j1", "j2"), ("c0", "c1")


class Loop:
    def __init__(self, random, extents):
        self.random = random
        self.rows, self.columns = (max(random.choice(extents), 2) for _ in range(2))
        self.dtype = random.choice(["float64", "float64", "float32", "int64", "uint8"])
        self.h, self.w = self._extent(self.rows), self._extent(self.columns)

    def _extent(self, whole):
        return self.random.choice([whole, max(whole - 2, 1), whole - 1, whole // 2, 1])

    def _array(self):
        return self.random.choice(ARRAYS)

    def _window(self, name=None):
        i, j = self.random.choice(ROWS), self.random.choice(COLUMNS)
        return f"{name or self._array()}[{i}:{i} + h, {j}:{j} + w]"

    def _whole(self):
        shift = self.random.choice([-2, -1, 1, 1, 3])
        name = self._array() if self.random.random() < 0.8 else self._formula(self._array, 1)
        return self.random.choice(
            [name] * 4
            + [f"np.roll({name}, {shift}, {axis})" for axis in (0, 1, (0, 1))]
            + [f"np.roll(np.roll({name}, {shift}, 1), 1, {self.random.randrange(2)})", f"{name}[::-1]"]
        )

    def _column(self):
        column = f"{self._array()}[:, {self.random.choice(COLUMNS)}]"
        return column if self.random.random() < 0.7 else f"np.roll({column}, 1)"

    def _formula(self, operand, depth=None):
        depth = self.random.randint(0, 2) if depth is None else depth
        if depth == 0:
            return operand()
        first, roll = self._formula(operand, depth - 1), self.random.random()
        if roll < 0.15:
            return f"({first} * c0 - {first} * c1 + {first})"
        second = self.random.choice(CONSTANTS) if roll < 0.4 else self._formula(operand, depth - 1)
        return f"({first} {self.random.choice('++--*')} {second})"

    def _plane_writes(self):
        name = self._array()
        count = self.columns if self.columns < 10 and self.random.random() < 0.6 else min(self.columns, 3)
        source = self._formula(lambda: self.random.choice([self._column(), f"{self._array()}[:, z]"]))
        return f"for z in range({count}): {name}[:, z] = first({name}, {source})"

    def statement(self):
        a, b = self.random.sample(ARRAYS, 2)
        (i, k), (j, n) = self.random.sample(ROWS, 2), self.random.sample(COLUMNS, 2)
        windows, wholes = (lambda: self._formula(self._window)), (lambda: self._formula(self._whole))
        makers = [
            lambda: f"{self._window(a)} = first({a}, {windows()})",
            lambda: f"{self._window(a)} = first({a}, {windows()})",
            lambda: f"{self._window(a)} {self.random.choice('+-')}= {windows()}",
            lambda: f"{a} = {wholes()} + 0",
            lambda: f"{a}, {b} = {wholes()} + 0, {wholes()} + 0",
            lambda: f"{a}, {b} = {b}.copy(), {a}.copy()",
            lambda: f"t = {a}.copy(); {a}[...] = {b}; {b}[...] = t",
            lambda: f"{a} {self.random.choice('+-*')}= {wholes()}",
            lambda: f"t = {windows()} + 0",
            lambda: f"t = {wholes()} + 0; {self._window(a)} = {self._window('t')}",
            lambda: f"{a}[{i}] = {a}[{k}]; {a}[:, {j}] = {self._array()}[:, {n}]",
            lambda: f"{a}[0] = c0; {a}[:, -1] = {a}[:, -2]; {a}[{i}, {j}] = c1",
            lambda: f"{a}[:, {j}] = first({a}, {self._formula(self._column)})",
            self._plane_writes,
            lambda: f"m = {b} > c0; {a}[m] = {self._formula(lambda: self._array() + '[m]')}",
            lambda: f"m = {a} != c1; {a}[m] += c0",
            lambda: f"t, u = {a}.min({j} % 2) + 0, {wholes()}.max({j} % 2) + 0",
            lambda: f"see({wholes()}.max() + 0)",
            lambda: (
                f"{a} = np.concatenate([{b}[z:z + 1] * c0 for z in range({min(self.rows, 20)})] + [{a}[20:]])"
            ),
            lambda: f"kept.append({a}[{i}, :2] * 2)",
        ]
        return self.random.choice(makers)()

    def _offsets(self):
        rows = [self.random.randint(0, self.rows - self.h) for _ in ROWS]
        columns = [self.random.randint(0, self.columns - self.w) for _ in COLUMNS]
        return [f"{name} = {at}" for name, at in zip(ROWS + COLUMNS, rows + columns, strict=True)]

    def _constant(self, name):
        return f"{name} = {self.random.choice([1, 2, 2, 3])}"

    def change(self):
        a, b = self.random.sample(ARRAYS, 2)
        roll = self.random.random()
        if roll < 0.1:
            self.h, self.w = self._extent(self.rows), self._extent(self.columns)
            return "; ".join([f"h, w = {self.h}, {self.w}", *self._offsets()])
        if roll < 0.55:
            return "; ".join(self.random.sample(self._offsets(), self.random.randint(1, 3)))
        return self.random.choice(
            [
                self._constant(self.random.choice(CONSTANTS)),
                self._constant(self.random.choice(CONSTANTS)),
                f"{a} = {b}",
                f"{a} = {a} + 0",
                "kept.append(t)",
                f"kept.append({a} * 1)",
                f"view = numpy.asarray({a})",
                f"exported.append(({a}, unseen_address(numpy.asarray({a}))))",
                "see(view); view = None",
            ]
        )

    def lines(self):
        shape = (self.rows, self.columns)
        for name in ARRAYS:
            yield f"{name} = np.array(data({self.random.randrange(1000)}, {shape}, '{self.dtype}'))"
        yield f"h, w = {self.h}, {self.w}; t = u = view = None"
        yield "; ".join([*self._offsets(), *map(self._constant, CONSTANTS)])
        body = [self.statement() for _ in range(self.random.randint(1, 4))]
        reads = [f"see({name})" for name in [*ARRAYS, "t", "u"]]
        ending = self.random.choice(
            [["np.synchronize() if np is not numpy else 0"], reads, self.random.sample(reads, 1), []]
        )
        for _ in range(self.random.randint(3, 8)):
            yield from [*body, *ending]
            if self.random.random() < 0.8:
                yield self.change()
        yield from [*reads, "see(view)", "for each in kept: see(each)"]
        yield "see([unseen_address(numpy.asarray(each)) == address for each, address in exported])"
