#include "backends/cpu/interpreter/sequence_writer.h"

#include <algorithm>
#include <utility>

#include "backends/cpu/interpreter/streaming.h"
#include "ir/error.h"

namespace omnum::cpu {
namespace {

// A result so large has left any core's share of the last cache before it is read. A smaller tile has too many
// lines that it fills only in part.
constexpr std::int64_t kStreamedBytes = 30 << 20;
constexpr std::int64_t kStreamedTileBytes = 2048;

std::size_t reserve_scratch(TilePlan& plan, std::size_t bytes) {
  return std::exchange(plan.scratch_bytes, plan.scratch_bytes + whole_lines(bytes));
}

}  // namespace

SequenceWriter::SequenceWriter(TilePlan& plan, const CpuProgram& program, const KernelArguments& arguments,
                               const std::vector<Axes>& varies)
    : plan_(plan),
      program_(program),
      code_(program.kernel.code),
      arguments_(arguments),
      varies_(varies),
      slots_(code_.size()),
      first_slot_(plan.slots.size()) {
  const Tiling& tiling = plan.tiling;
  const auto& innermost = tiling.reduced.empty() ? tiling.parallel : tiling.reduced;
  fastest_ = innermost.empty() ? ~Axes{0} : axis_bit(innermost.back().axis);
}

Sequence SequenceWriter::write(std::span<const Store> stores, std::span<const Register> absorbed) {
  for (const Store& each : stores) store(each);
  for (const Register id : absorbed) absorb(id);
  return finish();
}

void SequenceWriter::store(const Store& store) {
  const Form form = plan_.tiling.form_of(axes_of(arguments_.accesses[store.access]));
  const bool is_new = slots_[store.value][form] == 0;
  const Slot slot = slot_for(store.value, form);
  // Only a copy: after arithmetic, the extra pass cost as much as it saved.
  if (const Move stream = code_.size() == 1 && is_streamed(store, form)
                              ? streaming_scatter(code_[store.value].dtype)
                              : nullptr) {
    commits_.push_back(
        {.kind = Step::Scatter, .form = form, .in = {slot}, .target = store.access, .move = stream});
    return;
  }
  const bool is_fresh = is_new && !steps_.empty() && steps_.back().out == slot &&
                        bytes_[slot - first_slot_] != 0 && steps_.back().depends == ~Axes{0} &&
                        steps_.back().kind != Step::Wrapped && is_packed(store.access, form);
  // The step that makes the value can write it to its place, unless that would spoil a second run.
  if (is_fresh && !is_loaded(store.access)) {
    bytes_[slot - first_slot_] = 0;
    steps_.insert(steps_.end() - 1, {.kind = Step::Point, .out = slot, .target = store.access});
    return;
  }
  // Or it comes last of all, where no second run is needed to tell that a fault was its own.
  if (is_fresh && steps_.back().kind == Step::Apply && program_.uses[store.value] == 1 &&
      program_.kernel.stores.size() == 1) {
    bytes_[slot - first_slot_] = 0;
    finale_ = {{.kind = Step::Point, .out = slot, .target = store.access}, steps_.back()};
    steps_.pop_back();
    return;
  }
  commits_.push_back({.kind = Step::Scatter,
                      .form = form,
                      .in = {slot},
                      .target = store.access,
                      .move = loops().scatter(code_[store.value].dtype)});
}

void SequenceWriter::absorb(Register id) { commits_.push_back(reduction_step(id, Step::Absorb)); }

Sequence SequenceWriter::finish() {
  const std::size_t commit = steps_.size();
  steps_.insert(steps_.end(), commits_.begin(), commits_.end());
  steps_.insert(steps_.end(), finale_.begin(), finale_.end());
  assign_scratch();
  return {std::move(steps_), commit, std::move(undo_), scratch_bytes_};
}

Form SequenceWriter::form_of(Register id) const { return plan_.tiling.form_of(varies_[id]); }
bool SequenceWriter::is_hoisted(Register id) const { return (varies_[id] & fastest_) == 0; }

// A thread's part of a sum may end within the rows of a tile, if those belong to different results.
bool SequenceWriter::may_cut_rows() const {
  return !plan_.tiling.reduced.empty() && plan_.tiling.form_of(plan_.ordered_axes) == kByCol;
}

bool SequenceWriter::is_packed(std::size_t access, Form form) const {
  const Place& place = plan_.places[access];
  if (form == kByRow) return place.row_stride == 1;
  if (form != kFull) return form == kUniform || place.col_stride == 1;
  // Hazard: rows that are cut short do not lie side by side.
  if (may_cut_rows()) return false;
  const std::int64_t cols = plan_.tiling.size.cols;
  return place.col_stride == 1 && place.row_stride == cols &&
         arguments_.extents[plan_.tiling.col_axis] == cols;
}

bool SequenceWriter::is_streamed(const Store& store, Form form) const {
  const DType dtype = code_[store.value].dtype;
  return footprint(arguments_.accesses[store.access], arguments_.extents, dtype) >= kStreamedBytes &&
         plan_.tiling.size.count(form) * size_of(dtype) >= kStreamedTileBytes &&
         is_packed(store.access, form) && !is_loaded(store.access);
}

bool SequenceWriter::is_loaded(std::size_t access) const {
  const auto& buffer = program_.kernel.buffer_of_access;
  return std::ranges::any_of(code_, [&](const Instruction& instruction) {
    return instruction.code == Code::Load && buffer[instruction.slot] == buffer[access];
  });
}

// The stores of a tile come one after the other. So a load that one of them takes as it is
// is copied if another could overwrite it first.
bool SequenceWriter::may_be_overwritten(Register load) const {
  const Kernel& kernel = program_.kernel;
  const auto writes_it = [&](const Store& store) {
    return kernel.buffer_of_access[store.access] == kernel.buffer_of_access[code_[load].slot];
  };
  return kernel.stores.size() > 1 && std::ranges::any_of(kernel.stores, writes_it) &&
         std::ranges::count(kernel.stores, load, &Store::value) > 0;
}

Slot SequenceWriter::new_slot(SlotHome home, std::size_t bytes) {
  plan_.slots.push_back(home);
  bytes_.push_back(bytes);
  return static_cast<Slot>(plan_.slots.size() - 1);
}

Slot SequenceWriter::new_scratch_slot(DType dtype, Form form) {
  return new_slot({}, whole_lines(plan_.tiling.size.count(form) * size_of(dtype)));
}

Slot SequenceWriter::add(Step step, Register id, Form form) {
  step.value = id;
  step.form = form;
  step.depends = is_hoisted(id) ? varies_[id] | axis_bit(Tiling::kNoAxis) : ~Axes{0};
  if (step.kind == Step::Reduce) {
    step.out = result_slot(step.target);
  } else {
    step.out = step.kind == Step::Point ? new_slot({}) : new_scratch_slot(code_[id].dtype, form);
  }
  steps_.push_back(step);
  return step.out;
}

Slot SequenceWriter::result_slot(std::size_t reducer) {
  return new_slot({-1, plan_.reducer_states[reducer] + plan_.reducers[reducer].result_offset()});
}

Slot SequenceWriter::slot_for(Register id, Form form) {
  if (slots_[id][form] != 0) return slots_[id][form];
  const Instruction& instruction = code_[id];
  if (form == form_of(id)) return slots_[id][form] = compute(id);
  const Step spread{.kind = Step::Spread,
                    .source_form = form_of(id),
                    .in = {slot_for(id, form_of(id))},
                    .move = loops().gather(instruction.dtype)};
  return slots_[id][form] = add(spread, id, form);
}

Step::Kind SequenceWriter::load_kind(Register id, Form form) const {
  if (!plan_.places[code_[id].slot].wraps.empty()) return Step::Wrapped;
  // Hazard: one store of a kernel does not overwrite what another copies.
  if (may_be_overwritten(id)) return Step::Gather;
  return is_packed(code_[id].slot, form) ? Step::Point : Step::Gather;
}

Slot SequenceWriter::compute(Register id) {
  const Instruction& instruction = code_[id];
  const Form form = form_of(id);
  switch (instruction.code) {
    case Code::Constant: return new_slot({instruction.slot, 0});
    case Code::Index: return add({.kind = Step::Count, .target = instruction.slot}, id, form);
    case Code::Load:
      return add({.kind = load_kind(id, form),
                  .target = instruction.slot,
                  .move = loops().gather(instruction.dtype)},
                 id, form);
    case Code::Lookup: {
      const Register offsets = instruction.operands[0];
      return add({.kind = Step::LookUp,
                  .source_form = form_of(offsets),
                  .in = {slot_for(offsets, form_of(offsets))},
                  .target = instruction.slot,
                  .lookup = loops().lookup(instruction.dtype)},
                 id, form);
    }
    case Code::Reduce:
      if (plan_.tiling.reduced.empty()) return add(reduction_step(id, Step::Reduce), id, form);
      return result_slot(std::ranges::find(plan_.reducer_values, id) - plan_.reducer_values.begin());
    default: break;
  }
  return add(single_step(id), id, form);
}

Uniform SequenceWriter::uniform_among(std::span<const Register> operands, Form form) const {
  Uniform uniform = 0;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (form != kUniform && form_of(operands[i]) == kUniform) uniform |= 1U << i;
  }
  return uniform;
}

std::array<Slot, kMaxArity> SequenceWriter::slots_for(std::span<const Register> operands, Form form,
                                                      Uniform uniform) {
  std::array<Slot, kMaxArity> slots{};
  // In the kernel's order, which keeps few values alive at once.
  SmallVector<std::size_t, kMaxArity> order;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    std::size_t position = order.size();
    while (position > 0 && operands[order[position - 1]] > operands[i]) --position;
    order.insert(position, i);
  }
  for (const std::size_t i : order)
    slots[i] = slot_for(operands[i], (uniform >> i & 1U) != 0 ? kUniform : form);
  return slots;
}

Step SequenceWriter::single_step(Register id) {
  const Instruction& instruction = code_[id];
  const std::span operands(instruction.operands.data(), instruction.arity());
  const DType dtype = code_[operands.back()].dtype;
  if (const Loop loop = program_.kernel.fast_math ? loops().approximation(instruction.op, dtype) : nullptr)
    return {.in = slots_for(operands, form_of(id), 0), .loop = loop};
  Uniform uniform = uniform_among(operands, form_of(id));
  Loop loop = instruction.op == Op::Cast ? loops().cast(dtype, instruction.dtype)
                                         : loops().elementwise(instruction.op, dtype, uniform);
  if (loop == nullptr) {
    uniform = 0;
    loop = loops().elementwise(instruction.op, dtype, uniform);
  }
  ensure(loop != nullptr, "an operation has no loop");
  return {.in = slots_for(operands, form_of(id), uniform), .loop = loop};
}

// Booleans are counted as they are, not widened first.
Register SequenceWriter::reduced_operand(Register id) const {
  const Instruction& cast = code_[code_[id].operands[0]];
  const bool counts = has_axis(program_.kernel.reduced, plan_.tiling.col_axis) && cast.code == Code::Apply &&
                      cast.op == Op::Cast &&
                      loops().fold(code_[id].reduction, code_[cast.operands[0]].dtype, cast.dtype) != nullptr;
  return counts ? cast.operands[0] : code_[id].operands[0];
}

// The sequences of a plan share their reducers.
Step SequenceWriter::reduction_step(Register id, Step::Kind kind) {
  const Instruction& instruction = code_[id];
  const Form along = plan_.tiling.form_of(program_.kernel.reduced);
  const Register operand = reduced_operand(id);
  const Form form = form_of(operand) | along;
  const Slot tile = slot_for(operand, form);
  const auto reducer = std::ranges::find(plan_.reducer_values, id) - plan_.reducer_values.begin();
  if (reducer == std::ssize(plan_.reducers)) {
    plan_.reducers.emplace_back(instruction.reduction, code_[operand].dtype, instruction.dtype, form, along,
                                plan_.tiling.size, plan_.tiling.reduced_length);
    plan_.reducer_states.push_back(reserve_scratch(plan_, plan_.reducers.back().state_bytes()));
    plan_.reducer_values.push_back(id);
  }
  return {.kind = kind, .in = {tile}, .target = static_cast<std::uint16_t>(reducer), .value = id};
}

// Those that have scratch memory.
SmallVector<Slot, 8> SequenceWriter::slots_of(const Step& step, bool outputs) const {
  SmallVector<Slot, 8> slots;
  const auto consider = [&](Slot slot, bool is_output) {
    if (is_output == outputs && slot != 0 && bytes_[slot - first_slot_] != 0) slots.push_back(slot);
  };
  if (step.kind == Step::Compiled) {
    for (const CompiledLoop::Port& port : plan_.compiled_loops[step.target].ports)
      consider(port.slot, port.is_output);
    return slots;
  }
  for (const Slot slot : step.in) consider(slot, false);
  consider(step.out, true);
  return slots;
}

// A value's memory is reused after its last use, unless the value is kept from one tile to the next.
void SequenceWriter::assign_scratch() {
  std::vector<const Step*> last_use(bytes_.size());
  std::vector<const Step*> maker(bytes_.size());
  for (const Step& step : steps_) {
    for (const Slot slot : slots_of(step, false)) last_use[slot - first_slot_] = &step;
  }
  std::vector<Slot> unused;
  const auto release = [&](const Step& step, bool only_like_result) {
    for (const Slot slot : slots_of(step, false)) {
      const std::size_t i = slot - first_slot_;
      if (last_use[i] != &step || maker[i]->depends != ~Axes{0}) continue;
      const bool is_like_result = step.kind == Step::Apply && maker[i]->form == step.form &&
                                  slots_[maker[i]->value][step.form] == slot &&
                                  code_[maker[i]->value].dtype == code_[step.value].dtype;
      if (only_like_result && !is_like_result) continue;
      last_use[i] = nullptr;
      unused.push_back(slot);
    }
  };
  for (const Step& step : steps_) {
    release(step, true);
    for (const Slot out : slots_of(step, true)) {
      const std::size_t bytes = bytes_[out - first_slot_];
      maker[out - first_slot_] = &step;
      const auto fits = [&](Slot slot) {
        return step.depends == ~Axes{0} && bytes_[slot - first_slot_] == bytes;
      };
      if (const auto found = std::find_if(unused.rbegin(), unused.rend(), fits); found != unused.rend()) {
        plan_.slots[out].offset = plan_.slots[*found].offset;
        unused.erase(std::next(found).base());
      } else {
        plan_.slots[out].offset = reserve_scratch(plan_, bytes);
        scratch_bytes_ += static_cast<std::int64_t>(bytes);
      }
    }
    release(step, false);
  }
}

}  // namespace omnum::cpu
