#include "fusion/in_place.h"

namespace omnum::fusion {
namespace {

// The store that writes each element at the very point of the loop that reads it, if there is one.
const NestStore* store_at(const Draft& draft, const Nest& nest, const Output& output, const Visit& load) {
  for (const NestStore& store : nest.stores) {
    if (store.output != output.vertex || store.access != load.access) continue;
    // Hazard: a nest with reductions reads its inputs more than once, so only its last store may overwrite one.
    if (nest.kernel.reduced != 0 && (&store != &nest.stores.back() || draft.roots.size() > 1)) return nullptr;
    return &store;
  }
  return nullptr;
}

bool can_donate(const Subgraph& graph, Draft& draft, const Output& output, VertexId id) {
  const Vertex& input = graph[id];
  if (input.bytes != graph[output.vertex].bytes || std::ranges::count(draft.outputs, id, &Output::donor) != 0)
    return false;
  // Hazard: memory that was exported goes to no other array.
  if (input.anchor_of != 0 && input.anchor_of != graph[output.vertex].target) return false;
  // Hazard: a donor has no other use.
  if (!draft.ends[id]) return false;
  // Hazard: a donor is read only where it is written.
  if (would_clobber(graph, draft, output, id)) return false;
  return true;
}

}  // namespace

bool would_clobber(const Subgraph& graph, Draft& draft, const Output& output, VertexId input) {
  const bool writes_all = output.regions.empty() || output.replaces_all;
  Guards guards;
  for (const Nest& nest : draft.nests) {
    for (const Visit& visit : nest.visits) {
      if (visit.vertex != input) continue;
      // Hazard: a lookup may read any element.
      if (visit.is_table) return true;
      if (size_of(visit.dtype) != size_of(graph[output.vertex].work.dtype)) return true;
      if (const NestStore* const store = store_at(draft, nest, output, visit)) {
        // Hazard: a read is at the element that is written only while their offsets are equal.
        guards.keep_distance(graph.bindings, store->binding, visit.binding);
        continue;
      }
      for (const AffinePiece& piece : affine_pieces(visit.access, nest.arguments.extents)) {
        const auto is_apart = [&](const BoundLayout& region) {
          return guards.are_apart(graph.bindings, region, {piece.layout, visit.binding});
        };
        if (writes_all || !std::ranges::all_of(output.regions, is_apart)) return true;
      }
    }
  }
  draft.guards.add(guards);
  return false;
}

void choose_donors(const Subgraph& graph, Draft& draft) {
  // The roots choose first.
  for (Output& output : draft.outputs) {
    for (const Visit& visit : draft.nests.front().visits) {
      if (output.donor == kNoVertex && visit.loaded && can_donate(graph, draft, output, visit.vertex))
        output.donor = visit.vertex;
    }
  }
}

}  // namespace omnum::fusion
