"""Random expressions with indices, scans, sorts and generators, which must also match bit for bit."""

from differential.expressions import Expressions, kind_of


class IrregularExpressions(Expressions):
    has_numpys_ties = False  # A GPU's sorts are stable.

    def positions(self, shape, extent):
        """Their range is known, or must be measured, or is wrong."""
        source = f"np.broadcast_to({self.cast(self.fitted(shape), 'int64')}, {shape}).astype('int64')"
        extent = max(extent, 1) + self.chance(0.03)
        known = f"({source} % {extent})"
        choices = [known, known, f"({known} - {extent})", f"({known} * 1.0).astype('int32')"]
        choices += [f"(data({extent}, {shape}, 'int64') % {extent})", f"np.clip({source}, 0, {extent - 1})"]
        return f"np.ascontiguousarray({self.random.choice(choices)})"

    def mask(self, shape, prefer):
        source = self.elementwise(shape, self.random.randrange(2), prefer)
        return f"np.broadcast_to(np.real({source}) > 1, {shape})"

    def index(self, name):
        shape = self.variables[name].shape
        if self.chance(0.4):
            first = self.random.randrange(len(shape)) if self.chance(0.3) else 0
            mask = self.mask(shape[first : self.random.randint(first + 1, len(shape))], name)
            return f"({'slice(None), ' * first}{mask},)"
        picks = (self.random.choice(self.extents), *[2] * self.chance(0.2))
        sure = self.random.randrange(len(shape))
        entries = [
            self.positions(picks, extent)
            if axis == sure or self.chance(0.3)
            else self.random.choice([":", ":", "0", self.window(extent, extent // 2)])
            for axis, extent in enumerate(shape)
        ]
        return f"numpy.s_[{', '.join(entries)}]"

    def indexed(self, name):
        """A real ndarray takes an empty mask of ours for integers: see docs/differences.md."""
        return name if self.variables[name].size else f"np.asarray({name})"

    def selection(self):
        name = self.name()
        return f"{self.indexed(name)}[{self.index(name)}]"

    def scatter(self):
        name = self.name()
        target, index = self.variables[name], self.index(name)
        values = self.scalar()
        if self.chance(0.7):
            values = self.elementwise(self.evaluate(f"{name}[{index}]").shape, self.random.randrange(2), name)
            values = f"np.array({self.cast(values, target.dtype)}, order='C')"
        # NumPy's `at` does not heed the read-only flag, and which zero is the greater is unspecified.
        if self.chance(0.5) or not target.flags.writeable or self.tame(name) != name:
            return f"{self.indexed(name)}[{index}] = {values}"
        how = self.random.choice(
            ["add", "subtract", "maximum", "minimum"] if kind_of(target) == "i" else ["add"]
        )
        values = self.cast(self.tame(f"np.asarray({values})"), target.dtype)
        values = f"np.ascontiguousarray({values}).astype('{target.dtype}')"
        return f"np.{how}.at({self.indexed(name)}, {index}, {values})"

    def function(self):
        name = self.name()
        shape = self.variables[name].shape or (3,)
        x = f"np.broadcast_to({self.elementwise(shape, self.random.randrange(2), name)}, {shape})"
        # A zero's sign would show which of two equal elements was taken.
        plain = f"(np.real({x}) + 0)"
        axis, count = self.random.randrange(len(shape)), self.random.choice(self.extents)
        labels = "ijkl"[: len(shape)]
        small = f"(np.nan_to_num({self.tame(plain)}) % 4)"
        mode = self.random.choice(["constant", "edge", "wrap", "reflect"])
        dtype, mask = self.random.choice("fd"), self.mask(shape, name)
        return self.random.choice(
            [
                f"(np.cumsum({self.tame(x)}, {self.random.choice([axis, None])}) + 0)",
                f"np.maximum.accumulate({plain}, {axis})",
                f"np.sort({plain}, {axis})",
                f"np.argsort({x}, {axis}, stable=True)",
                f"np.argsort({plain}, {axis}, stable={not self.has_numpys_ties})",
                f"np.unique({plain}, True, True, True)[{self.random.randrange(4)}]",
                f"np.searchsorted(np.sort({plain}, None), np.real({self.name()}), 'right')",
                f"np.nonzero({x})[{axis}]",
                f"np.take({x}, {self.positions((count,), shape[axis])}, {axis})",
                f"np.take_along_axis({x}, {self.positions(shape, shape[axis])}, {axis})",
                f"np.bincount({self.positions((count,), 9)}, minlength={axis})",
                f"np.histogram({small}, {count + 1}, (0, 3))[0]",
                f"np.diff({x}, axis={axis})",
                f"np.pad({x}, ({axis}, 1), '{mode}')",
                f"np.tile({x}, (2, 1))",
                f"np.repeat({x}, 2, {axis})",
                f"np.triu({x}[:600], {axis - 1})",
                f"np.nansum({self.tame(x)}, {axis})",
                f"np.isclose({plain}, 1, atol=0.5)",
                f"(np.einsum('{labels},{labels}->{labels[:axis]}', {small}, {small}) + 0)",
                f"np.random.default_rng({count}).random({shape}, '{dtype}')",
                f"np.random.default_rng({count}).uniform(-1, 2, {shape})",
                f"np.random.RandomState({count}).randint(-3, 99, {shape})",
                f"np.multiply({small}, 3, out=np.ones({shape}), where={mask})",
                f"np.sum({small}, {axis}, where={mask}, initial=2)",
                f"np.gradient({small}.astype('d'), 2, axis={axis})",
                f"np.interp({small}, [0.5, 1, 3], [4, 2, 3])",
                f"(np.convolve({small}.astype('d').ravel(), [1, 2, 1], 'same') + 0)",
                f"np.median({small}, {axis})",
                f"np.select([{mask}], [{x}], 1)",
                f"np.extract({mask}, {x})",
                f"np.isin({plain}, np.arange({count}) * 2)",
                f"np.append({x}, {x}, {axis})",
            ]
        )
