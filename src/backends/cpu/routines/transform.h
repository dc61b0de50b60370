// Fourier transforms on the host: a library's plans, on all threads.
#pragma once

#include "backends/cpu/fft/plan.h"

namespace omnum::cpu {

// The embedder's, for where no module was built for the instruction set.
void register_fft(const FftLibrary& library);
// The module's, or else that. Null if there is neither.
const FftLibrary* fft_library();

// The pointers are to the operands' first elements.
void transform_on_host(const Routine& routine, const std::byte* in, std::byte* out);

}  // namespace omnum::cpu
