// The steps of NumPy's legacy random numbers that no kernel does well. python/omnum/random has the rest.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "ir/routine.h"

namespace omnum::cpu {

using TwisterWords = std::array<std::uint32_t, Twister::kWords>;

// As NumPy lays out the state of MT19937.
struct Mt19937 {
  TwisterWords key;
  int position;
};

// A RandomState makes normals in pairs, and keeps the second.
struct SpareNormal {
  int is_there;
  double value;
};

// One output.
std::uint32_t draw_word(TwisterWords& key, int& position);
// In [0, 1).
inline double unit_from(std::uint32_t first, std::uint32_t second) {
  return (static_cast<std::int32_t>(first >> 5U) * 0x1p26 + static_cast<std::int32_t>(second >> 6U)) *
         0x1p-53;
}

// From `low` to `low + most`. A word's low bits are taken if they are within the range. `most` is not 0.
void draw_integers(Mt19937& generator, long low, std::uint32_t most, std::span<long> out);
// Each is in [0, 1), and takes two words.
void draw_units(Mt19937& generator, std::span<double> out);
// These two take the C library's logarithms, as NumPy does. The first is Marsaglia's polar method.
void draw_normals(Mt19937& generator, SpareNormal& spare, std::span<double> out);
void draw_exponentials(Mt19937& generator, std::span<double> out);

// Each becomes its exponential by the C library, whose last bit a vector loop does not always have.
void take_libm_exps(std::span<double> numbers);

}  // namespace omnum::cpu
