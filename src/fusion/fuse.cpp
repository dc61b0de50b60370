#include "fusion/fuse.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

#include "fusion/materialize.h"

namespace omnum::fusion {
namespace {

// Past these, a kernel is cut in two. GPUs limit arguments, and processors track only so many streams.
constexpr std::size_t kMaxInstructions = 448;  // besides the constants
constexpr std::size_t kMaxConstants = 320;
constexpr std::size_t kMaxAccesses = 48;
// Lists start with room for so many values.
constexpr std::size_t kUsualNest = 16;
// A broadcast so short may be recomputed: the stored value would be nearly as large as the loop.
constexpr std::int64_t kShortAxis = 4;
// On a GPU one group has a whole fused row. So many groups use much of a card's bandwidth, and one gets through a row of
// this length in the time of the launches that it saves.
constexpr std::int64_t kManyRows = 32, kQuickRow = 1 << 15;

constexpr const char* kIsFull = "the kernel that reads it is full";
constexpr const char* kIsNotAffine = "it is read in an order that its own inputs can't follow";

class Fuser {
 public:
  Fuser(const Subgraph& graph, std::span<const VertexId> roots, std::span<const Assignment> assignments,
        bool may_cut)
      : graph_(graph),
        roots_(roots),
        leader_(graph[roots.back()]),
        target_rank_(assignments[0].target.layout.rank()),
        may_cut_(may_cut),
        first_visit_(graph.vertices.size(), Visit::kNone) {
    nest_.arguments.extents = assignments[0].target.layout.shape;
    nest_.kernel.fast_math = leader_.work.fast_math;
    nest_.visits.reserve(kUsualNest);
    next_visit_.reserve(kUsualNest);
    nest_.kernel.code.reserve(kUsualNest);
    nest_.arguments.fp_warning_masks.reserve(kUsualNest);
    for (const Assignment& assignment : assignments) {
      assigned_ = assignment.source.vertex == assignment.output ? assignment.output : kNoVertex;
      const int source = visit(assignment.source, assignment.source.access);
      if (stopped_) return;
      const Operation& writer = graph[assignment.writer].work;
      const Layout& target = assignment.target.layout;
      nest_.stores.push_back({assignment.output,
                              cast(nest_.visits[source].result, writer.dtype, writer.fp_warning_mask),
                              {target.offset, target.strides},
                              assignment.target.binding});
    }
    for (NestStore& store : nest_.stores) store.access = fitted(store.access);
    nest_.kernel.rank = static_cast<std::uint8_t>(extents().size());
  }

  Nest take() { return std::move(nest_); }

 private:
  const Dims& extents() const { return nest_.arguments.extents; }
  Read read_of(const Visit& visit) const { return {visit.access, extents()}; }
  void keep_distance(Binding a, Binding b = 0) { nest_.guards.keep_distance(graph_.bindings, a, b); }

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

  Register append(const Instruction& instruction, const FpWarningMask& fp_warning_mask = {}) {
    nest_.kernel.code.push_back(instruction);
    nest_.arguments.fp_warning_masks.push_back(fp_warning_mask);
    return static_cast<Register>(nest_.kernel.code.size() - 1);
  }

  // Each use of a constant has an instruction of its own. Else a kernel's structure would change, and it would be
  // compiled again, whenever two of a loop's scalars happened to be equal.
  bool are_equal(const Instruction& a, const Instruction& b) {
    if (a.code != b.code || a.op != b.op || a.dtype != b.dtype || a.reduction != b.reduction) return false;
    const std::vector<Instruction>& code = nest_.kernel.code;
    const auto binding = [&](Register id) { return nest_.constants[code[id].slot]; };
    const auto are_constants = [&](std::size_t i) {
      return code[a.operands[i]].code == Code::Constant && code[b.operands[i]].code == Code::Constant;
    };
    bool shares_operand = false;
    for (std::size_t i = 0; i < a.arity(); ++i) {
      shares_operand |= a.operands[i] == b.operands[i];
      if (a.operands[i] != b.operands[i] && !are_constants(i)) return false;
    }
    for (std::size_t i = 0; shares_operand && i < a.arity(); ++i) {
      if (a.operands[i] != b.operands[i] &&
          !nest_.guards.are_equal_constants(graph_.bindings, binding(a.operands[i]), binding(b.operands[i])))
        return false;
    }
    return shares_operand;
  }

  // A common subexpression is computed once.
  Register emit(const Instruction& instruction, const FpWarningMask& fp_warning_mask) {
    const std::vector<Instruction>& code = nest_.kernel.code;
    // An equal one would come after the operands that they share.
    std::size_t first = 0;
    for (const Register operand : std::span(instruction.operands).first(instruction.arity())) {
      if (code[operand].code != Code::Constant) first = std::max<std::size_t>(first, operand);
    }
    if (first == 0)
      first = *std::ranges::min_element(std::span(instruction.operands).first(instruction.arity()));
    for (std::size_t id = code.size(); id-- > first;) {
      if (nest_.arguments.fp_warning_masks[id].faults == fp_warning_mask.faults &&
          are_equal(code[id], instruction))
        return static_cast<Register>(id);
    }
    return append(instruction, fp_warning_mask);
  }

  Register emit_access(Code code, DType dtype, const AccessSource& source, const Access& access) {
    nest_.arguments.accesses.push_back(access);
    nest_.sources.push_back(source);
    return append(
        {.code = code, .dtype = dtype, .slot = static_cast<std::uint16_t>(nest_.sources.size() - 1)});
  }

  Register constant(const Edge& edge) {
    nest_.constants.push_back(edge.binding);
    return append({.code = Code::Constant,
                   .dtype = edge.dtype,
                   .slot = static_cast<std::uint16_t>(nest_.constants.size() - 1)});
  }

  Register cast(Register value, DType to, const FpWarningMask& fp_warning_mask) {
    const DType from = nest_.kernel.code[value].dtype;
    if (from == to) return value;
    return emit({.code = Code::Apply, .dtype = to, .op = Op::Cast, .operands = {value}},
                cast_can_fault(from, to) ? fp_warning_mask : FpWarningMask{});
  }

  // Vertices

  // `access` replaces the edge's own, and leads from the loop's indices.
  int visit(const Edge& edge, const Access& access) {
    if (stopped_) return Visit::kNone;
    Visit current{
        .vertex = edge.vertex, .dtype = edge.dtype, .access = fitted(access), .binding = edge.binding};
    for (int i = first_visit_[current.vertex]; i != Visit::kNone; i = next_visit_[i]) {
      const Visit& seen = nest_.visits[i];
      if (seen.dtype != current.dtype || seen.access != current.access || seen.is_table ||
          (seen.loaded && current.vertex == assigned_))
        continue;
      // Only the reduction of a short row can be used within another reduction.
      if (within_reduction_ && !reduces_rows_ && uses_reduction(seen)) continue;
      // Hazard: two reads share a load only while their offsets are equal.
      keep_distance(seen.binding, current.binding);
      return i;
    }
    current.elements = footprint(current.access, extents(), DType::U8);
    const Vertex& vertex = graph_[current.vertex];
    const std::size_t start = nest_.kernel.code.size();
    ++depth_;
    const char* obstacle =
        vertex.is_pending && current.vertex != assigned_ ? obstacle_to_fusing(current) : nullptr;
    if (vertex.is_pending && obstacle == nullptr) obstacle = compute(current);
    --depth_;
    if (stopped_) return Visit::kNone;
    current.access = fitted(current.access);
    if (!vertex.is_pending || obstacle != nullptr) load(current, obstacle);
    current.cost = current.own_cost;
    for (const int input : current.inputs)
      current.cost += input == Visit::kNone ? 0 : nest_.visits[input].cost;
    if (!current.loaded) check_size(current.vertex, nest_.kernel.code.size() - start);
    return keep(std::move(current));
  }

  int keep(Visit&& visit) {
    next_visit_.push_back(Visit::kNone);
    int* link = &first_visit_[visit.vertex];
    while (*link != Visit::kNone) link = &next_visit_[*link];
    *link = static_cast<int>(nest_.visits.size());
    nest_.visits.push_back(std::move(visit));
    return *link;
  }

  bool uses_reduction(const Visit& seen) const { return stages_of(nest_.kernel)[seen.result] > 0; }

  void load(Visit& current, const char* why) {
    if (graph_[current.vertex].is_pending) nest_.must_materialize.push_back({current.vertex, why});
    current.loaded = true;
    current.result = emit_access(Code::Load, current.dtype,
                                 {current.vertex, current.binding, current.is_table}, current.access);
    current.own_cost = static_cast<double>(current.elements * size_of(current.dtype));
  }

  // When the kernel is full, the largest part of it that is complete becomes a kernel of its own.
  void check_size(VertexId vertex, std::size_t instructions) {
    if (vertex == roots_.back()) return;
    if (instructions >= largest_size_) {
      largest_size_ = instructions;
      largest_ = vertex;
    }
    if (nest_.kernel.code.size() - nest_.constants.size() <= kMaxInstructions &&
        nest_.constants.size() <= kMaxConstants && nest_.sources.size() + nest_.stores.size() <= kMaxAccesses)
      return;
    nest_.must_materialize.push_back({largest_, kIsFull});
    stopped_ = true;
  }

  // Null if the vertex should be computed here. Else the reason to store it.
  const char* obstacle_to_fusing(const Visit& current) const {
    const Vertex& vertex = graph_[current.vertex];
    const Operation& work = vertex.work;
    if (vertex.why_stored != nullptr &&
        (vertex.feeds_stencil || !std::ranges::binary_search(roots_, current.vertex)) &&
        !is_generator(vertex))
      return vertex.why_stored;
    if (work.dtype != current.dtype) return "it is read as another dtype";
    if (depth_ > graph_.options.max_depth) return kIsFull;
    if (is_generator(vertex)) return nullptr;
    if (work.device != leader_.work.device || work.fast_math != leader_.work.fast_math)
      return "its reader has another device, or another setting of fast_math";
    if (!broadcast_is_free(current.access)) return "it is broadcast, and would be computed again and again";
    return is_costly_to_repeat(current) ? kFeedsStencil : nullptr;
  }

  // Back ends compute a value once for a row, or once for a reduction; along other axes they'd repeat it.
  bool broadcast_is_free(const Access& access) const {
    const Axes axes = broadcast_axes(access);
    if (axes == 0 || axes == nest_.kernel.reduced) return true;
    return axes == row_axis() && (nest_.kernel.reduced == 0 || extents()[target_rank_ - 1] <= kShortAxis);
  }

  // A stencil reads its input through many accesses: fusing that each time would multiply with each step.
  bool is_costly_to_repeat(const Visit& current) const {
    const std::int64_t element_bytes = size_of(current.dtype);
    std::int64_t elements = current.elements;
    bool costly = false;
    for (int i = first_visit_[current.vertex]; i != Visit::kNone; i = next_visit_[i]) {
      const Visit& seen = nest_.visits[i];
      elements += seen.elements;
      costly |= seen.loaded || seen.cost > kCheapTraffic * static_cast<double>(element_bytes * seen.elements);
    }
    return costly && elements * element_bytes > graph_[current.vertex].bytes;
  }

  // These give the reason if the vertex can't be computed here, and then they have emitted nothing.
  const char* compute(Visit& current) {
    const Vertex& vertex = graph_[current.vertex];
    if (vertex.work.kind == Operation::Update) return compute_update(current, vertex);
    // Hazard: the inputs' accesses follow from the offset of this one.
    keep_distance(current.binding);
    switch (vertex.work.kind) {
      case Operation::Map: return compute_map(current, vertex);
      case Operation::Reduce: return compute_reduction(current, vertex);
      case Operation::Lookup: return compute_lookup(current, vertex);
      case Operation::Pieces: return compute_pieces(current, vertex);
      case Operation::Roll:
        return forward(
            current, vertex.inputs[0],
            follow_roll(read_of(current), vertex.work.layout, vertex.work.along, vertex.inputs[0].access));
      default: break;
    }
    if (!current.access.wraps.empty()) return kIsNotAffine;
    current.result = emit_access(Code::Index, DType::I64, {}, current.access);
    return nullptr;
  }

  Register read(Visit& reader, std::size_t position, const Edge& input, const Access& access, DType as,
                const FpWarningMask& fp_warning_mask) {
    if (input.vertex == kNoVertex) return cast(constant(input), as, fp_warning_mask);
    const int source = visit(input, access);
    if (stopped_) return 0;
    if (std::ranges::find(reader.inputs, source) == reader.inputs.end()) reader.inputs[position] = source;
    return cast(nest_.visits[source].result, as, fp_warning_mask);
  }

  // For a vertex whose elements are those of one input.
  const char* forward(Visit& current, const Edge& input, const std::optional<Access>& access) {
    if (!access) return kIsNotAffine;
    current.result =
        read(current, 0, input, *access, current.dtype, graph_[current.vertex].work.fp_warning_mask);
    return nullptr;
  }

  static double cost_of(Op op, DType dtype, std::int64_t elements) {
    return static_cast<double>(elements * size_of(dtype) * info(op).cost) * kTrafficPerAddition;
  }

  const char* compute_map(Visit& current, const Vertex& vertex) {
    const Operation& work = vertex.work;
    std::array<Access, kMaxArity> accesses;
    for (std::size_t i = 0; i < vertex.inputs.size(); ++i) {
      if (vertex.inputs[i].vertex == kNoVertex) continue;
      std::optional<Access> access = follow(read_of(current), work.layout, vertex.inputs[i].access);
      if (!access) return kIsNotAffine;
      accesses[i] = std::move(*access);
    }
    const DType arithmetic = arithmetic_dtype(work.op, work.operands);
    Instruction apply{.code = Code::Apply, .dtype = result_dtype(work.op, arithmetic), .op = work.op};
    for (std::size_t i = 0; i < vertex.inputs.size(); ++i) {
      const Register operand = read(current, i, vertex.inputs[i], accesses[i],
                                    operand_dtype(work.op, work.operands, i), work.fp_warning_mask);
      if (stopped_) return nullptr;
      apply.operands[i] = cast(operand, operand_dtype(work.op, arithmetic, i), work.fp_warning_mask);
    }
    const Register result =
        work.op == Op::Cast
            ? apply.operands[0]
            : emit(apply, can_fault(work.op, arithmetic) ? work.fp_warning_mask : FpWarningMask{});
    current.result = cast(result, work.dtype, work.fp_warning_mask);
    current.own_cost = cost_of(work.op, arithmetic, current.elements);
    return nullptr;
  }

  const char* compute_lookup(Visit& current, const Vertex& vertex) {
    const Edge& table = vertex.inputs[1];
    const std::optional<Access> of_offsets =
        follow(read_of(current), vertex.work.layout, vertex.inputs[0].access);
    const std::optional<Access> access = follow(read_of(current), vertex.work.layout, table.access);
    if (!of_offsets || !access || !access->wraps.empty()) return kIsNotAffine;
    const Register offset = read(current, 0, vertex.inputs[0], *of_offsets, DType::I64, {});
    if (stopped_) return nullptr;
    Visit looked{.vertex = table.vertex,
                 .dtype = table.dtype,
                 .access = fitted(*access),
                 .binding = table.binding,
                 .is_table = true,
                 .elements = current.elements};
    load(looked, "an index may pick any of its elements");
    Instruction& instruction = nest_.kernel.code[looked.result];
    instruction.code = Code::Lookup;
    instruction.operands = {offset};
    looked.cost = looked.own_cost;
    current.result = looked.result;
    current.own_cost = kTrafficPerLookup * static_cast<double>(current.elements);
    current.inputs[1] = keep(std::move(looked));
    return nullptr;
  }

  // True if a reduction's rows may stay in one kernel with the work that uses their results.
  bool suits_one_pass(const Operation& work) const {
    const std::int64_t length = work.along[0];
    return length <= kMaxFusedRow || (graph_.options.reduces_on_gpu && length <= kMaxGpuFusedRow &&
                                      (length <= kQuickRow || work.layout.size() >= kManyRows));
  }

  // A nest has one set of reduced axes. A reduction brings its own, shares those that there are, or takes
  // the target's rows, along which its result is then broadcast.
  bool claim_reduced_axes(const Vertex& vertex, Axes broadcast) {
    const Dims& reduced = vertex.work.along;
    Kernel& kernel = nest_.kernel;
    const bool is_row = reduced.size() == 1 && suits_one_pass(vertex.work) &&
                        std::abs(vertex.inputs[0].access.strides.back()) == 1;
    if (kernel.reduced == 0) reduces_rows_ = is_row;
    if (broadcast == 0) {
      if (kernel.reduced != 0 || extents().size() + reduced.size() >= kMaxRank) return false;
      for (const std::int64_t extent : reduced) {
        kernel.reduced |= axis_bit(extents().size());
        nest_.arguments.extents.push_back(extent);
      }
      for (Access& access : nest_.arguments.accesses) access = fitted(access);
      for (Visit& seen : nest_.visits) seen.access = fitted(seen.access);
      return true;
    }
    if (broadcast != (kernel.reduced != 0 ? kernel.reduced : row_axis())) return false;
    const std::int64_t* first = extents().begin() + std::countr_zero(broadcast);
    if (Dims(first, first + std::popcount(broadcast)) != reduced) return false;
    const bool is_staged = within_reduction_ || broadcast == row_axis();
    if (is_staged && !is_row) return false;
    kernel.reduced = broadcast;
    return true;
  }

  const char* compute_reduction(Visit& current, const Vertex& vertex) {
    const Operation& work = vertex.work;
    const Edge& input = vertex.inputs[0];
    std::optional<Access> access = follow(read_of(current), work.layout, input.access);
    if (!access) return kIsNotAffine;
    if (!claim_reduced_axes(vertex, broadcast_axes(current.access)))
      return "it is a reduction, and its reader's loops have other axes";
    access->strides.resize(extents().size());
    std::copy_n(input.access.strides.begin() + work.layout.rank(), work.along.size(),
                access->strides.begin() + std::countr_zero(nest_.kernel.reduced));
    const bool was_within = std::exchange(within_reduction_, true);
    const Register element = read(current, 0, input, *access, work.operands, work.fp_warning_mask);
    within_reduction_ = was_within;
    if (stopped_) return nullptr;
    const Op op = combining_op(work.reduction);
    const DType arithmetic = arithmetic_dtype(op, work.operands);
    const Instruction reduce{.code = Code::Reduce,
                             .dtype = gives_position(work.reduction) ? DType::I64 : arithmetic,
                             .reduction = work.reduction,
                             .operands = {cast(element, arithmetic, work.fp_warning_mask)}};
    current.result = cast(emit(reduce, can_fault(op, arithmetic) ? work.fp_warning_mask : FpWarningMask{}),
                          work.dtype, work.fp_warning_mask);
    current.own_cost = cost_of(op, arithmetic, current.elements * product(work.along));
    return nullptr;
  }

  const char* compute_pieces(Visit& current, const Vertex& vertex) {
    const Operation& work = vertex.work;
    const Dims first = index_of_element(current.access.offset, work.layout);
    const auto box = std::ranges::find_if(work.boxes, [&](const Box& each) {
      for (std::size_t axis = 0; axis < first.size(); ++axis) {
        if (first[axis] < each.start[axis] || first[axis] >= each.start[axis] + each.shape[axis])
          return false;
      }
      return true;
    });
    const std::variant<Side, Cut> side = side_of(read_of(current), work.layout, *box);
    if (const Cut* const cut = std::get_if<Cut>(&side)) return stop_to_cut(*cut);
    if (std::get<Side>(side) != Side::Inside) return kIsNotAffine;
    const Edge& input = vertex.inputs[box - work.boxes.begin()];
    return forward(current, input, follow_box(read_of(current), work.layout, *box, input.access));
  }

  // An Update has two pieces: the elements that it writes, and the others.
  const char* compute_update(Visit& current, const Vertex& vertex) {
    const Layout& written = vertex.work.layout;
    const Edge& old = vertex.inputs[0];
    const Edge& source = vertex.inputs[1];
    const std::optional<Frame> frame = frame_of(written, vertex.bytes / size_of(current.dtype));
    if (!frame) return kIsNotAffine;
    // Hazard: a read is inside or outside a write only while their offsets are as far apart.
    keep_distance(current.binding, old.binding);
    const std::variant<Side, Cut> side = side_of(read_of(current), frame->dense, frame->box);
    // Cuts at the edges of a plane or a column would leave loops that jump through memory.
    const bool is_block =
        2 * written.size() * size_of(current.dtype) > vertex.bytes && frame->box.shape.back() > 1;
    if (const Cut* const cut = std::get_if<Cut>(&side))
      return is_block ? stop_to_cut(*cut) : vertex.why_stored;
    if (std::get<Side>(side) == Side::Unknown) return kIsNotAffine;
    current.is_outside = std::get<Side>(side) == Side::Outside;
    if (current.is_outside) return forward(current, {old.vertex, old.dtype, current.binding}, current.access);
    return forward(
        current, source,
        follow_box(read_of(current), frame->dense, frame->box, frame->access_in_box(written, source.access)));
  }

  const char* stop_to_cut(const Cut& cut) {
    if (has_axis(nest_.kernel.reduced, cut.axis)) return "a reduction reads several of its pieces";
    if (!may_cut_) return "it has too many pieces";
    nest_.cut = cut;
    stopped_ = true;
    return nullptr;
  }

  const Subgraph& graph_;
  std::span<const VertexId> roots_;
  const Vertex& leader_;
  VertexId assigned_ = kNoVertex;  // the root whose own assignment is under way
  std::size_t target_rank_;
  bool may_cut_;
  Nest nest_;
  // Each vertex's visits, as a list: the first by vertex, and the next by visit.
  std::vector<int> first_visit_, next_visit_;
  std::size_t depth_ = 0;
  bool within_reduction_ = false;
  bool reduces_rows_ = false;  // that are short and contiguous
  bool stopped_ = false;
  VertexId largest_ = kNoVertex;
  std::size_t largest_size_ = 0;
};

}  // namespace

Nest fuse(const Subgraph& graph, std::span<const VertexId> roots, std::span<const Assignment> assignments,
          bool may_cut) {
  return Fuser(graph, roots, assignments, may_cut).take();
}

}  // namespace omnum::fusion
