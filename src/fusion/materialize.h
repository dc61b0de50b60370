// The choice between storing a value and computing it again wherever it is read.
#pragma once

#include "fusion/draft.h"

namespace omnum::fusion {

// Costs are in bytes of memory traffic.
// An addition on a tile in the L1 cache takes as long as moving an eighth of its bytes from memory.
inline constexpr double kTrafficPerAddition = 1.0 / 8;
// A lookup may miss the cache, and then moves a line of 64 bytes; or it may not.
inline constexpr double kTrafficPerLookup = 24;
// A value that costs no more than so many loads of itself is as good as stored.
inline constexpr double kCheapTraffic = 1.5;

inline constexpr const char* kFeedsStencil = "it is read at several offsets, as by a stencil";

// True if it is made of constants and indices alone.
bool is_generator(const Vertex& vertex);

// Marks the vertices that must be stored whatever reads them, in one pass. `fuse` finds the rest.
void choose_roots(Subgraph& graph);

// True if the nest computes each element of the visited vertex, or of an Update's region, just once.
bool is_whole(const Subgraph& graph, const Nest& nest, const Visit& visit);

// Adds the values that the draft computes on the way and that are worth keeping to its outputs. One that no nest
// computes whole must be materialized first instead.
void choose_side_outputs(const Subgraph& graph, Draft& draft);

}  // namespace omnum::fusion
