#include "backends/cpu/interpreter/tile_plan.h"

#include <algorithm>
#include <optional>

#include "backends/cpu/jit/compiling_writer.h"
#include "backends/cpu/thread_pool.h"

namespace omnum::cpu {
namespace {

std::vector<Place> locate(const Kernel& kernel, const KernelArguments& arguments, const Tiling& tiling) {
  std::vector<Place> places(arguments.accesses.size());
  const auto set = [&](std::size_t index, std::int64_t element_bytes, bool in_memory) {
    const Access& access = arguments.accesses[index];
    const auto along = [&](std::size_t axis) { return axis == Tiling::kNoAxis ? 0 : access.strides[axis]; };
    places[index] = {in_memory ? kernel.buffer_of_access[index] : Place::kNoBuffer,
                     element_bytes,
                     access.strides,
                     access.wraps,
                     along(tiling.row_axis),
                     along(tiling.col_axis)};
    for (std::int64_t& stride : places[index].strides) stride *= element_bytes;
    for (Wrap& wrap : places[index].wraps) wrap.by *= element_bytes;
    std::ranges::sort(places[index].wraps, {}, &Wrap::from);
  };
  for (const Instruction& instruction : kernel.code) {
    if (instruction.reads_memory()) set(instruction.slot, size_of(instruction.dtype), true);
    if (instruction.code == Code::Index) set(instruction.slot, 1, false);
  }
  for (const Store& store : kernel.stores) set(store.access, size_of(kernel.code[store.value].dtype), true);
  return places;
}

// The rest of the work may be left out only if it stores nothing, and could give no warning.
std::optional<bool> decisive_element(const TilePlan& plan, const Kernel& kernel,
                                     const KernelArguments& arguments) {
  if (plan.reducers.size() != 1 || kernel.reduced != all_axes(kernel.rank) || kernel.stores.size() != 1 ||
      std::ranges::any_of(arguments.fp_warning_masks, &FpWarningMask::faults))
    return std::nullopt;
  const Instruction& reduce = kernel.code[plan.reducer_values[0]];
  if (reduce.dtype != DType::Bool) return std::nullopt;
  return reduce.reduction == Reduction::Max || reduce.reduction == Reduction::Sum;
}

// Without a target, nothing is compiled.
TilePlan plan_with(const CpuProgram& program, const KernelArguments& arguments, const TileRequest& request,
                   const jit::Target* target) {
  const Kernel& kernel = program.kernel;
  const std::vector<Axes> moves = axes_of(arguments.accesses);
  const std::vector<Axes> varies = variation(kernel, moves);
  TilePlan plan;
  plan.tiling = choose_tiling(program, arguments, moves, request);
  plan.ordered_axes = program.rounds_by_order ? kernel.reduced : 0;
  plan.tree = program.tree;
  plan.is_watched = std::ranges::any_of(arguments.fp_warning_masks, &FpWarningMask::faults);
  plan.places = locate(kernel, arguments, plan.tiling);
  plan.slots.emplace_back();

  const bool spans_tiles = !plan.tiling.reduced.empty();
  std::vector<Store> each_tile;
  std::vector<Store> at_end;
  for (const Store& store : kernel.stores) {
    const bool is_final = spans_tiles && (moves[store.access] & kernel.reduced) == 0;
    (is_final ? at_end : each_tile).push_back(store);
  }
  std::vector<Register> absorbed;
  for (std::size_t id = 0; spans_tiles && id < kernel.code.size(); ++id) {
    if (kernel.code[id].code == Code::Reduce) absorbed.push_back(static_cast<Register>(id));
  }
  if (target != nullptr)
    plan.compiled_body =
        CompilingWriter(plan, program, arguments, varies, *target).write(each_tile, absorbed);
  plan.body = SequenceWriter(plan, program, arguments, varies).write(each_tile, absorbed);
  if (!spans_tiles) return plan;
  plan.epilogue = SequenceWriter(plan, program, arguments, varies).write(at_end, {});
  plan.decisive = decisive_element(plan, kernel, arguments);
  return plan;
}

bool copies_tiles(const Sequence& sequence) {
  return std::ranges::any_of(sequence.steps, [](const Step& step) {
    return step.form == kFull &&
           (step.kind == Step::Gather || step.kind == Step::Wrapped || step.kind == Step::Scatter);
  });
}

}  // namespace

Range TilePlan::part(std::int64_t parts, std::int64_t index) const {
  if (tree) return subtree(*tree, tiling.reduced_length, parts, index);
  return share(ordered_axes != 0 ? tiling.reduced_length : tile_count(tiling.reduced), parts, index);
}

TilePlan plan_tiles(const CpuProgram& program, const KernelArguments& arguments) {
  return plan_with(program, arguments, {}, nullptr);
}

// What goes through scratch memory is known only from a plan, so a first one is made with the largest tiles.
std::optional<TilePlan> plan_compiled_tiles(const CpuProgram& program, const KernelArguments& arguments,
                                            const jit::Target& target) {
  TileRequest request;
  if (std::ranges::none_of(program.kernel.code, breaks_ties_by_order))
    request = {.scratch_bytes = 0, .packs_long_rows = true};
  TilePlan plan = plan_with(program, arguments, request, &target);
  if (request.scratch_bytes && !plan.compiled_loops.empty()) {
    request = {divide_up(plan.compiled_body.scratch_bytes, plan.tiling.size.count(kFull)),
               !copies_tiles(plan.compiled_body)};
    plan = plan_with(program, arguments, request, &target);
  }
  if (plan.compiled_loops.empty()) return std::nullopt;
  for (CompiledLoop& loop : plan.compiled_loops) loop.function = jit::function_for(loop.source);
  return plan;
}

}  // namespace omnum::cpu
