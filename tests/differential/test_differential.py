import pytest

import omnum
from differential import modes


@pytest.mark.parametrize("mode", modes.MODES)
def test_random_programs_agree_with_numpy(mode):
    before, failed = omnum.stats()["kernels"], omnum.stats()["jit"]["failed"]
    first = 1000 * list(modes.MODES).index(mode)
    modes.run(
        mode, range(first, first + (60 if mode.endswith("large") else 200 if "compiled" in mode else 450))
    )
    assert omnum.stats()["jit"]["failed"] == failed
    for device in modes.MODES[mode][1]:
        assert omnum.stats()["kernels"][device] > before.get(device, 0)
