// What the CPU engine learns from a kernel's structure, before it sees any sizes.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "backends/cpu/interpreter/sum_tree.h"
#include "runtime/device.h"

namespace omnum::cpu {

// Three quarters of the smallest L1 data cache in use, 32 KB.
constexpr std::int64_t kTileBytes = 24 << 10;

struct CpuProgram final : Program {
  explicit CpuProgram(Kernel source);

  Kernel kernel;
  std::vector<std::uint16_t> uses;  // of each value, stores included
  std::int64_t tile_elements = 0;   // so many of each live value fit the L1 cache
  std::int64_t widest_element = 1;
  std::int64_t cost = 0;         // of one point of the loop nest, in float additions
  std::int64_t simple_cost = 0;  // the part of that for loads, stores and the cheapest operations
  bool rounds_by_order = false;  // some reduction must meet its elements in order
  bool can_split = true;         // threads may share a reduction
  std::optional<SumTree> tree;   // of its float sums, whose parts must then be subtrees
  // What all its nests have taken in the interpreter, by estimate. Callers take turns.
  mutable double interpreted_seconds = 0;
};

// True for the least or greatest of floats: which of two zeros that is depends on the order in which they meet.
inline bool breaks_ties_by_order(const Instruction& instruction) {
  return instruction.code == Code::Reduce && is_inexact(instruction.dtype) &&
         (instruction.reduction == Reduction::Min || instruction.reduction == Reduction::Max);
}

inline const CpuProgram& program_of(const LoopNest& nest) {
  return static_cast<const CpuProgram&>(*nest.program);
}

}  // namespace omnum::cpu
