// The two steps of NumPy's legacy random numbers that no kernel can do. python/omnum/random has the rest.
#pragma once

#include <cstdint>
#include <span>

namespace omnum::cpu {

// The words begin with a state of MT19937, and the rest become the states that follow it. None is tempered.
void continue_mt19937(std::span<std::uint32_t> words);

// Each becomes its logarithm by the C library, whose last bit a vector loop does not always have.
void take_libm_logs(std::span<double> numbers);

}  // namespace omnum::cpu
