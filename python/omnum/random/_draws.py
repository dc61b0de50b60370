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
from omnum.random._splicing import Sampler, spliced
from omnum.random._states import Make, set_state, spare, state_of

# The methods that draw each element by itself, with the position of their `size`. The arguments of the others
# here are all extents.
_SIZE_POSITIONS = {
    name: position
    for position, names in enumerate((
        "random random_sample standard_cauchy standard_exponential standard_normal",
        """chisquare choice exponential geometric logseries pareto poisson power rayleigh standard_gamma
        standard_t weibull zipf""",
        """beta binomial f gamma gumbel integers laplace logistic lognormal negative_binomial
        noncentral_chisquare normal randint uniform vonmises wald""",
        "hypergeometric noncentral_f triangular",
    ))
    for name in names.split()
}  # fmt: skip

# The last draws of a batch, among which the last one that is wanted is looked for first.
_TAIL = 1 << 16
# The steps of a draw take up to 40 bytes for each number, so a large one is made a block at a time. A GPU's
# blocks are larger, since each ends in a wait.
_BLOCK, _BLOCK_ON_GPU = 1 << 19, 1 << 23
# NumPy's versions round a Bernoulli trial's threshold in different ways, which agree within this.
_THRESHOLD_DOUBT = 1e-15


class Draw(NamedTuple):
    """One method.

    `function` takes a plain generator that nobody else has, and then the method's arguments.
    """

    function: Callable[..., Any]
    sample: tuple[Any, ...]  # arguments on which it is compared with NumPy's
    pays_from: int = 4  # as for a composed function


def number(value: Any) -> float:
    require(type(value) in (int, float, numpy.float64) and math.isfinite(value))
    return float(value)


def scale(value: Any) -> float:
    require(math.copysign(1, number(value)) > 0 and value < 1e300)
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


def _sampler(name: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> Sampler:
    """NumPy's method with these arguments, but for the size."""
    given, named = _resized(name, arguments, options, None)
    # With an array for a parameter, a thread would have to know which elements it draws.
    for value in (*given, *named.values()):
        require(value is None or numpy.isscalar(value) or isinstance(value, type | numpy.dtype), value)

    def sample(plain: Any, size: Any) -> Any:
        given, named = _resized(name, arguments, options, size)
        return getattr(plain, name)(*given, **named)

    return sample


def entry(generator: Any, name: str, draw: Draw | None, make: Make) -> Composed | None:
    """What to try before the method of that name: our own `draw`, and then NumPy's sampler on threads."""
    if draw is None and name not in _SIZE_POSITIONS:
        return None

    def run(*arguments: Any, **options: Any) -> Any:
        if (size := size_of(name, arguments, options)) is None:
            raise Declined
        require((shape := checked_shape(size)) and 0 < math.prod(shape) < 2**40)
        # The global generator's bits can be replaced, and a RandomState takes any.
        require(type(generator._bit_generator) is _kind_of_bits(make))
        if draw is not None and _agrees(make, name, draw):
            with contextlib.suppress(Refused), _copy_of(generator, make) as plain:
                return _in_blocks(name, draw, plain, shape, arguments, options)
        require(name in _SIZE_POSITIONS and name != "choice")
        sampler = _sampler(name, arguments, options)
        with _copy_of(generator, make) as plain:
            # Narrower integers share a word within one call, so its draws can't be cut.
            require(sampler(plain, 0).itemsize >= 4)
            return spliced(sampler, plain, make, shape)

    return composed(name, run, draw.pays_from if draw else 4)


def size_of(name: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    if (position := _SIZE_POSITIONS.get(name)) is None:
        return arguments
    return arguments[position] if len(arguments) > position else options.get("size")


def composed(name: str, run: Callable[..., Any], pays_from: float, force_deferred: bool = False) -> Composed:
    def count(*arguments: Any, **options: Any) -> int:
        size = size_of(name, arguments, options)
        return -1 if size is None else size if type(size) is int else math.prod(checked_shape(size))

    return Composed(judged(run), Growth.DRAW, estimating(count), pays_from, force_deferred=force_deferred)


def _in_blocks(
    name: str, draw: Draw, plain: Any, shape: tuple[int, ...], arguments: tuple[Any, ...], options: Any
) -> Any:
    count, most = math.prod(shape), _BLOCK_ON_GPU if _native.is_bound_for_gpu() else _BLOCK
    if count <= most:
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
