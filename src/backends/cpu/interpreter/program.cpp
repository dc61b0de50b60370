#include "backends/cpu/interpreter/program.h"

#include <algorithm>

namespace omnum::cpu {
namespace {

// Under this, the calls cost more than the L2 cache does.
constexpr std::int64_t kLeastTile = 256;
constexpr std::int64_t kLargestTile = 4096;
// What moving an element to or from memory costs, in additions.
constexpr std::int64_t kAccessCost = 3;
constexpr std::int64_t kLookupCost = 20;
constexpr std::int64_t kMostSimpleCost = 2;

std::int64_t peak_live_bytes(const Kernel& kernel, std::vector<std::uint16_t> uses_left) {
  const auto bytes = [&](std::size_t id) {
    return kernel.code[id].code == Code::Constant ? 0 : size_of(kernel.code[id].dtype);
  };
  std::int64_t live = 0;
  std::int64_t peak = 1;
  for (std::size_t id = 0; id < kernel.code.size(); ++id) {
    live += bytes(id);
    peak = std::max(peak, live);
    for (std::size_t i = 0; i < kernel.code[id].arity(); ++i) {
      const Register operand = kernel.code[id].operands[i];
      if (--uses_left[operand] == 0) live -= bytes(operand);
    }
  }
  return peak;
}

}  // namespace

CpuProgram::CpuProgram(Kernel source)
    : kernel(std::move(source)),
      uses(kernel.code.size()),
      rounds_by_order(omnum::rounds_by_order(kernel)),
      can_split(!keeps_order(kernel)) {
  for (const Instruction& instruction : kernel.code) {
    for (std::size_t i = 0; i < instruction.arity(); ++i) ++uses[instruction.operands[i]];
    widest_element = std::max(widest_element, size_of(instruction.dtype));
    if (instruction.code == Code::Apply)
      (info(instruction.op).cost <= kMostSimpleCost ? simple_cost : cost) += info(instruction.op).cost;
    if (instruction.code == Code::Load) simple_cost += kAccessCost;
    if (instruction.code == Code::Lookup) cost += kLookupCost;
    if (instruction.code == Code::Reduce && is_float_sum(instruction.reduction, instruction.dtype)) {
      const SumTree own = SumTree::of(kind_of(instruction.dtype) == kComplex);
      // A real and a complex sum have no subtrees in common.
      can_split &= !tree || tree->lanes == own.lanes;
      tree = own;
    }
  }
  for (const Store& store : kernel.stores) {
    ++uses[store.value];
    simple_cost += kAccessCost;
  }
  cost += simple_cost;
  tile_elements = std::clamp(kTileBytes / peak_live_bytes(kernel, uses) / 64 * 64, kLeastTile, kLargestTile);
}

}  // namespace omnum::cpu
