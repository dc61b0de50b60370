// NumPy's BLAS for our matrix products: a second BLAS would bring a second pool of threads.
#pragma once

namespace omnum::binding {

// False if NumPy's matmul does not show its loops. The core then uses its own.
bool register_numpy_blas();

}  // namespace omnum::binding
