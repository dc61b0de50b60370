"""What the quicker forms of NumPy's draws share. Each gives NumPy's numbers, and leaves NumPy's state."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy

from omnum import _native
from omnum._composed.registry import (
    Composed,
    Declined,
    Refused,
    estimating,
    forward,
    judged,
    np,
    require,
)
from omnum._control import use
from omnum._native import Growth
from omnum.random._arguments import checked_shape
from omnum.random._families import FAMILIES, Family
from omnum.random._splicing import spliced, spliced_by_element
from omnum.random._states import Make, set_state, spare, state_of

# The methods that draw each element or row by itself, with the position of their `size`. The arguments of the
# others here are all extents.
_SIZE_POSITIONS = {
    name: position
    for position, names in enumerate((
        "random random_sample standard_cauchy standard_exponential standard_normal",
        """chisquare choice dirichlet exponential geometric logseries pareto poisson power rayleigh
        standard_gamma standard_t weibull zipf""",
        """beta binomial f gamma gumbel integers laplace logistic lognormal multinomial
        negative_binomial noncentral_chisquare normal randint uniform vonmises wald""",
        "hypergeometric noncentral_f triangular",
    ))
    for name in names.split()
}  # fmt: skip
# Each of their draws is a row, and a vector is one parameter. Longer rows would seldom fall in step.
_DRAW_ROWS, _LONGEST_ROW = ("dirichlet", "multinomial"), 10

# The last draws of a batch, among which the last one that is wanted is looked for first.
_TAIL = 1 << 16
# The steps of a draw take up to 40 bytes for each number, so a large one is made a block at a time. A GPU's
# blocks are larger, since each ends in a wait.
_BLOCK, _BLOCK_ON_GPU = 1 << 19, 1 << 23
# A choice by weights takes NumPy so many times as long as one without, so it is ours from a smaller size.
_COST_OF_WEIGHTS = 4
# NumPy's versions round a Bernoulli trial's threshold in different ways, which agree within this.
_THRESHOLD_DOUBT = 1e-15


class Draw(NamedTuple):
    """One method.

    `function` takes a plain generator that nobody else has, and then the method's arguments.
    """

    function: Callable[..., Any]
    sample: tuple[Any, ...]  # arguments on which it is compared with NumPy's
    pays_from: float = 4  # as for a composed function
    # Whether its steps take much memory, so that a large draw is made a block at a time.
    has_large_steps: Callable[[], bool] = lambda: True


def number(value: Any) -> float:
    require(type(value) in (int, float, numpy.float64) and math.isfinite(value))
    return float(value)


def enough_for(count: int, share: float) -> int:
    """So many tries give `count` successes, but for once in a billion times."""
    return math.ceil((count + 7 * math.sqrt(count * (1 - share)) + 20 * (share < 1)) / share)


def tries_until(is_accepted: Any, count: int, accepted: int) -> int:
    """Up to and including success number `count`, of `accepted` in all."""
    require(accepted >= count)
    for start in max(len(is_accepted) - max(_TAIL, 4 * (accepted - count)), 0), 0:
        places = numpy.flatnonzero(numpy.array(is_accepted[start:]))
        if len(places) > accepted - count:
            break
    return start + int(places[count - accepted - 1]) + 1


def integer_range(low: Any, high: Any, dtype: Any) -> tuple[int, int, numpy.dtype[Any]]:
    """The least value, and how many there are. Only those that take one word of 32 bits for each try."""
    low, high = (0, low) if high is None else (low, high)
    require(all(type(n) is int or isinstance(n, numpy.integer) for n in (low, high)))
    low, high, found = int(low), int(high), numpy.dtype(dtype)
    require(found.type in (numpy.int32, numpy.uint32, numpy.int64) and 1 < high - low < 2**32)
    require(numpy.iinfo(found).min <= low and high - 1 <= numpy.iinfo(found).max)
    return low, high - low, found


def chosen(
    plain: Any,
    population: Any,
    size: Any,
    replace: Any,
    weights: Any,
    integers: Callable[..., Any],
    units: Callable[..., Any],
    dtype: Any = int,
) -> Any:
    """`integers` and `units` are the generator's own draws."""
    require(replace is True)
    items = None
    if type(population) is not int:
        require(type(population) in (_native.Array, numpy.ndarray, list, tuple))
        items = np.asarray(population)
        require(type(items) is _native.Array and items.ndim == 1)
    length = population if items is None else len(items)
    if weights is None:
        places = integers(plain, length, None, size)
    else:
        weights = numpy.asarray(weights) if type(weights) is _native.Array else weights
        plain.choice(length, 0, p=weights)  # It checks them, and draws nothing.
        bounds = numpy.asarray(weights, float).cumsum()
        places = np.searchsorted(np.array(bounds / bounds[-1]), units(plain, size), "right")
    return places.astype(dtype, copy=False) if items is None else np.take(items, places, mode="clip")


def bernoulli(
    plain: Any, trials: Any, share: Any, size: Any, units: Callable[..., Any], dtype: Any = int
) -> Any:
    """A binomial of one trial, which takes one uniform number and tests it for the rarer outcome."""
    require(type(trials) is int and trials == 1 and 0 < number(share) < 1)
    threshold = 1 - min(share, 1 - share)
    drawn = units(plain, size)
    # Within a rounding of 1, NumPy would draw again.
    require(np.minimum(abs(drawn - threshold), 1 - drawn).min() >= _THRESHOLD_DOUBT)
    return (drawn > threshold if share <= 0.5 else drawn <= threshold).astype(dtype)


def _next_draws(generator: Any) -> list[float]:
    """They show all of its state."""
    return [generator.standard_normal(), *(byte for byte in generator.bytes(4)), generator.random()]


@functools.cache
def _agrees(make: Make, name: str, draw: Draw) -> bool:
    """False if this NumPy has changed its stream, or its compiler has contracted a product and a sum."""
    ours, numpys = make(0), make(0)
    for generator in ours, numpys:
        _next_draws(generator)
    with use("cpu"):
        got, expected = draw.function(ours, *draw.sample), getattr(numpys, name)(*draw.sample)
    return numpy.array(got).tobytes() == expected.tobytes() and _next_draws(ours) == _next_draws(numpys)


@functools.cache
def _kind_of_bits(make: Make) -> type:
    return type(make(0)._bit_generator)


@contextlib.contextmanager
def _copy_of(generator: Any, make: Make) -> Iterator[Any]:
    """The generator is locked meanwhile, and takes the copy's state unless there is an error.

    So a draw is one stretch of the stream, whatever other threads do, and NumPy can take over one that we
    refuse.
    """
    with generator._bit_generator.lock, spare(make, state_of(generator)) as copy:
        yield copy
        set_state(generator, state_of(copy))


def _on_host(value: Any) -> Any:
    if type(value) in (_native.Array, numpy.ndarray, list, tuple):
        return numpy.asarray(value)
    require(value is None or numpy.isscalar(value) or isinstance(value, type | numpy.dtype), value)
    return value


def _has_axes(value: Any) -> bool:
    return type(value) is numpy.ndarray and value.ndim > 0


def _part_of(parameter: Any, shape: tuple[int, ...], part: slice) -> Any:
    """For those elements of a draw, counted in C order."""
    if not _has_axes(parameter):
        return parameter
    spread = numpy.broadcast_to(parameter, shape)
    return spread.reshape(-1)[part] if spread.flags.c_contiguous else spread.flat[part]


def _by_numpys_sampler(
    name: str, make: Make, plain: Any, shape: tuple[int, ...], arguments: tuple[Any, ...], options: Any
) -> Any:
    arguments, options = _resized(name, arguments, options, None)
    require(name != "choice" and options.get("out") is None)
    given = [_on_host(value) for value in (*arguments, *options.values())]

    def sample(generator: Any, size: Any, values: list[Any] = given) -> Any:
        named = dict(zip(options, values[len(arguments) :], strict=True))
        positional, named = _resized(name, tuple(values[: len(arguments)]), named, size)
        return getattr(generator, name)(*positional, **named)

    if name in _DRAW_ROWS or not any(map(_has_axes, given)):
        nothing = sample(plain, 0)
        # Narrower integers share a word within one call, so its draws can't be cut.
        require(nothing.itemsize >= 4 and math.prod(nothing.shape[1:]) <= _LONGEST_ROW)
        return spliced(sample, plain, make, shape)

    def sample_part(generator: Any, part: slice) -> Any:
        numbers = sample(generator, None, [_part_of(value, shape, part) for value in given])
        require(numbers.itemsize >= 4)
        return numbers

    return spliced_by_element(sample_part, plain, make, shape)


def _drawn(
    name: str, draw: Draw | None, make: Make, generator: Any, arguments: tuple[Any, ...], options: Any
) -> Any:
    """By our own `draw` if that takes the call, and else by NumPy's sampler on threads."""
    shape = _shape_of(name, arguments, options)
    if draw is not None and _agrees(make, name, draw):
        with contextlib.suppress(Refused), _copy_of(generator, make) as plain:
            return _in_blocks(name, draw, plain, shape, arguments, options)
    require(name in _SIZE_POSITIONS)
    with _copy_of(generator, make) as plain:
        return _by_numpys_sampler(name, make, plain, shape, arguments, options)


def with_families(draws: dict[str, Draw], make: Make) -> dict[str, Draw]:
    """Adds the distributions that are a formula of one of those."""

    def made_of(name: str, family: Family) -> Draw:
        own = draws.get(family.standard)

        def function(plain: Any, *arguments: Any, **options: Any) -> Any:
            shape = _shape_of(name, arguments, options)
            require(len(arguments) <= _SIZE_POSITIONS[name] + 1)
            options.pop("size", None)

            def standard(*parameters: Any) -> Any:
                return _drawn(family.standard, own, make, plain, (*parameters, shape), {})

            with numpy.errstate(all="ignore"):
                numbers = forward(family.formula, (standard, *arguments[: _SIZE_POSITIONS[name]]), options)
            require(numbers.shape == shape)
            return np.ascontiguousarray(numbers)

        return Draw(function, (*family.sample, 998), max(own.pays_from if own else 4, 1), lambda: False)

    return draws | {name: made_of(name, family) for name, family in FAMILIES.items()}


def entry(generator: Any, name: str, draw: Draw | None, make: Make) -> Composed | None:
    """What to try before the method of that name."""
    if draw is None and name not in _SIZE_POSITIONS:
        return None

    def run(*arguments: Any, **options: Any) -> Any:
        # The global generator's bits can be replaced, and a RandomState takes any.
        require(type(generator._bit_generator) is _kind_of_bits(make))
        return _drawn(name, draw, make, generator, arguments, options)

    return composed(name, run, draw.pays_from if draw else 4)


def _shape_of(name: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> tuple[int, ...]:
    if (size := size_of(name, arguments, options)) is None:
        raise Declined
    require((shape := checked_shape(size)) and 0 < math.prod(shape) < 2**40)
    return shape


def size_of(name: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    if (position := _SIZE_POSITIONS.get(name)) is None:
        return arguments
    size = arguments[position] if len(arguments) > position else options.get("size")
    if size is not None or name in ("choice", *_DRAW_ROWS):
        return size
    shapes = [each.shape for each in (*arguments, *options.values()) if isinstance(each, numpy.ndarray)]
    return (shapes[0] if len(shapes) == 1 else shapes and numpy.broadcast_shapes(*shapes)) or None


def composed(name: str, run: Callable[..., Any], pays_from: float, force_deferred: bool = False) -> Composed:
    def count(*arguments: Any, **options: Any) -> int:
        size = size_of(name, arguments, options)
        if size is None:
            return -1
        has_weights = name == "choice" and (len(arguments) > 3 or options.get("p") is not None)
        cost = _COST_OF_WEIGHTS if has_weights else 1
        return cost * (size if type(size) is int else math.prod(checked_shape(size)))

    return Composed(judged(run), Growth.DRAW, estimating(count), pays_from, force_deferred=force_deferred)


def _in_blocks(
    name: str, draw: Draw, plain: Any, shape: tuple[int, ...], arguments: tuple[Any, ...], options: Any
) -> Any:
    count, most = math.prod(shape), _BLOCK_ON_GPU if _native.is_bound_for_gpu() else _BLOCK
    if count <= most or not draw.has_large_steps():
        drawn = forward(draw.function, (plain, *arguments), options)
        # NumPy's result is no view. The copy fuses with the work before it.
        return drawn if drawn.flags.owndata else drawn.copy()
    for start in range(0, count, most):
        given, named = _resized(name, arguments, options, min(most, count - start))
        block = forward(draw.function, (plain, *given), named)
        if start == 0:
            drawn = np.empty(shape, block.dtype)
        drawn.reshape(-1)[start : start + most] = block
        del block
        _native.store(drawn)
    return drawn


def _resized(name: str, arguments: tuple[Any, ...], options: dict[str, Any], size: Any) -> tuple[Any, Any]:
    if (position := _SIZE_POSITIONS.get(name)) is None:
        return (size,), options
    if len(arguments) > position:
        return (*arguments[:position], size, *arguments[position + 1 :]), options
    return arguments, options | {"size": size}
