// Writes one sequence of a tile plan: the steps for some stores and reductions, and for the values that they need.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "backends/cpu/interpreter/tile_plan.h"

namespace omnum::cpu {

class SequenceWriter : public NonCopyable {
 public:
  // `varies` has the axes along which each value does.
  SequenceWriter(TilePlan& plan, const CpuProgram& program, const KernelArguments& arguments,
                 const std::vector<Axes>& varies);

  // Reducers take in the operands of the `absorbed` reductions. It is called once.
  virtual Sequence write(std::span<const Store> stores, std::span<const Register> absorbed);

 protected:
  void store(const Store& store);
  void absorb(Register id);
  Sequence finish();

  Form form_of(Register id) const;
  bool is_hoisted(Register id) const;
  bool may_cut_rows() const;
  bool is_packed(std::size_t access, Form form) const;
  bool is_streamed(const Store& store, Form form) const;
  bool is_loaded(std::size_t access) const;
  virtual bool may_be_overwritten(Register load) const;

  // With no bytes, the slot needs no scratch memory.
  Slot new_slot(SlotHome home, std::size_t bytes = 0);
  Slot new_scratch_slot(DType dtype, Form form);
  Slot add(Step step, Register id, Form form);
  Slot result_slot(std::size_t reducer);
  Slot slot_for(Register id, Form form);
  Step::Kind load_kind(Register id, Form form) const;
  virtual Slot compute(Register id);
  Uniform uniform_among(std::span<const Register> operands, Form form) const;
  std::array<Slot, kMaxArity> slots_for(std::span<const Register> operands, Form form, Uniform uniform);
  Step single_step(Register id);
  Register reduced_operand(Register id) const;
  Step reduction_step(Register id, Step::Kind kind);
  SmallVector<Slot, 8> slots_of(const Step& step, bool outputs) const;
  void assign_scratch();

  TilePlan& plan_;
  const CpuProgram& program_;
  const std::vector<Instruction>& code_;
  const KernelArguments& arguments_;
  const std::vector<Axes>& varies_;
  Axes fastest_;
  std::vector<std::array<Slot, 4>> slots_;  // by value and form
  std::size_t first_slot_;
  std::vector<std::size_t> bytes_;  // of the slots from the first on
  std::vector<Step> steps_, commits_, finale_, undo_;
  std::int64_t scratch_bytes_ = 0;
};

}  // namespace omnum::cpu
