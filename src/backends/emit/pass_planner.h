// What the planners of routines share: a launch, its scratch memory, and the parameters of its passes.
#pragma once

#include <utility>

#include "backends/emit/routine.h"

namespace omnum::emit {

class PassPlanner {
 public:
  PassPlanner(const Routine& routine, std::span<const std::int64_t> starts, const Target& target)
      : routine_(routine), starts_(starts), target_(target), group_(target.group_size) {
    // Sums of two positions must fit as well.
    launch_.variant = {.family = Variant::Opaque,
                       .group_size = target.group_size,
                       .wide = routine.size() >= target.least_wide / 2};
    for (std::uint16_t i = 0; std::cmp_less(i, starts.size()); ++i)
      launch_.buffers.push_back({i, std::cmp_equal(i + 1, starts.size())});
  }

  Launch take() { return std::move(launch_); }

 protected:
  Algorithm& algorithm() { return launch_.variant.algorithm; }

  // Gives the offset in scratch memory.
  std::int64_t reserve(std::int64_t count, DType dtype) {
    return std::exchange(launch_.scratch_bytes,
                         launch_.scratch_bytes + divide_up(count * size_of(dtype), 128) * 128);
  }

  // With a work-item for each of `items`. Every pass must then be given the same parameters, in the same order.
  void begin_pass(std::int64_t items, int phase) {
    Pass& pass = launch_.passes.emplace_back(Pass{{divide_up(items, group_), 1}});
    for (int i = 0; i < std::ssize(starts_); ++i) {
      const Routine::Operand& operand = routine_.operands[i];
      pass.parameters.push_back(
          {"offset", i, -1, Scalar::of(starts_[i] + operand.layout.offset * size_of(operand.dtype))});
    }
    add_index("items", items);
    add_int("phase", phase);
  }

  void add(const char* name, const Scalar& value) {
    launch_.passes.back().parameters.push_back({.stem = name, .value = value});
  }
  void add_index(const char* name, std::int64_t value) {
    add(name, index_value(value, launch_.variant.wide));
  }
  void add_int(const char* name, std::int64_t value) { add(name, index_value(value, false)); }

  const Routine& routine_;
  std::span<const std::int64_t> starts_;
  const Target& target_;
  int group_;
  Launch launch_;
};

}  // namespace omnum::emit
