"""libomnum with neither NumPy nor the omnum package: from_ctypes.py LIBRARY [DEVICE]"""

import ctypes
import sys
from ctypes import byref, c_double, c_int64, c_size_t, c_void_p

FLOAT64 = 11

library = ctypes.CDLL(sys.argv[1])
library.om_last_error.restype = ctypes.c_char_p
device = (sys.argv[2] if len(sys.argv) > 2 else "cpu").encode()


def check(status: int) -> None:
    if status != 0:
        sys.exit(library.om_last_error().decode())


elements, shape = (c_double * 3)(1, 4, 9), (c_int64 * 1)(3)
size = c_size_t(ctypes.sizeof(elements))
squares, roots = c_void_p(), c_void_p()
check(library.om_array_from_host(device, FLOAT64, 1, shape, elements, size, None, byref(squares)))
check(library.om_apply(b"sqrt", 1, byref(squares), None, byref(roots)))
check(library.om_array_to_host(roots, elements, size))
library.om_array_release(squares)
library.om_array_release(roots)
print(list(elements))
