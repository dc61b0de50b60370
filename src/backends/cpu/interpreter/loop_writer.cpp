#include "backends/cpu/interpreter/loop_writer.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace omnum::cpu {

LoopWriter::LoopWriter(const TilePlan& plan, const jit::Target& target, Form form, int short_row)
    : plan_(plan), form_(form), loop_{.source = {.target = &target, .short_row = short_row}} {}

Register LoopWriter::push(const Instruction& instruction) {
  loop_.source.code.push_back(instruction);
  return static_cast<Register>(loop_.source.code.size() - 1);
}

// The function knows only the strides that change its code, so that it serves arrays of any size.
std::uint16_t LoopWriter::add_port(CompiledLoop::Port port, DType dtype, std::int64_t element_bytes,
                                   std::int64_t row_stride, std::int64_t col_stride) {
  // A value of one column is packed as if it were one row.
  if (form_ == kByRow) col_stride = row_stride;
  if (form_ != kFull) row_stride = 0;
  port.row_bytes = row_stride * element_bytes;
  port.col_bytes = col_stride * element_bytes;
  const auto known = [](std::int64_t stride, std::int64_t most) {
    return std::abs(stride) <= most ? stride : jit::kAnyStride;
  };
  loop_.source.ports.push_back({dtype, known(row_stride, jit::kMostShuffledStride * loop_.source.short_row),
                                known(col_stride, jit::kMostShuffledStride)});
  loop_.ports.push_back(port);
  return static_cast<std::uint16_t>(loop_.ports.size() - 1);
}

std::uint16_t LoopWriter::port_of_slot(Slot slot, Form form, DType dtype, bool is_output) {
  const std::int64_t row_stride = (form & kByRow) != 0 ? plan_.tiling.size.cols_of(form) : 0;
  return add_port({.slot = slot, .is_output = is_output, .has_packed_rows = form == kFull}, dtype,
                  size_of(dtype), row_stride, (form & kByCol) != 0 ? 1 : 0);
}

std::uint16_t LoopWriter::port_of_place(std::uint16_t index, DType dtype) {
  for (std::size_t port = 0; port < loop_.ports.size(); ++port) {
    if (loop_.ports[port].slot == 0 && loop_.ports[port].place == index)
      return static_cast<std::uint16_t>(port);
  }
  const Place& place = plan_.places[index];
  for (const Wrap& wrap : place.wraps) {
    loop_.has_wraps = true;
    if (wrap.axis == plan_.tiling.row_axis) loop_.row_cuts.push_back(wrap.from);
    if (wrap.axis == plan_.tiling.col_axis) loop_.col_cuts.push_back(wrap.from);
  }
  return add_port({.place = index}, dtype, place.element_bytes, place.row_stride, place.col_stride);
}

Register LoopWriter::add(Instruction instruction) {
  if (instruction.code != Code::Apply) instruction.slot = port_of_place(instruction.slot, instruction.dtype);
  return push(instruction);
}

Register LoopWriter::read(Slot slot, Form form, DType dtype) {
  return push({.code = Code::Load, .dtype = dtype, .slot = port_of_slot(slot, form, dtype, false)});
}

void LoopWriter::write(Register value, Slot slot, std::optional<Reduction> of_row) {
  const std::uint16_t port =
      port_of_slot(slot, of_row ? kByRow : form_, loop_.source.code[value].dtype, true);
  loop_.source.outputs.push_back({value, port, of_row});
}

void LoopWriter::store(Register value, std::uint16_t place, bool is_streamed) {
  loop_.source.outputs.push_back(
      {value, port_of_place(place, loop_.source.code[value].dtype), std::nullopt, is_streamed});
}

CompiledLoop LoopWriter::finish() {
  for (std::vector<std::int64_t>* cuts : {&loop_.row_cuts, &loop_.col_cuts}) {
    std::ranges::sort(*cuts);
    cuts->erase(std::ranges::unique(*cuts).begin(), cuts->end());
  }
  return std::move(loop_);
}

}  // namespace omnum::cpu
