import pytest

import omnum
from differential import modes


@pytest.mark.parametrize("mode", modes.MODES)
def test_random_programs_agree_with_numpy(mode):
    before = omnum.stats()["kernels"]
    first = 1000 * list(modes.MODES).index(mode)
    modes.run(mode, range(first, first + (60 if mode.endswith("large") else 450)))
    for device in modes.MODES[mode][1]:
        assert omnum.stats()["kernels"][device] > before.get(device, 0)
