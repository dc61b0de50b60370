// Those of NumPy's inner loops that the CPU engine calls.
#pragma once

namespace omnum::binding {

// A second BLAS would bring a second pool of threads.
// False if NumPy's matmul does not show its loops. The core then uses its own.
bool register_numpy_blas();

// Its vectorised sorts are the fastest that there are.
void register_numpy_sort();

// Its transcendental functions, which the engine takes where they are vectorised. Results then have NumPy's very bits.
void register_numpy_math();

}  // namespace omnum::binding
