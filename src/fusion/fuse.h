// Fusion proper: turns the pending work behind some assignments into one loop nest.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "fusion/guards.h"
#include "fusion/index_maps.h"

namespace omnum::fusion {

// One vertex, seen through one access in the nest. It was either loaded or computed.
struct Visit {
  static constexpr int kNone = -1;

  VertexId vertex = kNoVertex;
  DType dtype = DType::Bool;
  Access access;
  Binding binding = 0;  // that the access moves with
  Register result = 0;
  bool loaded = false;
  bool is_table = false;      // it was loaded by a lookup, which may read any element
  bool is_outside = false;    // it is an Update, and these are elements that it leaves alone
  std::int64_t elements = 0;  // distinct ones
  std::array<int, kMaxArity> inputs{kNone, kNone, kNone};
  // In bytes of memory traffic: of its own operation, and with all that was computed for it.
  double own_cost = 0;
  double cost = 0;
};

// The elements `target` of `output` are to be those of `source`.
struct Assignment {
  VertexId output = kNoVertex;
  BoundLayout target;
  Edge source;
  VertexId writer = kNoVertex;  // whose operation this is: the output, or an earlier Update of its buffer
};

// A vertex that must be stored before a kernel can run.
struct Need {
  VertexId vertex;
  const char* why;
};

// Where an access of a nest leads.
struct AccessSource {
  VertexId vertex = kNoVertex;  // none for an index
  Binding binding = 0;
  bool is_table = false;
};

struct NestStore {
  VertexId output;
  Register value;
  Access access;
  Binding binding;
};

struct Nest {
  Kernel kernel;  // without its stores
  KernelArguments arguments;
  std::vector<AccessSource> sources;  // by access
  std::vector<Binding> constants;
  std::vector<Visit> visits;  // inputs before their readers
  std::vector<NestStore> stores;
  Guards guards;

  // If either is set, the nest is incomplete: store these vertices or cut the loop, and try again.
  std::vector<Need> must_materialize;
  std::optional<Cut> cut;
};

// The assignments have one shape. `roots` are the vertices that the launch is to store: the others that are to be
// stored are loaded.
Nest fuse(const Subgraph& graph, std::span<const VertexId> roots, std::span<const Assignment> assignments,
          bool may_cut);

// Bounds the recursion of `fuse`, and that of the back ends over its kernel.
inline constexpr std::size_t kMaxFusionDepth = 120;

}  // namespace omnum::fusion
