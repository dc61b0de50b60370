// Writes a sequence in which compiled loops do all that they can. The rest, such as a transcendental function or a long
// reduction, stays a step of the interpreter's, and values pass between the two through scratch memory.
#pragma once

#include "backends/cpu/interpreter/loop_writer.h"
#include "backends/cpu/interpreter/sequence_writer.h"

namespace omnum::cpu {

class CompilingWriter final : public SequenceWriter {
 public:
  CompilingWriter(TilePlan& plan, const CpuProgram& program, const KernelArguments& arguments,
                  const std::vector<Axes>& varies, const jit::Target& target);

  Sequence write(std::span<const Store> stores, std::span<const Register> absorbed) override;

 private:
  // The values that one loop computes, and those that it reads from slots. Both are ascending.
  struct Extent {
    Form form;
    std::vector<Register> members, inputs;
  };

  Slot compute(Register id) override;
  bool may_be_overwritten(Register load) const override { return is_loaded_and_stored(code_[load].slot); }

  bool is_loaded_and_stored(std::size_t access) const;
  int short_row(Form form) const { return form == kFull ? short_row_ : 0; }
  bool is_direct(std::size_t access, Form form) const;
  bool joins(Register id, Form form) const;
  bool is_work(Register id, Form form) const;
  bool reduces_short_rows(Register id) const;

  Extent extent_of(std::span<const Register> roots, Form form);
  int passes_of(const Extent& extent) const;
  // Gives each value's register in the function.
  std::vector<Register> write_values(LoopWriter& loop, const Extent& extent,
                                     std::span<const Register> consumed);
  void add_loop(LoopWriter& loop, Form form, Register root, Slot out);
  Slot compile_row_reduction(Register id);
  void compile_stores(std::span<const Store> stores, std::span<const Register> roots, Form form);

  const jit::Target& target_;
  int short_row_ = 0;
};

}  // namespace omnum::cpu
