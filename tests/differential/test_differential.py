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


def test_they_have_the_same_bits_on_any_number_of_threads():
    one, three, many = (
        modes.run("cpu-sized-large", range(50_000, 50_060), threads) for threads in (1, 3, 64)
    )
    assert sum(map(len, one)) > 20
    assert [seed for seed, bits in enumerate(one) if not bits == three[seed] == many[seed]] == []
