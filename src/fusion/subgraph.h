// The planner's copy of one batch of the graph. It is rebuilt from the batch's key, so a plan can depend on nothing
// that the key lacks, except through a guard.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "graph/operation.h"

namespace omnum::fusion {

// The pending vertices come first, oldest first, and then the stored ones that they read.
using VertexId = std::int32_t;
inline constexpr VertexId kNoVertex = -1;

// An index into one of the lists of Bindings.
using Binding = std::int32_t;

// What may differ between two batches that have one plan.
struct Bindings {
  // Of each input, in elements. A Lookup's table is followed by its range of offsets. The first is always 0.
  std::vector<std::int64_t> offsets;
  std::vector<Scalar> constants;
};

// What the evaluator wants of a pending vertex.
enum class Demand : std::uint8_t {
  None,
  Sibling,  // It may be stored if that takes no pass of its own.
  Later,    // The next batch reads it.
  Now,
};

// The part of a vertex's state that is one word of a plan's key.
struct VertexFacts {
  Demand demand = Demand::None;
  bool held = false;
  bool was_reused = false;
  bool has_unfusable_outside_reader = false;
  std::uint8_t outside_readers = 0;  // pending nodes that are not in the batch. It stops at a few.
  // Buffers with anchors and streams are numbered from 1.
  std::uint8_t anchor_of = 0, target = 0, stream = 0;
};

struct Edge {
  VertexId vertex = kNoVertex;  // none for a constant
  DType dtype = DType::Bool;
  Binding binding = 0;
  Access access;
};

struct Vertex : VertexFacts {
  std::int64_t bytes = 0;
  bool is_pending = false;
  Operation work;
  std::vector<Edge> inputs;
  std::vector<VertexId> readers;  // within the batch, once for each edge

  // Why it gets memory of its own, if that is settled: see materialize.h.
  const char* why_stored = nullptr;
  bool feeds_stencil = false;
};

// Facts that are no vertex's.
struct PlanningOptions {
  std::uint16_t max_depth = 0;  // of the recursion, which the thread's stack bounds
  bool may_have_gpu = false;
  bool reduces_on_gpu = false;  // as far as can be told now
  const Device* cpu = nullptr;  // only compared
};

struct Subgraph {
  Subgraph(std::span<const std::uint64_t> key, Bindings values);

  Vertex& operator[](VertexId id) { return vertices[id]; }
  const Vertex& operator[](VertexId id) const { return vertices[id]; }

  // For each vertex, true if it ends once `stored` are: nothing will then hold or read it.
  std::vector<bool> ending_with(std::span<const VertexId> stored) const;
  // Does to the copy what storing those does to the graph.
  void store(std::span<const VertexId> stored);

  std::vector<Vertex> vertices;
  VertexId first_leaf = 0;
  Bindings bindings;
  PlanningOptions options;
};

}  // namespace omnum::fusion
