// What a job asks of whichever device runs it.
#pragma once

#include <array>
#include <vector>

#include "fusion/job.h"

namespace omnum::schedule {

struct Workload {
  std::vector<Node*> inputs;  // each once
  std::int64_t size = 0;      // in elements, as a call measures its work
  std::int64_t new_bytes = 0;
  std::int64_t side_bytes = 0;  // of the outputs besides the root
  std::int64_t largest_buffer = 0;
  std::size_t structure = 0;  // a hash

  double traffic = 0;
  // In additions, by precision as in DeviceRates. Those of a matrix product are apart.
  std::array<double, 2> arithmetic{}, products{};

  double collisions = 0;  // the atomic updates that one element has to take in turn

  bool uses_float64 = false;
  bool uses_float32 = false;
  bool divides_float32 = false;  // or takes a square root
  bool is_sequential = false;

  std::int64_t total_bytes() const;
};

Workload workload_of(const Job& job);

// The number of elements of elementwise work that would take as long.
std::int64_t work_size(const PendingOp& work);

// False if the device lacks a dtype, or could not hold the buffers even with nothing else on it.
bool can_run(const Device& device, const Workload& workload);

}  // namespace omnum::schedule
