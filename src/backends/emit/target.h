// What the emitter needs to know of a device, and of its language.
#pragma once

#include <cstdint>
#include <string_view>

namespace omnum::emit {

struct Target {
  int group_size = 256;  // a power of two, at least 32
  int vector_bytes = 16;
  std::int64_t local_bytes = 32 << 10;
  std::int64_t parameter_bytes = 1024;
  // So many work-items keep the whole device busy.
  std::int64_t resident_items = 1 << 16;
  // A group's work-items run one after another, so there is nothing to coalesce and a barrier is dear.
  bool is_serial = false;
  // A vector is loaded at once only if the code says that it is aligned.
  bool needs_alignment = false;
  // Smaller nests get code that serves any strides: a compilation would cost more than they ever do.
  std::int64_t least_specialised = 1 << 16;
  // From here on, indices have 64 bits.
  std::int64_t least_wide = std::int64_t{1} << 30U;
};

// Types and built-in functions go by their names in OpenCL C. Another language defines them in its preamble.
struct Dialect {
  std::string_view preamble, float64_preamble;
  std::string_view kernel;  // before the name, with {} for the size of a group
  std::string_view function, global, local, restrict;
  std::string_view item_in_group, group, second_group;
  std::string_view barrier;
};

// The name of every kernel.
inline constexpr const char* kEntryPoint = "omnum_kernel";

}  // namespace omnum::emit
