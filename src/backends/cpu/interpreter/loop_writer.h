// Writes one compiled loop: its tile function, and where in a plan each port of that is.
#pragma once

#include <optional>

#include "backends/cpu/interpreter/tile_plan.h"

namespace omnum::cpu {

class LoopWriter {
 public:
  // The loop runs over a value of that form.
  LoopWriter(const TilePlan& plan, const jit::Target& target, Form form, int short_row);

  // Its operands are registers of the function, and its slot is a place.
  Register add(Instruction instruction);
  Register read(Slot slot, Form form, DType dtype);
  void write(Register value, Slot slot, std::optional<Reduction> of_row = std::nullopt);
  void store(Register value, std::uint16_t place, bool is_streamed);
  void update_in_place() { loop_.source.is_in_place = true; }

  CompiledLoop finish();

 private:
  Register push(const Instruction& instruction);
  std::uint16_t add_port(CompiledLoop::Port port, DType dtype, std::int64_t element_bytes,
                         std::int64_t row_stride, std::int64_t col_stride);
  std::uint16_t port_of_slot(Slot slot, Form form, DType dtype, bool is_output);
  std::uint16_t port_of_place(std::uint16_t index, DType dtype);

  const TilePlan& plan_;
  Form form_;
  CompiledLoop loop_;
};

}  // namespace omnum::cpu
