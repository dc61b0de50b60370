#include "fusion/materialize.h"

#include <algorithm>
#include <utility>

namespace omnum::fusion {
namespace {

// Writing to new memory moves each byte twice: in, and out again.
constexpr double kStorePrice = 2;
// However cheap a value is, it lengthens each batch that it is part of.
constexpr int kMostRecomputations = 3;
// A value so much smaller than the loop, such as a row's mean, costs next to nothing to store.
constexpr std::int64_t kMuchSmaller = 8;
// So many cheap nodes may stay pending from one batch to the next.
constexpr std::ptrdiff_t kMostLingering = 24;

// True if its readers take more elements than it has, and not all in the same order.
bool is_read_at_offsets(const Subgraph& graph, VertexId id) {
  struct Reading {
    const Edge* edge;
    const Operation* work;
  };
  SmallVector<Reading, 8> distinct;
  std::int64_t bytes = 0;
  for (const VertexId reader : graph[id].readers) {
    const Operation& work = graph[reader].work;
    for (const Edge& edge : std::span(graph[reader].inputs).subspan(work.updates() ? 1 : 0)) {
      const auto is_same = [&](const Reading& seen) {
        const bool rolls = work.kind == Operation::Roll || seen.work->kind == Operation::Roll;
        return seen.work == &work ? seen.edge->access == edge.access
                                  : !rolls && seen.edge->access == edge.access;
      };
      // A reduction and its row are left to `fuse`, which may keep both in one pass.
      if (edge.vertex != id || (work.kind != Operation::Map && work.kind != Operation::Roll) ||
          std::ranges::any_of(distinct, is_same))
        continue;
      distinct.push_back({&edge, &work});
      bytes += footprint(edge.access, work.layout.shape, edge.dtype);
    }
  }
  return bytes > graph[id].bytes && std::ranges::any_of(distinct, [&](const Reading& each) {
           return each.work->kind == Operation::Roll ||
                  each.edge->access.offset != distinct[0].edge->access.offset;
         });
}

// True if the reader takes every element of its input number `i`.
bool reads_all(const Subgraph& graph, const Vertex& reader, std::size_t i) {
  const Operation& work = reader.work;
  Dims extents = work.kind == Operation::Pieces ? work.boxes[i].shape : work.layout.shape;
  for (const std::int64_t extent : work.kind == Operation::Reduce ? work.along : Dims{})
    extents.push_back(extent);
  const Edge& edge = reader.inputs[i];
  return edge.vertex != kNoVertex && footprint(edge.access, extents, edge.dtype) >= graph[edge.vertex].bytes;
}

// True if two pieces of a concatenation, which have a nest each, would both compute all of some costly value. So it is
// with the outputs of a recurrence.
bool pieces_repeat_work(const Subgraph& graph, const Vertex& whole, std::span<const double> costs) {
  if (whole.why_stored != nullptr && pieces_share_loops(whole.work)) return false;
  std::vector<std::size_t> piece_of(graph.vertices.size(), SIZE_MAX);
  for (std::size_t piece = 0; piece < whole.inputs.size(); ++piece) {
    std::vector<VertexId> stack;
    if (reads_all(graph, whole, piece)) stack.push_back(whole.inputs[piece].vertex);
    while (!stack.empty()) {
      const VertexId id = stack.back();
      stack.pop_back();
      if (costs[id] <= kCheapTraffic || piece_of[id] == piece) continue;
      if (std::exchange(piece_of[id], piece) != SIZE_MAX) return true;
      for (std::size_t i = 0; i < graph[id].inputs.size(); ++i) {
        if (reads_all(graph, graph[id], i)) stack.push_back(graph[id].inputs[i].vertex);
      }
    }
  }
  return false;
}

const char* reason_to_store(const Subgraph& graph, const Vertex& vertex) {
  if (vertex.work.is_opaque()) return "it is a product or a routine, which fuses with nothing";
  if (vertex.demand == Demand::Now) return "it is asked for";
  if (vertex.work.kind == Operation::Update) return "it writes part of an array";
  const auto is_opaque = [&](VertexId reader) { return graph[reader].work.is_opaque(); };
  return std::ranges::any_of(vertex.readers, is_opaque) ? "a product or a routine reads it" : nullptr;
}

// What a value would take to compute again, once the draft's side outputs are stored.
struct RecomputeCost {
  double traffic = 0;
  bool pins_memory = false;  // it alone keeps stored inputs alive
  bool is_repeated = false;  // part of it was computed before, as in a loop that reads each step's result
};

class SideOutputs {
 public:
  SideOutputs(const Subgraph& graph, Draft& draft) : graph_(graph), draft_(draft) {}

  void consider(Nest& nest) {
    std::vector<RecomputeCost> costs(nest.visits.size());
    for (std::size_t i = 0; i < nest.visits.size(); ++i) {
      const Visit& visit = nest.visits[i];
      RecomputeCost& cost = costs[i] = cost_of(nest, visit, costs);
      if (visit.loaded || graph_[visit.vertex].work.kind == Operation::Update) continue;
      if (draft_.output_of(visit.vertex) == nullptr) {
        const bool whole = is_whole(graph_, nest, visit);
        if (!is_worth_keeping(nest, visit, cost, whole)) continue;
        if (whole) {
          draft_.outputs.push_back({.vertex = visit.vertex, .is_side = true});
          nest.stores.insert(nest.stores.begin(), {visit.vertex, visit.result, visit.access, 0});
        } else {
          draft_.must_materialize.push_back(
              {visit.vertex, "it keeps being recomputed, or must round only once"});
        }
      }
      cost = {.traffic = bytes_of(visit)};
    }
  }

 private:
  static double bytes_of(const Visit& visit) {
    return static_cast<double>(visit.elements * size_of(visit.dtype));
  }

  RecomputeCost cost_of(const Nest& nest, const Visit& visit,
                        const std::vector<RecomputeCost>& earlier) const {
    const Vertex& vertex = graph_[visit.vertex];
    if (visit.loaded) return {visit.own_cost, !vertex.held, !vertex.held && vertex.was_reused};
    RecomputeCost cost{visit.own_cost, false, vertex.work.times_computed > 0};
    for (const int input : visit.inputs) {
      if (input == Visit::kNone) continue;
      cost.traffic += earlier[input].traffic;
      cost.is_repeated |= earlier[input].is_repeated;
      cost.pins_memory |= earlier[input].pins_memory && !graph_[nest.visits[input].vertex].held;
    }
    return cost;
  }

  // A GPU adds in an order that follows the kernel's shape. So there a sum is computed whole and once, or it could be
  // seen with two values.
  bool rounds_by_kernel(const Operation& work) const {
    return work.kind == Operation::Reduce && is_float_sum(work.reduction, work.operands) &&
           (work.device != nullptr ? work.device != graph_.options.cpu : graph_.options.may_have_gpu);
  }

  bool is_worth_keeping(const Nest& nest, const Visit& visit, const RecomputeCost& cost, bool whole) const {
    const Vertex& vertex = graph_[visit.vertex];
    const Operation& work = vertex.work;
    if (rounds_by_kernel(work) && (!whole || !draft_.ends[visit.vertex])) return true;
    if (whole &&
        (vertex.has_unfusable_outside_reader || (vertex.why_stored != nullptr && !draft_.ends[visit.vertex])))
      return true;
    int later_uses = vertex.outside_readers;
    for (const VertexId reader : vertex.readers) {
      if (draft_.computes(reader)) continue;
      const Vertex& later = graph_[reader];
      if (whole && later.work.kind == Operation::Update && later.inputs[0].vertex == visit.vertex)
        return true;
      ++later_uses;
    }
    if (!vertex.held && later_uses == 0) return false;
    if (work.times_computed >= kMostRecomputations && cost.traffic > visit.own_cost) return true;
    if (whole && (work.is_write || (cost.pins_memory && cost.is_repeated))) return true;
    if (whole && visit.elements * kMuchSmaller <= product(nest.arguments.extents)) return true;
    // A name alone promises no further use: it may be a temporary on the interpreter's stack. So the value
    // is stored once recomputing has cost, or is about to cost, as much as storing.
    const double extra = cost.traffic - bytes_of(visit);
    return extra * (work.times_computed + later_uses) > kStorePrice * bytes_of(visit);
  }

  const Subgraph& graph_;
  Draft& draft_;
};

}  // namespace

bool is_generator(const Vertex& vertex) {
  return vertex.work.can_be_fused() &&
         std::ranges::all_of(vertex.inputs, [](const Edge& input) { return input.vertex == kNoVertex; });
}

void choose_roots(Subgraph& graph) {
  // Of computing one element, in loads.
  std::vector<double> costs(graph.vertices.size(), 1);
  std::vector<VertexId> lingering;
  for (VertexId id = 0; id < graph.first_leaf; ++id) {
    Vertex& vertex = graph[id];
    double cost = info(vertex.work.op).cost * kTrafficPerAddition;
    for (const Edge& input : vertex.inputs) cost += input.vertex != kNoVertex ? costs[input.vertex] : 0;
    const bool is_cheap = cost <= kCheapTraffic && vertex.work.kind != Operation::Reduce;

    vertex.feeds_stencil = !is_cheap && is_read_at_offsets(graph, id);
    vertex.why_stored = vertex.feeds_stencil ? kFeedsStencil : reason_to_store(graph, vertex);
    if (vertex.work.kind == Operation::Pieces && pieces_repeat_work(graph, vertex, costs)) {
      for (const Edge& input : vertex.inputs) {
        if (std::exchange(costs[input.vertex], 1) > kCheapTraffic)
          graph[input.vertex].why_stored = "it shares work with another piece of a concatenation";
      }
    }
    if (vertex.why_stored == nullptr && vertex.demand == Demand::Later) lingering.push_back(id);
    if (vertex.why_stored == nullptr)
      costs[id] = vertex.work.kind == Operation::Reduce ? 2 * kCheapTraffic : cost;
  }
  const bool may_linger =
      std::ssize(lingering) <= kMostLingering &&
      std::ranges::any_of(graph.vertices, [](const Vertex& each) { return each.why_stored != nullptr; });
  for (const VertexId id : lingering) {
    if (!may_linger || costs[id] > kCheapTraffic)
      graph[id].why_stored = "the batch is full, and the next one reads it";
  }
}

bool is_whole(const Subgraph& graph, const Nest& nest, const Visit& visit) {
  if (visit.loaded || visit.is_outside || !visit.access.wraps.empty()) return false;
  Layout moving{visit.access.offset, {}, {}};
  Axes still = 0;
  for (std::size_t axis = 0; axis < nest.kernel.rank; ++axis) {
    const std::int64_t extent = nest.arguments.extents[axis];
    if (extent > 1 && visit.access.strides[axis] == 0) {
      still |= axis_bit(axis);
    } else {
      moving.shape.push_back(extent);
      moving.strides.push_back(visit.access.strides[axis]);
    }
  }
  return (still == 0 || still == nest.kernel.reduced) &&
         moving.size() == graph[visit.vertex].work.layout.size() && is_nested(moving);
}

void choose_side_outputs(const Subgraph& graph, Draft& draft) {
  SideOutputs chooser(graph, draft);
  for (Nest& nest : draft.nests) chooser.consider(nest);
}

}  // namespace omnum::fusion
