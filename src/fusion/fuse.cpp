#include "fusion/fuse.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

#include "runtime/system.h"

namespace omnum::schedule {
namespace {

// Past these, a kernel is cut in two. GPUs limit arguments, and processors track only so many streams.
constexpr std::size_t kMaxInstructions = 320;
constexpr std::size_t kMaxAccesses = 48;
// Bounds this file's recursion, and that of the back ends over the kernel. A thread with a small stack gets less: a level
// takes over 1 KB, and a launch needs some more beside.
constexpr std::size_t kMaxDepth = 120;
constexpr std::size_t kStackPerLevel = 4 << 10;
// An addition on a tile in the L1 cache takes as long as moving an eighth of its bytes from memory.
constexpr double kTrafficPerAddition = 1.0 / 8;
// A lookup may miss the cache, and then moves a line of 64 bytes; or it may not.
constexpr double kTrafficPerLookup = 24;
// A broadcast so short may be recomputed: the value would be nearly as large as the loop.
constexpr std::int64_t kShortAxis = 4;

bool is_generator(const PendingOp& work) {
  return std::ranges::none_of(work.inputs, [](const Input& input) { return input.value != nullptr; });
}

// The axes of `work` as functions of the loop's, worked out only if some input is not laid out like it.
class Indexer {
 public:
  Indexer(const Layout& dense, const Access& access, const Dims& extents)
      : dense_(dense), view_{access.offset, extents, access.strides} {}

  const std::optional<std::vector<Layout>>& indices() {
    if (!std::exchange(tried_, true)) indices_ = indices_into(view_, dense_);
    return indices_;
  }

  std::optional<Access> compose(const Access& input) {
    if (const auto factor = common_factor(input)) {
      Access access{input.offset + view_.offset * *factor, view_.strides};
      for (std::int64_t& stride : access.strides) stride *= *factor;
      return access;
    }
    const auto& all = indices();
    if (!all) return std::nullopt;
    Access access{input.offset, Dims(view_.rank())};
    for (std::size_t axis = 0; axis < dense_.rank(); ++axis) {
      const Layout& index = (*all)[axis];
      access.offset += index.offset * input.strides[axis];
      for (std::size_t k = 0; k < view_.rank(); ++k)
        access.strides[k] += index.strides[k] * input.strides[axis];
    }
    return access;
  }

 private:
  // If the input's strides are the value's own times a factor, it survives any reshape of the value.
  std::optional<std::int64_t> common_factor(const Access& input) const {
    std::optional<std::int64_t> factor;
    for (std::size_t axis = 0; axis < dense_.rank(); ++axis) {
      if (dense_.shape[axis] == 1) continue;
      if (!factor) factor = input.strides[axis] / dense_.strides[axis];
      if (input.strides[axis] != *factor * dense_.strides[axis]) return std::nullopt;
    }
    return factor.value_or(0);
  }

  const Layout& dense_;
  Layout view_;
  bool tried_ = false;
  std::optional<std::vector<Layout>> indices_;
};

class Lowering {
 public:
  Lowering(Node& root, const Assignment& assignment, bool may_cut)
      : root_(root), target_rank_(assignment.target.rank()), may_cut_(may_cut) {
    nest_.arguments.extents = assignment.target.shape;
    nest_.kernel.fast_math = root.work()->fast_math;
    const int source = visit(*assignment.source, assignment.source_dtype, assignment.access);
    if (!stopped_) nest_.result = cast(nest_.visits[source].result, assignment.dtype, root.work()->watch);
    nest_.kernel.rank = static_cast<std::uint8_t>(extents().size());
    nest_.target = fitted({assignment.target.offset, assignment.target.strides});
  }

  Nest take() { return std::move(nest_); }

 private:
  const Dims& extents() const { return nest_.arguments.extents; }

  // Equal accesses must compare equal, so an axis that does not move has stride zero.
  Access fitted(Access access) const {
    access.strides.resize(extents().size());
    for (std::size_t axis = 0; axis < extents().size(); ++axis) {
      if (extents()[axis] == 1) access.strides[axis] = 0;
    }
    return access;
  }

  Axes broadcast_axes(const Access& access) const {
    Axes axes = 0;
    for (std::size_t axis = 0; axis < extents().size(); ++axis) {
      if (extents()[axis] > 1 && access.strides[axis] == 0) axes |= axis_bit(axis);
    }
    return axes;
  }

  Axes row_axis() const { return target_rank_ == 0 ? 0 : axis_bit(target_rank_ - 1); }

  // Instructions

  Register emit(const Instruction& instruction, const FpWarningMask& watch = {}) {
    nest_.kernel.code.push_back(instruction);
    nest_.arguments.watches.push_back(watch);
    return static_cast<Register>(nest_.kernel.code.size() - 1);
  }

  Register emit_access(Code code, DType dtype, Node* value, const Access& access) {
    nest_.arguments.accesses.push_back(access);
    nest_.access_values.push_back(value);
    return emit(
        {.code = code, .dtype = dtype, .slot = static_cast<std::uint16_t>(nest_.access_values.size() - 1)});
  }

  Register constant(const Scalar& scalar) {
    auto& constants = nest_.arguments.constants;
    constants.push_back(scalar);
    return emit({.code = Code::Constant,
                 .dtype = scalar.dtype,
                 .slot = static_cast<std::uint16_t>(constants.size() - 1)});
  }

  Register cast(Register value, DType to, const FpWarningMask& watch) {
    const DType from = nest_.kernel.code[value].dtype;
    if (from == to) return value;
    return emit({.code = Code::Apply, .dtype = to, .op = Op::Cast, .operands = {value}},
                cast_can_fault(from, to) ? watch : FpWarningMask{});
  }

  // Values

  int visit(Node& value, DType dtype, const Access& unfitted) {
    if (stopped_) return Visit::kNone;
    Visit current{.value = &value, .dtype = dtype, .access = fitted(unfitted)};
    for (std::size_t i = 0; i < nest_.visits.size(); ++i) {
      const Visit& seen = nest_.visits[i];
      if (seen.value == &value && seen.dtype == dtype && seen.access == current.access && !seen.is_table)
        return static_cast<int>(i);
    }
    current.elements = footprint(current.access, extents(), DType::U8);
    const std::size_t start = nest_.kernel.code.size();
    ++depth_;
    const bool fused =
        value.work() != nullptr && (&value == &root_ || is_worth_fusing(current)) && fuse(current);
    --depth_;
    if (stopped_) return Visit::kNone;
    current.access = fitted(current.access);
    if (!fused) load(current);
    current.cost = current.own_cost;
    for (const int input : current.inputs)
      current.cost += input == Visit::kNone ? 0 : nest_.visits[input].cost;
    if (fused && &value != &root_) check_size(value, nest_.kernel.code.size() - start);
    nest_.visits.push_back(std::move(current));
    return static_cast<int>(nest_.visits.size() - 1);
  }

  void load(Visit& current) {
    if (current.value->work() != nullptr) nest_.needs.push_back(current.value);
    current.loaded = true;
    current.result = emit_access(Code::Load, current.dtype, current.value, current.access);
    current.own_cost = static_cast<double>(current.elements * size_of(current.dtype));
  }

  // When the kernel is full, the largest part of it that is complete becomes a kernel of its own.
  void check_size(Node& value, std::size_t instructions) {
    if (instructions >= largest_size_) {
      largest_size_ = instructions;
      largest_ = &value;
    }
    if (nest_.kernel.code.size() <= kMaxInstructions && nest_.access_values.size() <= kMaxAccesses) return;
    nest_.needs.push_back(largest_);
    stopped_ = true;
  }

  bool is_worth_fusing(const Visit& current) const {
    const PendingOp& work = *current.value->work();
    const PendingOp& root = *root_.work();
    if (!work.can_be_fused() || work.dtype != current.dtype || depth_ > max_depth_) return false;
    if (is_generator(work)) return true;
    if (work.device != root.device || work.fast_math != root.fast_math) return false;
    return broadcast_is_free(current.access) && !is_costly_to_repeat(current);
  }

  // Back ends compute a value once for a row, or once for a reduction; along other axes they'd repeat it.
  bool broadcast_is_free(const Access& access) const {
    const Axes axes = broadcast_axes(access);
    if (axes == 0 || axes == nest_.kernel.reduced) return true;
    return axes == row_axis() && (nest_.kernel.reduced == 0 || extents()[target_rank_ - 1] <= kShortAxis);
  }

  // A stencil reads its input through many accesses: fusing that each time would multiply with each step.
  bool is_costly_to_repeat(const Visit& current) const {
    const auto element_bytes = static_cast<double>(size_of(current.dtype));
    std::int64_t elements = current.elements;
    bool costly = false;
    for (const Visit& seen : nest_.visits) {
      if (seen.value != current.value) continue;
      elements += seen.elements;
      costly |= seen.loaded || seen.cost > 1.5 * element_bytes * static_cast<double>(seen.elements);
    }
    return costly && elements > current.value->work()->layout.size();
  }

  // False if the value can't be fused, and then nothing was emitted.
  bool fuse(Visit& current) {
    const PendingOp& work = *current.value->work();
    Indexer indexer(work.layout, current.access, extents());
    if (work.kind == PendingOp::Map) return fuse_map(current, work, indexer);
    if (work.kind == PendingOp::Reduce) return fuse_reduction(current, work, indexer);
    if (work.kind == PendingOp::Lookup) return fuse_lookup(current, work, indexer);
    if (work.kind == PendingOp::Pieces) return fuse_pieces(current, work, indexer);
    current.result = emit_access(Code::Index, DType::I64, nullptr, current.access);
    return true;
  }

  Register read(Visit& reader, std::size_t position, const Input& input, const Access& access, DType as,
                const FpWarningMask& watch) {
    if (!input.value) return cast(constant(input.constant), as, watch);
    const int source = visit(*input.value, input.dtype, access);
    if (stopped_) return 0;
    if (std::ranges::find(reader.inputs, source) == reader.inputs.end()) reader.inputs[position] = source;
    return cast(nest_.visits[source].result, as, watch);
  }

  static double cost_of(Op op, DType dtype, std::int64_t elements) {
    return static_cast<double>(elements * size_of(dtype) * info(op).cost) * kTrafficPerAddition;
  }

  bool fuse_map(Visit& current, const PendingOp& work, Indexer& indexer) {
    std::array<Access, kMaxArity> accesses;
    for (std::size_t i = 0; i < work.inputs.size(); ++i) {
      if (!work.inputs[i].value) continue;
      const std::optional<Access> access = indexer.compose(work.inputs[i].access);
      if (!access) return false;
      accesses[i] = *access;
    }
    const DType arithmetic = arithmetic_dtype(work.op, work.operands);
    Instruction apply{.code = Code::Apply, .dtype = result_dtype(work.op, arithmetic), .op = work.op};
    for (std::size_t i = 0; i < work.inputs.size(); ++i) {
      const Register operand =
          read(current, i, work.inputs[i], accesses[i], operand_dtype(work.op, work.operands, i), work.watch);
      if (stopped_) return true;
      apply.operands[i] = cast(operand, operand_dtype(work.op, arithmetic, i), work.watch);
    }
    const Register result = work.op == Op::Cast
                                ? apply.operands[0]
                                : emit(apply, can_fault(work.op, arithmetic) ? work.watch : FpWarningMask{});
    current.result = cast(result, work.dtype, work.watch);
    current.own_cost = cost_of(work.op, arithmetic, current.elements);
    return true;
  }

  bool fuse_lookup(Visit& current, const PendingOp& work, Indexer& indexer) {
    const Input& table = work.inputs[1];
    const std::optional<Access> of_offsets = indexer.compose(work.inputs[0].access);
    std::optional<Access> access = indexer.compose(table.access);
    if (!of_offsets || !access) return false;
    const Register offset = read(current, 0, work.inputs[0], *of_offsets, DType::I64, {});
    if (stopped_) return true;
    access->offset_range = table.access.offset_range;
    Visit looked{.value = table.value.get(),
                 .dtype = table.dtype,
                 .access = fitted(*access),
                 .is_table = true,
                 .elements = current.elements};
    load(looked);
    Instruction& instruction = nest_.kernel.code[looked.result];
    instruction.code = Code::Lookup;
    instruction.operands = {offset};
    looked.cost = looked.own_cost;
    current.result = looked.result;
    current.own_cost = kTrafficPerLookup * static_cast<double>(current.elements);
    current.inputs[1] = static_cast<int>(nest_.visits.size());
    nest_.visits.push_back(std::move(looked));
    return true;
  }

  // A nest has one set of reduced axes. A reduction brings its own, shares those that there are, or takes
  // the target's rows, along which its result is then broadcast.
  bool claim_reduced_axes(const PendingOp& work, Axes broadcast) {
    Kernel& kernel = nest_.kernel;
    if (broadcast == 0) {
      if (kernel.reduced != 0 || extents().size() + work.reduced.size() >= kMaxRank) return false;
      for (const std::int64_t extent : work.reduced) {
        kernel.reduced |= axis_bit(extents().size());
        nest_.arguments.extents.push_back(extent);
      }
      for (Access& access : nest_.arguments.accesses) access = fitted(access);
      for (Visit& seen : nest_.visits) seen.access = fitted(seen.access);
      return true;
    }
    if (broadcast != (kernel.reduced != 0 ? kernel.reduced : row_axis())) return false;
    const std::int64_t* first = extents().begin() + std::countr_zero(broadcast);
    if (Dims(first, first + std::popcount(broadcast)) != work.reduced) return false;
    const bool is_staged = within_reduction_ || broadcast == row_axis();
    const bool is_row = work.reduced.size() == 1 && work.reduced[0] <= kMaxFusedRow &&
                        std::abs(work.inputs[0].access.strides.back()) == 1;
    if (is_staged && !is_row) return false;
    kernel.reduced = broadcast;
    return true;
  }

  bool fuse_reduction(Visit& current, const PendingOp& work, Indexer& indexer) {
    const Input& input = work.inputs[0];
    std::optional<Access> access = indexer.compose(input.access);
    if (!access || !claim_reduced_axes(work, broadcast_axes(current.access))) return false;
    access->strides.resize(extents().size());
    std::copy_n(input.access.strides.begin() + work.layout.rank(), work.reduced.size(),
                access->strides.begin() + std::countr_zero(nest_.kernel.reduced));
    const bool was_within = std::exchange(within_reduction_, true);
    const Register element = read(current, 0, input, *access, work.operands, work.watch);
    within_reduction_ = was_within;
    if (stopped_) return true;
    const Op op = combining_op(work.reduction);
    const DType arithmetic = arithmetic_dtype(op, work.operands);
    const Instruction reduce{.code = Code::Reduce,
                             .dtype = gives_position(work.reduction) ? DType::I64 : arithmetic,
                             .reduction = work.reduction,
                             .operands = {cast(element, arithmetic, work.watch)}};
    current.result =
        cast(emit(reduce, can_fault(op, arithmetic) ? work.watch : FpWarningMask{}), work.dtype, work.watch);
    current.own_cost = cost_of(op, arithmetic, current.elements * product(work.reduced));
    return true;
  }

  bool fuse_pieces(Visit& current, const PendingOp& work, Indexer& indexer) {
    const auto& found = indexer.indices();
    if (!found) return false;
    const std::vector<Layout>& indices = *found;
    const auto holds_first = [&](const Box& box) {
      for (std::size_t axis = 0; axis < indices.size(); ++axis) {
        const std::int64_t index = indices[axis].offset - box.start[axis];
        if (index < 0 || index >= box.shape[axis]) return false;
      }
      return true;
    };
    const auto box = std::ranges::find_if(work.boxes, holds_first);
    const Input& input = work.inputs[box - work.boxes.begin()];
    Access from_origin = input.access;
    for (std::size_t axis = 0; axis < indices.size(); ++axis) {
      const Range inside{box->start[axis], box->start[axis] + box->shape[axis]};
      const Range wanted = reach(indices[axis]);
      if (wanted.begin < inside.begin || wanted.end > inside.end) {
        return (may_cut_ || current.value == &root_) && cut_at_edge(indices[axis], inside);
      }
      from_origin.offset -= box->start[axis] * input.access.strides[axis];
    }
    const std::optional<Access> access = indexer.compose(from_origin);
    if (!access) return false;
    current.result = read(current, 0, input, *access, work.dtype, work.watch);
    return true;
  }

  // Possible if the index follows a single loop, and that is not reduced.
  bool cut_at_edge(const Layout& index, const Range& inside) {
    const auto moves = [](std::int64_t stride) { return stride != 0; };
    const auto axis =
        static_cast<std::size_t>(std::ranges::find_if(index.strides, moves) - index.strides.begin());
    if (std::ranges::count_if(index.strides, moves) != 1 || has_axis(nest_.kernel.reduced, axis))
      return false;
    const std::int64_t stride = index.strides[axis];
    const std::int64_t room = stride > 0 ? inside.end - 1 - index.offset : index.offset - inside.begin;
    nest_.cut = Cut{axis, room / std::abs(stride) + 1};
    stopped_ = true;
    return true;
  }

  Node& root_;
  std::size_t target_rank_;
  bool may_cut_;
  Nest nest_;
  std::size_t depth_ = 0;
  // An update needs two levels to reach its operands.
  std::size_t max_depth_ = std::clamp<std::size_t>(system::stack_left() / kStackPerLevel, 2, kMaxDepth);
  bool within_reduction_ = false;
  bool stopped_ = false;
  Node* largest_ = nullptr;
  std::size_t largest_size_ = 0;
};

}  // namespace

Nest lower(Node& root, const Assignment& assignment, bool may_cut) {
  return Lowering(root, assignment, may_cut).take();
}

}  // namespace omnum::schedule
