// The planner's passes, in `make_plan`, and the choice of which roots share a launch.
#include "fusion/plan.h"

#include <bit>
#include <optional>
#include <ranges>

#include "fusion/liveness.h"
#include "fusion/materialize.h"
#include "fusion/step.h"
#include "ir/error.h"

namespace omnum::fusion {
namespace {

// A kernel writes no more arrays than a processor tracks streams.
constexpr std::size_t kMaxRoots = 32;
// Companions are sought among so many of the following roots, until so many have been refused.
constexpr int kCandidates = 12, kRefusals = 2;
// Instructions. Each joined reduction shrinks the CPU's tiles: eleven steps of a recurrence took twice as long as apart.
constexpr std::size_t kMostJoinedWithReductions = 32;
// A write that is so much smaller than a launch is a boundary of it. So is an input too small to be worth sharing.
constexpr std::int64_t kThin = 8;
// A plan's intermediates may take so many bytes more than NumPy's would, and a quarter.
constexpr std::int64_t kFreeBytes = 16 << 20, kFreeShare = 4;

using Roots = std::vector<VertexId>;

class Planner {
 public:
  explicit Planner(Subgraph& graph) : graph_(graph) {}

  // Adds the steps that store `root`, after those for whatever it turns out to need.
  void plan(VertexId root) {
    for (Roots stack{root}; !stack.empty();) {
      if (!graph_[stack.back()].is_pending) {
        stack.pop_back();
        continue;
      }
      Draft draft = draft_with_later_writes(stack.back());
      std::ranges::sort(draft.must_materialize, std::greater{}, &Need::vertex);
      for (const auto& [vertex, why] : draft.must_materialize) {
        ensure(vertex != draft.roots[0], "a node needs itself stored");
        if (graph_[vertex].why_stored == nullptr) require(vertex, why);
        stack.push_back(vertex);
      }
      if (!draft.is_ready()) continue;
      if (!draft.nests.empty()) add_companions(draft);
      const char* const why = graph_[draft.roots.back()].why_stored;
      add_step(std::move(draft), why != nullptr ? why : graph_[stack.back()].why_stored);
      if (!plan_.steps.back().nests.empty()) add_boundary_writes(plan_.steps.back());
      plan_.is_refitted = false;
    }
  }

  // Each launch is drafted anew, so an outline can make a plan slow, but never wrong.
  void follow(const Outline& outline) {
    const auto is_pending = [&](VertexId id) { return id < graph_.first_leaf && graph_[id].is_pending; };
    plan_.steps.reserve(outline.size());
    for (const auto& [kind, vertices, why] : outline) {
      if (!std::ranges::all_of(vertices, is_pending)) return;
      if (kind == Decision::Store) {
        require(vertices[0], why);
      } else if (kind == Decision::Boundary) {
        if (!add_boundary_write(plan_.steps.back(), vertices[0])) return;
      } else if (Draft draft = draft_launch(graph_, vertices); draft.is_ready()) {
        add_step(std::move(draft), why);
      } else {
        return;
      }
    }
    plan_.is_refitted = !outline.empty();
  }

  void require(VertexId id, const char* why) {
    graph_[id].why_stored = why;
    plan_.outline.push_back({Decision::Store, {id}, why});
  }

  std::int64_t most_live_bytes() const { return most_live_bytes_; }
  FusionPlan take() { return std::move(plan_); }

 private:
  bool run_alike(VertexId a, VertexId b) const {
    const Vertex& first = graph_[a];
    const Vertex& second = graph_[b];
    return first.work.device == second.work.device && first.work.fast_math == second.work.fast_math &&
           first.stream == second.stream && !first.work.must_stay && !second.work.must_stay;
  }

  // The Update that overwrites part of a vertex, if the batch has one.
  std::optional<VertexId> next_write(VertexId id) const {
    for (const VertexId reader : graph_[id].readers) {
      if (graph_[reader].work.kind == Operation::Update && graph_[reader].inputs[0].vertex == id)
        return reader;
    }
    return std::nullopt;
  }

  // The root, and if it is an Update the following ones of its shape, such as the planes `f[:, :, i]`.
  Roots with_later_writes(VertexId root) const {
    Roots chain{root};
    while (graph_[root].work.kind == Operation::Update && chain.size() < kMaxRoots) {
      const Vertex& last = graph_[chain.back()];
      const std::optional<VertexId> next = next_write(chain.back());
      if (!next || last.feeds_stencil || last.outside_readers > 0 || !run_alike(root, *next) ||
          graph_[*next].work.layout.shape != last.work.layout.shape || !reach_of(*next, chain))
        break;
      chain.push_back(*next);
    }
    return chain;
  }

  Draft draft_with_later_writes(VertexId root) const {
    for (Roots chain = with_later_writes(root); chain.size() > 1; chain.resize(chain.size() / 2)) {
      Draft draft = draft_launch(graph_, chain);
      const auto is_older = [&](const Need& need) { return need.vertex < root; };
      if (!draft.is_impossible && std::ranges::all_of(draft.must_materialize, is_older)) return draft;
    }
    return draft_launch(graph_, {root});
  }

  // The vertices that a kernel for `id` would load or compute, down to `roots`. Nothing if it must wait for another.
  std::optional<Roots> reach_of(VertexId id, const Roots& roots) const {
    Roots reached{id};
    std::vector<bool> is_reached(graph_.vertices.size());
    for (std::size_t i = 0; i < reached.size(); ++i) {
      const Vertex& vertex = graph_[reached[i]];
      if (!vertex.is_pending ||
          (i > 0 && std::ranges::count(roots, reached[i]) != 0 && !vertex.feeds_stencil))
        continue;
      if (i > 0 && vertex.why_stored != nullptr && !is_generator(vertex)) return std::nullopt;
      for (const Edge& input : vertex.inputs) {
        if (input.vertex == kNoVertex || is_reached[input.vertex]) continue;
        is_reached[input.vertex] = true;
        reached.push_back(input.vertex);
      }
    }
    return reached;
  }

  // True if one pass for both would save memory traffic. A sibling, which may never be read, must save more than it adds.
  bool is_worth_joining(const Draft& draft, VertexId candidate) const {
    const std::optional<Roots> reached = reach_of(candidate, draft.roots);
    if (!reached) return false;
    const Nest& nest = *std::ranges::max_element(
        draft.nests, {}, [](const Nest& each) { return product(each.arguments.extents); });
    std::vector<bool> is_in_pass(graph_.vertices.size());
    for (const Visit& visit : nest.visits | std::views::reverse)
      is_in_pass[visit.vertex] = visit.elements * kThin > product(nest.arguments.extents);
    std::int64_t shared = 0;
    std::int64_t added = 0;
    for (const VertexId id : *reached) {
      const bool is_root = std::ranges::count(draft.roots, id) != 0 && !is_overwritten_by(candidate, id);
      if (is_root || is_in_pass[id]) {
        shared += graph_[id].is_pending && !is_root ? 1 : graph_[id].bytes;
      } else if (!graph_[id].is_pending) {
        added += graph_[id].bytes;
      }
    }
    return shared > 0 && (graph_[candidate].why_stored != nullptr || shared >= added);
  }

  // False if several nests compute the same costly elements, or one has too many reductions.
  bool is_efficient(const Draft& draft) const {
    std::vector<std::int64_t> computed(graph_.vertices.size());
    for (const Nest& nest : draft.nests) {
      if (nest.kernel.reduced != 0 && nest.kernel.code.size() > kMostJoinedWithReductions) return false;
      for (const Visit& visit : nest.visits) {
        const std::int64_t bytes = visit.elements * size_of(visit.dtype);
        if (visit.cost > kCheapTraffic * static_cast<double>(bytes)) computed[visit.vertex] += bytes;
        if (2 * computed[visit.vertex] > 3 * graph_[visit.vertex].bytes) return false;
      }
    }
    return true;
  }

  bool is_overwritten_by(VertexId writer, VertexId id) const { return next_write(id) == writer; }

  bool may_accompany(const Draft& draft, VertexId id) const {
    const Vertex& vertex = graph_[id];
    return vertex.is_pending && (vertex.why_stored != nullptr || vertex.demand == Demand::Sibling) &&
           !vertex.work.is_opaque() && !draft.ends[id] && draft.output_of(id) == nullptr &&
           std::ranges::count(draft.roots, id) == 0;
  }

  bool is_good_company(const Draft& draft, VertexId id) const {
    const Operation& work = graph_[id].work;
    const bool is_thin = work.kind == Operation::Update &&
                         work.layout.size() * kThin <= graph_[draft.roots.back()].work.layout.size();
    return !is_thin && run_alike(id, draft.roots[0]) && is_worth_joining(draft, id);
  }

  bool join(Draft& draft, std::span<const VertexId> companions) const {
    Roots roots = draft.roots;
    for (const VertexId id : companions) std::ranges::copy(with_later_writes(id), std::back_inserter(roots));
    if (roots.size() > kMaxRoots) return false;
    std::ranges::sort(roots);
    roots.erase(std::unique(roots.begin(), roots.end()), roots.end());
    Draft joined = draft_launch(graph_, std::move(roots));
    if (!joined.is_ready() || !is_efficient(joined)) return false;
    draft = std::move(joined);
    return true;
  }

  // Roots with one iteration space share a kernel, and so do a write and its readers. Each try drafts the whole kernel, so
  // all that are in sight are tried at once, until that fails.
  void add_companions(Draft& draft) const {
    int candidates = 0;
    int refusals = 0;
    bool tries_all = true;
    for (VertexId id = 0; id < graph_.first_leaf && candidates < kCandidates && refusals < kRefusals; ++id) {
      if (!may_accompany(draft, id)) continue;
      ++candidates;
      if (!is_good_company(draft, id)) continue;
      if (const Roots all = tries_all ? company_from(draft, id) : Roots{}; all.size() > 1) {
        tries_all = join(draft, all);
        if (tries_all) {
          candidates = 0;
          continue;
        }
      }
      join(draft, {&id, 1}) ? candidates = 0 : ++refusals;
    }
  }

  // That good companion, and those of its shape among the next candidates.
  Roots company_from(const Draft& draft, VertexId first) const {
    Roots all{first};
    for (VertexId id = first + 1, seen = 1; id < graph_.first_leaf && seen < kCandidates; ++id) {
      if (!may_accompany(draft, id)) continue;
      ++seen;
      if (graph_[id].work.layout.shape == graph_[first].work.layout.shape && is_good_company(draft, id))
        all.push_back(id);
    }
    return all;
  }

  // Thin writes into a launch's own results are done in place by further nests of it.
  void add_boundary_writes(Step& step) {
    for (bool has_grown = true; std::exchange(has_grown, false);) {
      for (std::size_t i = 0; i < step.buffers.size(); ++i) {
        const VertexId result = step.buffers[i].output;
        const std::optional<VertexId> write = result != kNoVertex ? next_write(result) : std::nullopt;
        if (!write || graph_[*write].work.layout.size() * kThin > step.size || !run_alike(*write, step.root))
          continue;
        has_grown |= add_boundary_write(step, *write);
      }
    }
  }

  bool add_boundary_write(Step& step, VertexId write) {
    const VertexId result = graph_[write].inputs[0].vertex;
    if (std::ranges::count(step.buffers, result, &PlannedBuffer::output) == 0) return false;
    Draft draft = draft_launch(graph_, {write});
    if (!draft.is_ready() || draft.outputs.size() > 1 || draft.outputs[0].donor != result) return false;
    if (step.root == result) step.root = write;
    plan_.outline.push_back({Decision::Boundary, {write}});
    commit(std::move(draft), step);
    return true;
  }

  void add_step(Draft draft, const char* why) {
    plan_.outline.push_back({Decision::Launch, draft.roots, why});
    Step& step = plan_.steps.emplace_back();
    step.root = draft.roots.back();
    step.why = why;
    commit(std::move(draft), step);
  }

  void commit(Draft draft, Step& step) {
    const std::vector<VertexId> stored = draft.stored();
    plan_.guards.add(draft.guards);
    add_to_step(graph_, draft, step);
    graph_.store(stored);
    most_live_bytes_ = std::max(most_live_bytes_, bytes_live_in_plan(graph_));
    for (const Output& output : draft.outputs) {
      graph_[output.vertex].was_reused = output.is_side;
      if (output.donor != kNoVertex) graph_[output.vertex].anchor_of = graph_[output.donor].anchor_of;
    }
    for (const VertexId id : draft.computed) ++graph_[id].work.times_computed;
    for (const auto& [id, is_whole] : step.recomputed) {
      if (is_whole) graph_[id].work.fp_warning_mask.faults = 0;
    }
  }

  Subgraph& graph_;
  FusionPlan plan_;
  std::int64_t most_live_bytes_ = 0;
};

// A kernel that fuses many steps needs all that they have stored at once. This has those stored in the program's order,
// and ends the fusion wherever they would pile up.
FusionPlan plan_within(Subgraph graph, const Subgraph& planned, std::span<const std::int64_t> in_numpy,
                       std::int64_t free_bytes) {
  Planner planner(graph);
  for (VertexId id = 0; id < graph.first_leaf; ++id) {
    if (graph[id].why_stored != planned[id].why_stored) planner.require(id, planned[id].why_stored);
  }
  for (VertexId id = 0; id < graph.first_leaf; ++id) {
    if (graph[id].why_stored == nullptr || !graph[id].is_pending) continue;
    if (bytes_live_in_plan(graph) + graph[id].bytes > in_numpy[id] + free_bytes) {
      const std::vector<VertexId> frontier = frontier_at(graph, id);
      for (const VertexId each : frontier)
        planner.require(each, "its inputs would keep too much memory alive");
      for (const VertexId each : frontier) planner.plan(each);
    }
    planner.plan(id);
  }
  return planner.take();
}

}  // namespace

std::uint64_t likeness_of(const Subgraph& graph) {
  std::uint64_t hash = 0;
  const auto add = [&](std::uint64_t word) { hash = std::rotl((hash ^ word) * 0x9E3779B97F4A7C15, 29); };
  add(graph.options.max_depth * 4 + (graph.options.may_have_gpu ? 2 : 0) +
      (graph.options.reduces_on_gpu ? 1 : 0));
  for (const Vertex& vertex : graph.vertices) {
    add(std::bit_cast<std::uint64_t, OperationCode>(vertex.work));
    add(std::bit_cast<std::uint64_t, VertexFacts>(vertex));
    add(std::bit_cast<std::uintptr_t>(vertex.work.device));
    for (const Edge& input : vertex.inputs) add(input.vertex);
    for (const std::int64_t extent : vertex.work.layout.shape) add(std::bit_width<std::uint64_t>(extent));
  }
  return hash;
}

FusionPlan make_plan(Subgraph graph, const Outline& earlier) {
  choose_roots(graph);
  const std::vector<std::int64_t> in_numpy = bytes_live_in_numpy(graph);
  const std::int64_t free_bytes = kFreeBytes + std::ranges::max(in_numpy) / kFreeShare;
  std::int64_t all_bytes = 0;
  for (VertexId id = 0; id < graph.first_leaf; ++id) all_bytes += graph[id].bytes;
  const std::optional<Subgraph> untouched = all_bytes > free_bytes ? std::optional(graph) : std::nullopt;
  Planner planner(graph);
  planner.follow(earlier);
  // In the program's order, memory is freed as early as NumPy would free it.
  for (VertexId id = 0; id < graph.first_leaf; ++id) {
    if (graph[id].why_stored != nullptr) planner.plan(id);
  }
  if (!untouched || planner.most_live_bytes() <= std::ranges::max(in_numpy) + free_bytes)
    return planner.take();
  return plan_within(*untouched, graph, in_numpy, free_bytes);
}

}  // namespace omnum::fusion
