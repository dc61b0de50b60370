// Those of NumPy's inner loops that the CPU engine calls.
#pragma once

#include "backends/cpu/borrowed_loop.h"
#include "binding/object/python.h"

namespace omnum::binding {

// The loop that a ufunc runs where its operand at that position has that dtype. Its function is null if there is none.
cpu::BorrowedLoop inner_loop(nb::handle ufunc, DType dtype, int position = 0);
// The one whose inputs, which must be so many, and only output all have that dtype.
cpu::BorrowedLoop inner_loop_of_one_dtype(nb::handle ufunc, DType dtype, int inputs);

// A second BLAS would bring a second pool of threads.
// False if NumPy's matmul does not show its loops. The core then uses its own.
bool register_numpy_blas();

// Its vectorised sorts are the fastest that there are.
void register_numpy_sort();

// Its transcendental functions, which the engine takes where they are vectorised. Results then have NumPy's very bits.
void register_numpy_math();

}  // namespace omnum::binding
