// One launch while it is being planned: its nests, the vertices that it stores, and whose memory they may overwrite.
#pragma once

#include <algorithm>
#include <vector>

#include "fusion/fuse.h"

namespace omnum::fusion {

struct Output {
  VertexId vertex = kNoVertex;
  VertexId donor = kNoVertex;  // The output is written over this vertex's storage, and takes it.
  bool is_side = false;        // It is computed on the way to the others, and kept for later.
  // For an Update: the version that it and the Updates before it in the launch start from, and what they write.
  VertexId base = kNoVertex;
  std::vector<BoundLayout> regions;
  bool replaces_all = false;
};

struct Draft {
  std::vector<VertexId> roots;  // ascending
  std::vector<Nest> nests;      // None reads what another writes. An opaque root has none.
  std::vector<Output> outputs;
  std::vector<VertexId> computed;  // ascending, with the roots
  std::vector<bool> ends;          // by vertex: nothing holds or reads it after the launch
  Guards guards;

  // If there are any, the rest means nothing: store these first, and draft again.
  std::vector<Need> must_materialize;
  bool is_impossible = false;  // These roots can't share a launch.

  bool is_ready() const { return must_materialize.empty() && !is_impossible; }
  bool computes(VertexId id) const { return std::ranges::binary_search(computed, id); }
  const Output* output_of(VertexId id) const {
    const auto found = std::ranges::find(outputs, id, &Output::vertex);
    return found != outputs.end() ? &*found : nullptr;
  }
  std::vector<VertexId> stored() const;
};

// True unless it is a concatenation whose pieces need a nest each.
bool pieces_share_loops(const Operation& work);

// `roots` are ascending. One root alone is never impossible.
Draft draft_launch(const Subgraph& graph, std::vector<VertexId> roots);

}  // namespace omnum::fusion
