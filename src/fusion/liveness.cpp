#include "fusion/liveness.h"

#include <algorithm>
#include <numeric>

namespace omnum::fusion {
namespace {

bool is_intermediate(const Vertex& vertex) {
  return !vertex.held && vertex.outside_readers == 0 && !vertex.readers.empty();
}

}  // namespace

std::vector<std::int64_t> bytes_live_in_numpy(const Subgraph& graph) {
  std::vector<std::int64_t> changes(graph.first_leaf + 1);
  for (VertexId id = 0; id < graph.first_leaf; ++id) {
    if (!is_intermediate(graph[id])) continue;
    changes[id] += graph[id].bytes;
    changes[std::ranges::max(graph[id].readers) + 1] -= graph[id].bytes;
  }
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  return changes;
}

std::int64_t bytes_live_in_plan(const Subgraph& graph) {
  std::int64_t bytes = 0;
  for (VertexId id = 0; id < graph.first_leaf; ++id)
    bytes += !graph[id].is_pending && is_intermediate(graph[id]) ? graph[id].bytes : 0;
  return bytes;
}

std::vector<VertexId> frontier_at(const Subgraph& graph, VertexId position) {
  std::vector<VertexId> frontier;
  std::vector<bool> pins(graph.vertices.size());
  for (VertexId id = 0; id < position; ++id) {
    const Vertex& vertex = graph[id];
    pins[id] = vertex.is_pending
                   ? std::ranges::any_of(
                         vertex.inputs,
                         [&](const Edge& input) { return input.vertex != kNoVertex && pins[input.vertex]; })
                   : is_intermediate(vertex);
    const bool is_needed =
        std::ranges::any_of(vertex.readers, [&](VertexId reader) { return reader >= position; });
    if (vertex.is_pending && pins[id] && is_needed) frontier.push_back(id);
  }
  return frontier;
}

}  // namespace omnum::fusion
