"""Calls CLBlast on omnum's own buffers, with no copy. It needs libclblast and an OpenCL device."""

import ctypes
from ctypes import c_float, c_size_t, c_void_p

import omnum as np
from omnum import native

clblast = ctypes.CDLL("libclblast.so.1")


def axpy(alpha: float, x: np.ndarray, y: np.ndarray) -> None:
    """y += alpha * x, for vectors of float32 on one OpenCL device."""
    with native.borrow(x) as of_x, native.borrow(y) as of_y:
        queue = c_void_p(native.handles(of_y.device).queue)
        vectors = [
            part
            for array, buffer in ((x, of_x), (y, of_y))
            for part in (
                c_void_p(buffer.handle),
                c_size_t(buffer.offset // 4),
                c_size_t(array.strides[0] // 4),
            )
        ]
        status = clblast.CLBlastSaxpy(c_size_t(x.size), c_float(alpha), *vectors, ctypes.byref(queue), None)
        if status != 0:
            raise RuntimeError(f"CLBlast failed with status {status}")


if __name__ == "__main__":
    x = np.arange(1000, dtype="float32", device="opencl")
    y = np.ones(2000, "float32", device="opencl") * 3
    axpy(2, x, y[1::2])
    print(y.sum())
