"""A sample of what `python -m loops` runs by the thousand."""

import pytest

from loops.harness import differences
from loops.programs import program


@pytest.mark.parametrize("first", range(0, 200, 50))
def test_random_loops_cannot_tell_that_they_are_compiled(first):
    compiled = 0
    for seed in range(first, first + 50):
        found, iterations = differences(*program(seed))
        assert not found, f"seed {seed}"
        compiled += iterations > 0
    assert compiled >= 25
