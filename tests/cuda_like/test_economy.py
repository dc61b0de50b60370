"""How sparing the back ends are with a driver's calls and a card's memory, and with what others share."""

import pytest

from cuda_like.fake_drivers import LIBRARIES, link, run_on
from support.engine import ROOT

BOTH = pytest.mark.parametrize("stack", ["cuda", "hip"])


@BOTH
def test_a_steady_launch_is_few_calls_and_a_laplacian_one_launch(stack, tmp_path):
    program = """
        from cuda_like.fake_drivers import calls
        launch = "cuLaunchKernel" if DEVICE == "cuda:0" else "hipModuleLaunchKernel"
        with np.use(DEVICE):
            c = np.array(numpy.ones((6, 7, 8), "float32"))
            for step in range(330):
                if step == 130:
                    before = calls(), calls(launch), calls("fences")
                c = sum(np.roll(c, s, axis) for axis in range(3) for s in (1, -1)) - 5 * c
                np._native.submit()
        assert calls(launch) - before[1] == 200 and calls() - before[0] < 3 * 200
        assert DEVICE == "cuda:0" or calls("fences") == before[2]
        assert c.min() == c.max() == 1
    """
    run_on(stack, tmp_path, program)


def test_a_long_loop_over_rows_leaves_the_default_device_but_not_a_chosen_one(tmp_path):
    program = """
        from cuda_like.fake_drivers import calls
        def launches():
            a, b, before = np.ones((1200, 30)) + 1, np.zeros((1200, 30)), calls("cuLaunchKernel")
            for i in range(1200):
                b[i] = np.cumsum(a[i])
            assert (b[:, -1] == 60).all()
            return calls("cuLaunchKernel") - before
        assert 0 < launches() < 900
        with np.use(DEVICE):
            assert launches() >= 1200
    """
    run_on("cuda", tmp_path, program, {"OMNUM_DEVICE": "cuda:0"})


POOL = """
    def cached():
        np.synchronize()
        return np._native.devices(False)[DEVICE]["bytes_cached"]
    from cuda_like.fake_drivers import calls
    np.use(DEVICE)
    os.environ["STAND_IN_IDLE"] = "1"
"""


def test_the_pool_keeps_only_what_is_asked_for_again(tmp_path):
    program = """
    with np.use(DEVICE):
        for step in range(12):
            x = np.ones(int(2**20 * 1.2**step), "float32")
            assert cached() <= 2**28 // 32
        for step in range(12):
            if step == 4:
                before = calls("cuMemAlloc_v2")
            x, y = x[::-1] + 1, x
            cached()
        assert calls("cuMemAlloc_v2") == before
    """
    run_on("cuda", tmp_path, POOL + program, {"OMNUM_MEMORY_LIMIT": str(2**28)})


def test_the_pool_leaves_room_on_a_card_that_others_have_filled(tmp_path):
    program = """
    with np.use(DEVICE):
        for step in range(40):
            x = np.ones(2**18 + step * 2**15, "float32")
            assert cached() <= 32 << 20
    """
    run_on("cuda", tmp_path, POOL + program, free_mib=64)


def test_asking_for_the_cuda_interface_lends_nothing(tmp_path):
    program = """
        x = np.ones(9, device=DEVICE) + 1
        def asks(things):
            return hasattr(things[len(things) - 1], "__cuda_array_interface__")
        assert hasattr(x, "__cuda_array_interface__") and asks([x])
        assert numpy.asarray(x).flags.writeable
        for _ in range(300):  # The interpreter specialises the calls meanwhile.
            assert asks([x]) and getattr(x + 1, "__cuda_array_interface__")["data"][0]
        assert numpy.asarray(x).flags.writeable
    """
    run_on("cuda", tmp_path, program)


def test_an_error_that_we_recover_from_is_not_left_for_others(tmp_path):
    program = """
        import ctypes
        x = np.arange(50_000).to_device(DEVICE)
        np.synchronize(), np.release_memory()
        os.environ["STAND_IN_FAIL"] = "hipMalloc 0 1 2"
        assert (x * x)[3] == 9 and ctypes.CDLL("libamdhip64.so.7").hipGetLastError() == 0
    """
    assert "made to fail" in run_on("hip-wave64", tmp_path, program).stderr


def test_a_write_to_a_memory_map_is_not_lost_by_a_driver_that_copies_it(tmp_path):
    program = f"""
        file = numpy.memmap("{tmp_path}/map", "float32", "w+", shape=2**17)
        x = np.asarray(numpy.asarray(file))
        with np.use("opencl:0"):
            x[3::2] += 1
            x *= 5
        assert np.stats()["kernels"]["opencl:0"] == 2
        assert np._native.devices(False)["opencl:0"]["uses_host_memory"]
        assert file[:6].tolist() == [0, 0, 0, 5, 0, 5] and file.sum() == 5 * (2**16 - 1)
    """
    layer = {"OPENCL_LAYERS": str(LIBRARIES / "libstand_in_opencl_layer.so")}
    run_on("cuda", tmp_path, program, layer, opencl="pocl", opencl_copies=1)


def test_the_profile_says_what_to_do_about_a_plain_ndarray(tmp_path):
    program = """
        weights, table = numpy.ones(2**16, "float32"), numpy.arange(9.0)
        with np.use(DEVICE), np.profile() as profile:
            x = np.ones(2**16, "float32")
            for _ in range(4):
                x = x * weights
                table[x.astype(int)]
        assert "4 x uploaded a plain ndarray" in profile.report(), profile
        assert "4 x fetched an array" in profile.report(), profile
    """
    run_on("cuda", tmp_path, program)


def test_a_small_table_goes_to_its_large_index(tmp_path):
    program = """
        table = numpy.arange(768, dtype="uint8").reshape(256, 3)
        with np.use(DEVICE):
            colours = table[np.arange(200_000) % 256]
            table[:] = 0
            assert colours[-1, 2] == 191 and colours.shape == (200_000, 3)
            assert np.stats()["bytes_to_device"] + np.stats()["bytes_to_host"] < 2000
            with pytest.raises(IndexError, match="out of bounds"):
                table[np.arange(200_000)]
    """
    run_on("cuda", tmp_path, program)


def test_rocblas_is_found_in_amds_wheels(tmp_path):
    link(tmp_path / "site/_rocm_sdk_libraries_gfx101X/lib", "librocblas.so.5", "rocblas")
    program = (
        "assert '_rocm_sdk_libraries_gfx101X/lib/' in np._native.product_library(DEVICE).split(' as ')[0]"
    )
    run_on(
        "hip-wave64", tmp_path, program, {"PYTHONPATH": f"{ROOT}/tests:{tmp_path}/site"}, without=["rocblas"]
    )


def test_the_builtins_are_loaded_beside_an_nvrtc_that_another_library_loaded(tmp_path):
    link(tmp_path / "theirs", "libnvrtc.so.13", "nvrtc")
    link(tmp_path / "theirs", "libnvrtc-builtins.so.13.0", "hiprtc")
    program = """
        import ctypes
        ctypes.CDLL("libnvrtc.so.13")
        np.use(DEVICE)
        assert "stand_in_hiprtc" in open("/proc/self/maps").read()
    """
    run_on(
        "cuda", tmp_path, program, {"LD_LIBRARY_PATH": f"{tmp_path}/lib:{tmp_path}/theirs"}, without=["nvrtc"]
    )
