// The OpenCL back end's entrance.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/device.h"

namespace omnum::opencl {

// Named opencl:0 and so on, the best first. Throws Unavailable, saying what is missing, if there is none.
std::vector<std::unique_ptr<Device>> find_devices();

// A kernel written by hand, which benchmarks compare with ours. Its parameters are (out, in, int size).
struct HandWritten {
  std::string source;
  std::vector<std::size_t> items;  // in each dimension
  std::int32_t size = 0;
  int steps = 1;  // each reads what the one before wrote
};

// Runs it on `data`, which it replaces by the result, and gives the seconds that the steps took.
double time_kernel(Device& device, const HandWritten& kernel, std::span<std::byte> data);

}  // namespace omnum::opencl
