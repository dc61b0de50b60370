// How much work a step is, whichever device runs it. placement/cost_model.cpp works it out.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace omnum::fusion {

struct Effort {
  std::int64_t size = 0;  // in elements, as a call measures its work
  std::int64_t new_bytes = 0;
  std::int64_t output_bytes = 0;
  std::int64_t largest_buffer = 0;
  std::int64_t total_bytes = 0;  // of all its buffers
  std::size_t structure = 0;     // a hash

  double traffic = 0;
  // In additions, by precision as in DeviceRates. Those of a matrix product are apart.
  std::array<double, 2> arithmetic{}, products{};
  double launches = 1;    // on a GPU
  double collisions = 0;  // the atomic updates that one element has to take in turn

  bool uses_float64 = false;
  bool uses_float32 = false;
  bool divides_float32 = false;  // or takes a square root
  bool is_sequential = false;
  bool is_only_for_cpu = false;
  bool is_scalar_on_cpu = false;  // It would use one lane of one core.
};

}  // namespace omnum::fusion
