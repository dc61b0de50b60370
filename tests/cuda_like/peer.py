"""Another library on the same card, as PyTorch or CuPy would be. It has a stream of its own."""

import ctypes
from ctypes import POINTER, byref, c_int32, c_int64, c_size_t, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p

import numpy

_DELETER = ctypes.CFUNCTYPE(None, c_void_p)
_CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}
_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
_open_capsule = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device", c_int32 * 2),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class Managed(ctypes.Structure):
    NAME = b"dltensor"
    _fields_ = (("tensor", Tensor), ("context", c_void_p), ("deleter", _DELETER))


class Versioned(ctypes.Structure):
    NAME = b"dltensor_versioned"
    _fields_ = (
        ("version", c_uint32 * 2),
        ("context", c_void_p),
        ("deleter", _DELETER),
        ("flags", c_uint64),
        ("tensor", Tensor),
    )


def opened(capsule, kind=Versioned):
    """It is valid while the capsule lives."""
    return kind.from_address(_open_capsule(capsule, kind.NAME))


class Peer:
    def __init__(self, device):
        self.is_cuda = device.startswith("cuda")
        self.library = ctypes.CDLL("libcuda.so.1" if self.is_cuda else "libamdhip64.so.6")
        self.stream, self.sources = c_void_p(), []
        if self.is_cuda:
            context = c_void_p()
            self.call("cuInit", None, 0)
            self.call("cuDevicePrimaryCtxRetain", None, byref(context), 0)
            self.call("cuCtxSetCurrent", None, context)
        self.call("cuStreamCreate", "hipStreamCreateWithFlags", byref(self.stream), 1)

    def call(self, cuda, hip, *arguments):
        assert self.library[cuda if self.is_cuda else hip](*arguments) == 0

    def context(self):
        context = c_void_p()
        self.call("cuCtxGetCurrent", "hipGetDevice", byref(context))
        return context.value

    def allocate(self, size):
        pointer = c_void_p()
        self.call("cuMemAlloc_v2", "hipMalloc", byref(pointer), c_size_t(size))
        return pointer.value

    def free(self, pointer):
        self.call("cuMemFree_v2", "hipFree", c_void_p(pointer))

    def write(self, pointer, host):
        """It only enqueues the copy."""
        self.sources.append(host)
        source, size = c_void_p(host.ctypes.data), c_size_t(host.nbytes)
        self.call("cuMemcpyHtoDAsync_v2", "hipMemcpyHtoDAsync", c_void_p(pointer), source, size, self.stream)

    def read(self, pointer, count, dtype):
        """It waits for its own stream alone."""
        host = numpy.empty(count, dtype)
        target, size = c_void_p(host.ctypes.data), c_size_t(host.nbytes)
        self.call("cuMemcpyDtoHAsync_v2", "hipMemcpyDtoHAsync", target, c_void_p(pointer), size, self.stream)
        self.call("cuStreamSynchronize", "hipStreamSynchronize", self.stream)
        return host

    def multiply(self, pointer, rows, leading):
        """Squares a matrix of float32 by cuBLAS."""
        blas, handle = ctypes.CDLL("libcublas.so.13"), c_void_p()
        one, matrix = byref(ctypes.c_float(1)), (c_void_p(pointer), leading, c_int64(0))
        blas.cublasCreate_v2(byref(handle))
        blas.cublasSetStream_v2(handle, self.stream)
        blas.cublasSgemmStridedBatched(handle, 0, 0, rows, rows, rows, one, *matrix, *matrix, one, *matrix, 1)
        return self.read(pointer, rows * rows, "float32")


class PeerArray:
    """A view of a copy of `host`, whose upload is still in flight."""

    def __init__(self, peer, host, view=lambda whole: whole):
        self.peer, self.view = peer, view(host)
        self.start = peer.allocate(host.nbytes)
        self.first = self.start + self.view.ctypes.data - host.ctypes.data
        peer.write(self.start, host)
        self.__cuda_array_interface__ = self.view.__array_interface__ | {
            "data": (self.first, not self.view.flags.writeable),
            "stream": peer.stream.value,
        }
        self.deletions, self.streams, self.kept = 0, [], []

    def __dlpack_device__(self):
        return (2 if self.peer.is_cuda else 10, 0)

    def _delete(self, _):
        self.deletions += 1
        self.peer.free(self.start)

    def __dlpack__(self, stream=None, max_version=None):
        self.streams.append(stream)
        view, dims = self.view, c_int64 * self.view.ndim
        strides = dims(*(stride // view.itemsize for stride in view.strides))
        dtype = _CODES[view.dtype.kind], 8 * view.itemsize, 1
        tensor = Tensor(
            self.start,
            self.__dlpack_device__(),
            view.ndim,
            *dtype,
            dims(*view.shape),
            strides,
            self.first - self.start,
        )
        deleter = _DELETER(self._delete)
        managed = (
            Versioned((1, 1), None, deleter, not view.flags.writeable, tensor)
            if max_version
            else Managed(tensor, None, deleter)
        )
        self.kept.append(managed)
        return _new_capsule(ctypes.addressof(managed), managed.NAME, None)


class OldPeerArray(PeerArray):
    """From before DLPack 1.0."""

    def __dlpack__(self, stream=None):
        return super().__dlpack__(stream)
