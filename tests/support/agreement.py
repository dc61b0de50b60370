"""Running one line of source on NumPy and on omnum."""

import numpy

import omnum
from support.compare import assert_same, outcome


def agree(program, *hosts, zero_signs=True, **helpers):
    """`program` is source text in `np` and the arrays `a`, `b` and `c`."""
    results = []
    for np in (numpy, omnum):
        names = {name: np.array(host) for name, host in zip("abc", hosts, strict=False)}
        results.append(outcome(eval, program, {"np": np, "numpy": numpy, **helpers, **names}))
    try:
        assert_same(results[1], results[0], zero_signs)
    except AssertionError as error:
        raise AssertionError(
            f"{program} on {[(x.dtype.name, x.shape) for x in hosts]}: {error} {results[1]!r:.200}"
        ) from error


def whole_numbers(shape, dtype):
    return (numpy.arange(numpy.prod(shape, dtype=int)) * 7 % 5).reshape(shape).astype(dtype)


def listed(text):
    """The items between semicolons and line ends."""
    return [item.strip() for line in text.strip().splitlines() for item in line.split(";")]
