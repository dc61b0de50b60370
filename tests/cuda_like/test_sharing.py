"""DLPack and `__cuda_array_interface__`, with a library whose work is still in flight."""

import textwrap

import pytest

from cuda_like import fake_drivers

START = """
from cuda_like.peer import *
peer, host = Peer(DEVICE), numpy.arange(24.0).reshape(4, 6)
same = checks.assert_same
"""
BOTH = pytest.mark.parametrize("stack", ["cuda", "hip"])


def run_on(stack, folder, program):
    fake_drivers.run_on(stack, folder, START + textwrap.dedent(program))


@BOTH
def test_an_imported_tensor_is_shared_in_program_order_and_deleted_once(stack, tmp_path):
    program = """
        for kind in (PeerArray, OldPeerArray):
            theirs = kind(peer, host, lambda a: a[1:, ::-2])
            x = np.from_dlpack(theirs)
            assert (x.device, theirs.streams) == (DEVICE, [1 if peer.is_cuda else 0])
            before = x + 1
            peer.write(theirs.start, -host)
            after = x + 1
            same((before, after), (host[1:, ::-2] + 1, 1 - host[1:, ::-2]))
            x[0] = 7
            assert peer.read(theirs.start, 24, float)[6:12].tolist() == [-6, 7, -8, 7, -10, 7]
            late, view = x * 2, x[0]
            del x
            assert (view[0], theirs.deletions) == (7, 0)
            del view
            assert late[0, 0] == 14 and theirs.deletions == 1
    """
    run_on(stack, tmp_path, program)


@BOTH
def test_an_exported_array_is_finished_and_stays_in_place(stack, tmp_path):
    program = """
        x = np.array(host).to_device(DEVICE) * 2
        earlier = x + 1
        assert x.__dlpack_device__() == (2 if peer.is_cuda else 10, 0)
        capsule = x[1:].T.__dlpack__(stream=peer.stream.value, max_version=(1, 0))
        tensor = opened(capsule).tensor
        assert (tensor.shape[:2], tensor.strides[:2], tensor.code, tensor.bits) == ([6, 3], [1, 6], 2, 64)
        pointer = tensor.data + tensor.byte_offset
        assert peer.read(pointer, 2, float).tolist() == [12, 14]
        x[...] = x[::-1] + 100
        assert peer.read(pointer, 2, float).tolist() == [124, 126]
        peer.write(pointer, numpy.zeros(18))
        assert x[1:].max() == 0 and x[3, 5] == 0
        peer.write(pointer, numpy.ones(18))
        del capsule, tensor
        assert (x[1:] + 1).min() == 2
        same(earlier, host * 2 + 1)

        capsule = (x + 5)[1].__dlpack__(stream=None)
        np.release_memory()
        assert peer.read(opened(capsule, Managed).tensor.data, 1, float) == 6
    """
    run_on(stack, tmp_path, program)


def test_the_cuda_array_interface_goes_both_ways(tmp_path):
    program = """
        import weakref
        theirs = PeerArray(peer, host.astype("int16"), lambda a: a.T[1:])
        x, alive, start = np.asarray(theirs), weakref.ref(theirs), theirs.start
        copy = np.array(theirs)
        del theirs
        x += 1
        assert peer.read(start, 3, "int16").tolist() == [0, 2, 3] and alive()
        same(copy, host.astype("int16").T[1:].copy("K"))
        del x
        np.synchronize()
        assert not alive()

        y = (np.array(host).to_device(DEVICE) + 1)[:, 1::2]
        interface = y.__cuda_array_interface__
        pointer = interface["data"][0]
        assert interface == {"version": 3, "shape": (4, 3), "typestr": "<f8", "descr": [("", "<f8")],
                             "strides": (48, 16), "data": (pointer, False), "stream": None}
        y *= 10
        assert peer.read(pointer, 3, float).tolist() == [20, 3, 40]
        assert y[:0].__cuda_array_interface__["data"][0] == 0
        with np.use("cpu"):
            assert not hasattr(np.ones(3) + 1, "__cuda_array_interface__")
    """
    run_on("cuda", tmp_path, program)


@BOTH
def test_numpy_and_fallbacks_work_on_a_shared_array(stack, tmp_path):
    program = """
        theirs = PeerArray(peer, host[::-1].copy())
        x = np.from_dlpack(theirs)
        assert (numpy.median(x), x.tolist(), repr(x)) == (11.5, host[::-1].tolist(), repr(host[::-1]))
        assert not numpy.asarray(x).flags.writeable
        x.partition([0, 1, 2], axis=0)
        np.fill_diagonal(x, -1)
        assert peer.read(theirs.start, 8, float).tolist() == [-1, 1, 2, 3, 4, 5, 6, -1]
        np.rot90(x)[0, 0] = 50
        assert peer.read(theirs.start, 6, float)[5] == 50
        assert not np.diagonal(x).flags.writeable
        assert not np.lib.stride_tricks.sliding_window_view(x[0], 2).flags.writeable
        with np.use("cpu"):
            x[0] += 1
        assert peer.read(theirs.start, 1, float) == 0
        del x

        y = np.array(host).to_device(DEVICE)
        if numpy.__version__.startswith("2.0."):
            pytest.raises(RuntimeError, numpy.from_dlpack, y)
        else:
            assert (numpy.from_dlpack(y) == host).all() and (numpy.from_dlpack(y, device="cpu") == host).all()
        z = np.from_dlpack(y)
        z += 1
        same(y, host + 1)
        y += z[::-1]
        same(z, host + host[::-1] + 2)
    """
    run_on(stack, tmp_path, program)


def test_what_cannot_be_shared_is_refused(tmp_path):
    program = """
        frozen = host.copy()
        frozen.flags.writeable = False
        theirs = PeerArray(peer, frozen)
        x = np.from_dlpack(theirs)
        with pytest.raises(ValueError, match="read-only"):
            x += 1
        with pytest.raises(BufferError, match="read-only"):
            x.__dlpack__(stream=1)
        capsule = x.__dlpack__(stream=-1, max_version=(1, 2))
        assert opened(capsule).flags == 1
        capsule = x.__dlpack__(stream=1, max_version=(1, 0), copy=True)
        assert opened(capsule).flags == 2 and opened(capsule).tensor.data != theirs.start
        for stream in (0, -2):
            with pytest.raises(ValueError, match="names no stream"):
                x.__dlpack__(stream=stream)
        with pytest.raises(BufferError, match="use to_device"):
            x.__dlpack__(dl_device=(2, 1))
        with pytest.raises(ValueError, match="only a copy"):
            np.from_dlpack(x, device="cpu", copy=False)

        other = PeerArray(peer, host)
        good = other.__cuda_array_interface__
        for change, message in [
            ({"data": (host.ctypes.data, False)}, "not on cuda:0"),
            ({"data": (other.start + 1, False)}, "not aligned"),
            ({"shape": (4, 7)}, "not on cuda:0"),
            ({"shape": (-4,)}, "no array can have"),
            ({"strides": (8,)}, "one stride for each"),
            ({"typestr": ">f8"}, "no such dtype"),
            ({"mask": other}, "masked"),
            ({"data": None}, "malformed"),
        ]:
            other.__cuda_array_interface__ = good | change
            with pytest.raises((BufferError, ValueError), match=message):
                np.asarray(other)
    """
    run_on("cuda", tmp_path, program)
