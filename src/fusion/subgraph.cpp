#include "fusion/subgraph.h"

#include <algorithm>
#include <utility>

namespace omnum::fusion {

namespace {

// Calls `end` with each vertex that ends once `stored` are. It visits only their neighbourhood.
template <class End> void for_each_ending(const Subgraph& graph, std::span<const VertexId> stored,
                                          const End& end) {
  enum State : std::uint8_t { kReads, kStored, kEnded };
  std::vector<State> states(graph.vertices.size());
  SmallVector<VertexId, 64> unsettled;
  const auto let_go = [&](VertexId id) {
    for (const Edge& input : graph[id].inputs) {
      if (input.vertex != kNoVertex && graph[id].is_pending) unsettled.push_back(input.vertex);
    }
  };
  for (const VertexId id : stored) {
    states[id] = kStored;
    unsettled.push_back(id);
    let_go(id);
  }
  while (!unsettled.empty()) {
    const VertexId id = unsettled.back();
    unsettled.pop_back();
    const Vertex& vertex = graph[id];
    if (states[id] == kEnded || vertex.held || vertex.outside_readers > 0 ||
        std::ranges::any_of(vertex.readers, [&](VertexId reader) { return states[reader] == kReads; }))
      continue;
    if (std::exchange(states[id], kEnded) == kReads) let_go(id);
    end(id);
  }
}

}  // namespace

std::vector<bool> Subgraph::ending_with(std::span<const VertexId> stored) const {
  std::vector<bool> ends(vertices.size());
  for_each_ending(*this, stored, [&](VertexId id) { ends[id] = true; });
  return ends;
}

void Subgraph::store(std::span<const VertexId> stored) {
  std::vector<VertexId> done(stored.begin(), stored.end());
  for_each_ending(*this, stored, [&](VertexId id) { done.push_back(id); });
  for (const VertexId id : done) {
    if (!std::exchange(vertices[id].is_pending, false)) continue;
    for (const Edge& input : vertices[id].inputs) {
      if (input.vertex != kNoVertex) std::erase(vertices[input.vertex].readers, id);
    }
  }
}

}  // namespace omnum::fusion
