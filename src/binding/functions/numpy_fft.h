// What the transforms take from numpy.fft, which is imported only at the first of them.
#pragma once

namespace omnum::binding {

// Lends NumPy's inner loops to the CPU engine. It may be called again.
void register_numpy_fft();

// True if NumPy transforms single precision in double where it has no scale to apply, as 2.0 to 2.4 do.
bool numpy_widens_unscaled_transforms();

}  // namespace omnum::binding
