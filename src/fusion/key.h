// A batch as a list of words: all that the planner may know of it, but for its bindings.
#pragma once

#include <cstdint>
#include <vector>

#include "fusion/batch.h"

namespace omnum::fusion {

struct Key {
  // Keeps the memory of the lists.
  void describe(Batch& batch, const PlanningOptions& options);

  std::span<const std::uint64_t> words() const { return {storage.data(), size}; }

  std::vector<std::uint64_t> storage;
  std::size_t size = 0;
  std::uint64_t hash = 0;
  Bindings bindings;
};

}  // namespace omnum::fusion
