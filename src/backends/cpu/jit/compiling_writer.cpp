#include "backends/cpu/jit/compiling_writer.h"

#include <algorithm>
#include <cstdlib>

#include "backends/cpu/jit/operations.h"

namespace omnum::cpu {
namespace {

// Vectors run across rows up to this long, if those lie side by side. Else each element is fetched by itself, which pays
// only for rows under a vector.
constexpr std::int64_t kLongestPackedRow = 12, kLongestLooseRow = 3;
// The code has a copy of the kernel for each column of a short row.
constexpr std::int64_t kMostUnrolled = 1024;
// A table that outgrows the L2 cache is left to the interpreter's loop, which prefetches.
constexpr std::int64_t kLargestTableBytes = 256 << 10;

int short_row_of(const TilePlan& plan, const Kernel& kernel, const KernelArguments& arguments) {
  const Tiling& tiling = plan.tiling;
  const std::int64_t cols = tiling.size.cols;
  if (tiling.row_axis == Tiling::kNoAxis || arguments.extents[tiling.col_axis] != cols ||
      cols * std::ssize(kernel.code) > kMostUnrolled)
    return 0;
  const bool is_packed = std::ranges::all_of(plan.places, [&](const Place& place) {
    return place.row_stride == 0 || place.col_stride == 0 ||
           (place.col_stride == 1 && place.row_stride == cols);
  });
  return cols <= (is_packed ? kLongestPackedRow : kLongestLooseRow) ? static_cast<int>(cols) : 0;
}

}  // namespace

CompilingWriter::CompilingWriter(TilePlan& plan, const CpuProgram& program, const KernelArguments& arguments,
                                 const std::vector<Axes>& varies, const jit::Target& target)
    : SequenceWriter(plan, program, arguments, varies),
      target_(target),
      short_row_(short_row_of(plan, program.kernel, arguments)) {
  plan.has_short_rows = short_row_ != 0;
}

bool CompilingWriter::is_loaded_and_stored(std::size_t access) const {
  const Kernel& kernel = program_.kernel;
  return is_loaded(access) && std::ranges::any_of(kernel.stores, [&](const Store& store) {
           return kernel.buffer_of_access[store.access] == kernel.buffer_of_access[access];
         });
}

// True if a loop should take the place where it lies. The interpreter transposes by blocks, which is quicker.
bool CompilingWriter::is_direct(std::size_t access, Form form) const {
  const Place& place = plan_.places[access];
  if (form == kByRow) return place.wraps.empty();
  if (short_row(form) != 0) return std::ranges::count(place.wraps, plan_.tiling.col_axis, &Wrap::axis) == 0;
  const std::int64_t across = std::abs(place.col_stride);
  return place.row_stride == 0 || across <= jit::kMostShuffledStride || across < std::abs(place.row_stride);
}

// True if a loop of that form would compute or load the value itself.
bool CompilingWriter::joins(Register id, Form form) const {
  const Instruction& instruction = code_[id];
  if (instruction.code == Code::Load || instruction.code == Code::Index)
    return is_direct(instruction.slot, form);
  if (form == kUniform || form_of(id) != form || is_hoisted(id) || slots_[id][form] != 0) return false;
  if (instruction.code == Code::Lookup) {
    const Range table = arguments_.accesses[instruction.slot].offset_range;
    return (table.end - table.begin) * size_of(instruction.dtype) <= kLargestTableBytes;
  }
  return instruction.code == Code::Apply &&
         jit::can_compile(target_, instruction.op, code_[instruction.operands[instruction.arity() - 1]].dtype,
                          instruction.dtype);
}

bool CompilingWriter::is_work(Register id, Form form) const {
  return code_[id].arity() > 0 && joins(id, form);
}

bool CompilingWriter::reduces_short_rows(Register id) const {
  const Instruction& reduce = code_[id];
  // From a whole vector on, the interpreter's order of elements decides which of two zeros wins.
  if (breaks_ties_by_order(reduce) && short_row_ * size_of(reduce.dtype) >= loops().vector_bytes)
    return false;
  return reduce.code == Code::Reduce && short_row_ != 0 &&
         program_.kernel.reduced == axis_bit(plan_.tiling.col_axis) && form_of(reduce.operands[0]) == kFull &&
         !is_hoisted(id) && !gives_position(reduce.reduction) && kind_of(reduce.dtype) != kComplex &&
         code_[reduce.operands[0]].dtype == reduce.dtype &&
         jit::can_compile(target_, combining_op(reduce.reduction), reduce.dtype, reduce.dtype);
}

// It first writes the steps for the inputs. Those may store a value that would have joined, so the walk is done twice.
CompilingWriter::Extent CompilingWriter::extent_of(std::span<const Register> roots, Form form) {
  const auto walk = [&] {
    Extent extent{form};
    std::vector<bool> is_needed(code_.size());
    for (const Register root : roots) is_needed[root] = true;
    for (auto id = static_cast<Register>(code_.size()); id-- > 0;) {
      if (!is_needed[id]) continue;
      const bool is_member = joins(id, form);
      (is_member ? extent.members : extent.inputs).push_back(id);
      for (std::size_t i = 0; is_member && i < code_[id].arity(); ++i)
        is_needed[code_[id].operands[i]] = true;
    }
    std::ranges::reverse(extent.members);
    std::ranges::reverse(extent.inputs);
    return extent;
  };
  for (const Register input : walk().inputs) slot_for(input, form_of(input));
  return walk();
}

// Over the tile, that the interpreter would make in the loop's place. One pass is not worth compiling.
int CompilingWriter::passes_of(const Extent& extent) const {
  const auto is_spread = [&](Register id) { return form_of(id) != kUniform && form_of(id) != extent.form; };
  const auto takes_pass = [&](Register id) {
    if (code_[id].code != Code::Load) return true;
    return is_spread(id) || !plan_.places[code_[id].slot].wraps.empty() ||
           !is_packed(code_[id].slot, form_of(id));
  };
  return static_cast<int>(std::ranges::count_if(extent.members, takes_pass) +
                          std::ranges::count_if(extent.inputs, is_spread));
}

// `consumed` has a value once for each use that the caller will write. A value with further uses is also stored.
std::vector<Register> CompilingWriter::write_values(LoopWriter& loop, const Extent& extent,
                                                    std::span<const Register> consumed) {
  std::vector<Register> registers(code_.size());
  std::vector<std::uint16_t> uses_left = program_.uses;
  for (const Register id : consumed) --uses_left[id];
  for (const Register id : extent.inputs)
    registers[id] = loop.read(slots_[id][form_of(id)], form_of(id), code_[id].dtype);
  for (const Register id : extent.members) {
    Instruction instruction = code_[id];
    for (Register& operand : std::span(instruction.operands).first(instruction.arity())) {
      --uses_left[operand];
      operand = registers[operand];
    }
    registers[id] = loop.add(instruction);
  }
  for (const Register id : extent.members) {
    if (uses_left[id] == 0 || code_[id].arity() == 0) continue;
    slots_[id][extent.form] = new_scratch_slot(code_[id].dtype, extent.form);
    loop.write(registers[id], slots_[id][extent.form]);
  }
  return registers;
}

void CompilingWriter::add_loop(LoopWriter& loop, Form form, Register root, Slot out) {
  steps_.push_back({.kind = Step::Compiled,
                    .form = form,
                    .out = out,
                    .target = static_cast<std::uint16_t>(plan_.compiled_loops.size()),
                    .value = root});
  plan_.compiled_loops.push_back(loop.finish());
}

Slot CompilingWriter::compile_row_reduction(Register id) {
  const std::span operand(code_[id].operands.data(), 1);
  const Extent extent = extent_of(operand, kFull);
  LoopWriter loop(plan_, target_, kFull, short_row_);
  const Register row = write_values(loop, extent, operand)[operand[0]];
  const Slot out = new_scratch_slot(code_[id].dtype, kByRow);
  loop.write(row, out, code_[id].reduction);
  add_loop(loop, kFull, id, out);
  return out;
}

Slot CompilingWriter::compute(Register id) {
  if (reduces_short_rows(id)) return compile_row_reduction(id);
  const Form form = form_of(id);
  if (!is_work(id, form)) return SequenceWriter::compute(id);
  const Extent extent = extent_of({&id, 1}, form);
  if (passes_of(extent) < 2) return SequenceWriter::compute(id);
  LoopWriter loop(plan_, target_, form, short_row(form));
  write_values(loop, extent, {});
  add_loop(loop, form, id, slots_[id][form]);
  return slots_[id][form];
}

void CompilingWriter::compile_stores(std::span<const Store> stores, std::span<const Register> roots,
                                     Form form) {
  const Extent extent = extent_of(roots, form);
  const auto scatters =
      std::ranges::count_if(stores, [&](const Store& each) { return !is_packed(each.access, form); });
  if (passes_of(extent) + scatters < 2) {
    for (const Store& each : stores) store(each);
    return;
  }
  LoopWriter loop(plan_, target_, form, short_row(form));
  const std::vector<Register> registers = write_values(loop, extent, roots.first(stores.size()));
  for (const auto& [value, access] : stores) {
    const DType dtype = code_[value].dtype;
    if (!is_loaded(access)) continue;
    loop.update_in_place();
    if (!plan_.is_watched) continue;
    const Slot old = new_scratch_slot(dtype, form);
    loop.write(loop.add({.code = Code::Load, .dtype = dtype, .slot = access}), old);
    undo_.push_back(
        {.kind = Step::Scatter, .form = form, .in = {old}, .target = access, .move = loops().scatter(dtype)});
  }
  for (const Store& each : stores) loop.store(registers[each.value], each.access, is_streamed(each, form));
  add_loop(loop, form, roots.front(), 0);
}

// One last loop does the stores and makes the reducers' operands. It may overwrite what other steps read, so all that it
// can't do comes first.
Sequence CompilingWriter::write(std::span<const Store> stores, std::span<const Register> absorbed) {
  const Form form = plan_.tiling.form_of(all_axes(program_.kernel.rank));
  std::vector<Store> joined;
  std::vector<Register> roots;
  for (const Store& each : stores) {
    // The interpreter shuffles narrow elements better, if that is all there is to do.
    const bool is_copy = code_[each.value].code == Code::Load && form != kUniform &&
                         form_of(each.value) == form && size_of(code_[each.value].dtype) >= 4 &&
                         joins(each.value, form);
    if ((is_work(each.value, form) || is_copy) && is_direct(each.access, form)) {
      joined.push_back(each);
      roots.push_back(each.value);
    } else {
      store(each);
    }
  }
  std::vector<Register> last;
  for (const Register id : absorbed) {
    if (!joined.empty() && is_work(reduced_operand(id), form)) {
      roots.push_back(reduced_operand(id));
      last.push_back(id);
    } else {
      absorb(id);
    }
  }
  if (!joined.empty()) compile_stores(joined, roots, form);
  for (const Register id : last) absorb(id);
  return finish();
}

}  // namespace omnum::cpu
