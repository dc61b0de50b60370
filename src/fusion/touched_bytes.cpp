#include "fusion/touched_bytes.h"

namespace omnum::fusion {
namespace {

void add_nest(TouchedBytes& touched, const PlannedNest& nest, const Bindings& bindings, std::size_t buffer) {
  const Kernel& kernel = nest.kernel;
  const Dims& extents = nest.arguments.extents;
  const auto bound = [&](std::size_t slot) {
    Access access = nest.arguments.accesses[slot];
    bind(nest, bindings, slot, access);
    return access;
  };
  for (const Instruction& load : kernel.code) {
    if (!load.reads_memory() || kernel.buffer_of_access[load.slot] != buffer) continue;
    const Access access = bound(load.slot);
    for (const AffinePiece& piece : affine_pieces(access, extents))
      touched.needed.add(in_bytes(reach(piece.layout, access.offset_range), load.dtype));
  }
  for (const Store& store : kernel.stores) {
    if (kernel.buffer_of_access[store.access] != buffer) continue;
    const Access access = bound(store.access);
    const DType dtype = kernel.code[store.value].dtype;
    const Range bytes = in_bytes(reach({access.offset, extents, access.strides}), dtype);
    touched.written.add(bytes);
    // Hazard: the gaps in a write are filled before they count as written.
    if (footprint(access, extents, dtype) < bytes.end - bytes.begin) touched.needed.add(bytes);
  }
}

}  // namespace

TouchedBytes touched_bytes(const Job& job, std::size_t buffer) {
  TouchedBytes touched;
  if (const Routine* const routine = job.work().routine.get()) {
    const Routine::Operand& operand = routine->operands[buffer];
    touched.needed.add(in_bytes(reach(operand.layout, operand.offset_range), operand.dtype));
    if (&operand == &routine->operands.back()) touched.written = touched.needed;
  }
  for (const PlannedNest& nest : job.step.nests) add_nest(touched, nest, job.bindings, buffer);
  return touched;
}

void for_each_missing(const Job& job, const Device* device,
                      const std::function<void(Node&, std::int64_t)>& visit) {
  for (std::size_t i = 0; i < job.step.buffers.size(); ++i) {
    const VertexId input = job.step.buffers[i].input;
    if (input == kNoVertex || job.nodes[input]->storage().is_on(device)) continue;
    Node& node = *job.nodes[input];
    const std::int64_t bytes = node.storage().missing_bytes(device, touched_bytes(job, i).needed);
    if (bytes > 0) visit(node, bytes);
  }
}

std::int64_t missing_bytes(const Job& job, const Device* device) {
  std::int64_t total = 0;
  for_each_missing(job, device, [&](Node& /*input*/, std::int64_t bytes) { total += bytes; });
  return total;
}

}  // namespace omnum::fusion
