#include "fusion/subgraph.h"

#include <algorithm>

namespace omnum::schedule {

std::vector<bool> Subgraph::ending_with(std::span<const VertexId> stored) const {
  std::vector<bool> ends(vertices.size());
  std::vector<bool> lets_go(vertices.size());
  for (const VertexId id : stored) lets_go[id] = true;
  const auto decide = [&](VertexId id) {
    const Vertex& vertex = vertices[id];
    ends[id] = !vertex.held && vertex.outside_readers == 0 &&
               std::ranges::all_of(vertex.readers, [&](VertexId reader) { return lets_go[reader]; });
    if (ends[id]) lets_go[id] = true;
  };
  for (VertexId id = first_leaf; id-- > 0;) decide(id);
  for (VertexId id = first_leaf; id < std::ssize(vertices); ++id) decide(id);
  return ends;
}

void Subgraph::store(std::span<const VertexId> stored) {
  const std::vector<bool> ends = ending_with(stored);
  for (VertexId id = 0; id < first_leaf; ++id) {
    Vertex& vertex = vertices[id];
    if (!vertex.is_pending || (!ends[id] && std::ranges::find(stored, id) == stored.end())) continue;
    vertex.is_pending = false;
    for (const Edge& input : vertex.inputs) {
      if (input.vertex != kNoVertex) std::erase(vertices[input.vertex].readers, id);
    }
  }
}

}  // namespace omnum::schedule
