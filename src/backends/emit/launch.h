// How a kernel is laid over a device's work-items, and the arguments that say so.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "backends/emit/variant.h"

namespace omnum::emit {

// A scalar parameter. Its name is the stem followed by the numbers that are not negative.
struct Parameter {
  const char* stem = "";
  int number = -1;
  int second_number = -1;
  Scalar value;
  int rider = -1;  // whose it is, if not the leader's

  static constexpr std::array<char, 9> kConstant{"constant"};
  bool is_constant() const { return stem == kConstant.data(); }
};
// The room for each in a buffer of parameters.
inline constexpr std::int64_t kSpilledBytes = 16;

// A reduction is split among groups in one pass, and merged in a second.
enum Phase : std::uint8_t { kWhole, kSplit, kMerge };

struct Pass {
  std::array<std::int64_t, 2> groups{1, 1};
  std::vector<Parameter> parameters;
};

struct BufferUse {
  std::uint16_t buffer;
  bool written;
};

void add_use(std::vector<BufferUse>& buffers, const BufferUse& use);

// Constants that a kernel reads from memory. They stay on the device under their key.
struct Table {
  std::string key;
  std::function<std::string()> make;  // Without it, the key is the contents.
};

// The kernel's arguments are its buffers, then scratch memory if its variant has any, then a table if it spills or has
// one, then a pass's parameters.
struct Launch {
  Variant variant;
  std::vector<BufferUse> buffers;
  std::vector<Pass> passes;
  std::int64_t scratch_bytes = 0;
  Table table;
  std::vector<Launch> followers, riders;  // see party.h
};

// `starts` gives the byte at which each buffer begins within its allocation.
// Axes of one element are added up to `least_rank`.
Launch plan_launch(const Kernel& kernel, KernelArguments arguments, std::span<const std::int64_t> starts,
                   const Target& target, std::size_t least_rank = 0);

// Parameters as a kernel reads them from a table.
std::string spilled(std::span<const Parameter> parameters);

Scalar index_value(std::int64_t value, bool wide);

}  // namespace omnum::emit
