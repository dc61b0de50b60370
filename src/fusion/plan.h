// A plan: the launches that compute one batch. The planner is pure: it takes no lock, asks no device, and sees the graph
// only through a Subgraph.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "fusion/effort.h"
#include "fusion/fuse.h"

namespace omnum::fusion {

// A nest whose offsets and constants are still to be bound.
struct PlannedNest {
  Kernel kernel;
  KernelArguments arguments;  // Each offset counts from its binding.
  std::vector<AccessSource> sources;
  std::vector<Binding> constants;
  bool follows = false;  // see LoopNest
};

// Gives a copy of the nest's access number `slot` its offset.
inline void bind(const PlannedNest& nest, const Bindings& bindings, std::size_t slot, Access& access) {
  const AccessSource& source = nest.sources[slot];
  const std::int64_t* const offsets = &bindings.offsets[source.binding];
  access.offset = nest.arguments.accesses[slot].offset + offsets[0];
  if (source.is_table) access.offset_range = {offsets[1], offsets[2]};
}

// One buffer of a launch.
struct PlannedBuffer {
  VertexId input = kNoVertex;   // whose storage it is. With none it is new.
  VertexId output = kNoVertex;  // that has the storage afterwards. With none it is only read.
  bool is_side = false;         // see Output
};

// A step's nests as one device runs them.
struct DeviceCode {
  Device* device = nullptr;
  std::vector<PlannedNest> unwrapped;  // empty if the device takes the step's own
  std::vector<LoopNest> nests;
  bool is_brief = false;  // all of them: see NestPlan
  bool is_compiled = false;
};

// One launch.
struct Step {
  VertexId root = kNoVertex;  // the newest output of its first nests
  const char* why = "";       // it ends there
  std::vector<PlannedBuffer> buffers;
  std::vector<PlannedNest> nests;  // An opaque root has none.
  std::vector<VertexId> computed;  // ascending
  std::int64_t size = 0;           // the points of its loops

  // Vertices that it computes, but that stay pending.
  struct Recomputed {
    VertexId vertex;
    bool is_whole;
  };
  std::vector<Recomputed> recomputed;

  // The executor's, under the graph's lock.
  mutable std::vector<std::unique_ptr<DeviceCode>> code;
  mutable std::optional<Effort> effort;  // of its nests
};

// What the planner's search came to, in order. It has no sizes, so it serves a batch that differs only in those.
struct Decision {
  enum Kind : std::uint8_t {
    Store,     // The vertex gets memory of its own.
    Launch,    // The roots begin a step.
    Boundary,  // The root follows in the same step.
  };
  Kind kind = Store;
  std::vector<VertexId> vertices;
  const char* why = nullptr;
};
using Outline = std::vector<Decision>;

struct FusionPlan {
  std::vector<Step> steps;
  Guards guards;
  Outline outline;
  bool is_refitted = false;  // All its choices were an earlier plan's.
};

// A number that is the same for batches of one structure, whose extents are within a power of two.
std::uint64_t likeness_of(const Subgraph& graph);

// With the outline of a batch that is alike, it follows that for as long as the launches are sound, and searches only then.
FusionPlan make_plan(Subgraph graph, const Outline& earlier = {});

}  // namespace omnum::fusion
