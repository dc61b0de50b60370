// Fusion: turns the pending work behind one value into one loop nest.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "graph/node.h"

namespace omnum::schedule {

// One value, seen through one access in the nest. It was loaded if it is stored, and else computed.
struct Visit {
  static constexpr int kNone = -1;

  Node* value = nullptr;
  DType dtype = DType::Bool;
  Access access;
  Register result = 0;
  bool loaded = false;
  bool is_table = false;      // it was loaded by a lookup, which may read any element
  std::int64_t elements = 0;  // distinct ones
  std::array<int, kMaxArity> inputs{kNone, kNone, kNone};
  // In bytes of memory traffic: of its own operation, and with all that was computed for it.
  double own_cost = 0;
  double cost = 0;
};

// Where to cut the loop, so that each side reads a single piece of a roll or a concatenation.
struct Cut {
  std::size_t axis;
  std::int64_t position;
};

// The elements `target` of the root, from elements of `source`.
struct Assignment {
  Layout target;
  DType dtype = DType::Bool;
  Node* source = nullptr;
  DType source_dtype = DType::Bool;
  Access access;
};

struct Nest {
  Kernel kernel;  // without its stores
  KernelArguments arguments;
  std::vector<Node*> access_values;  // null for an index
  std::vector<Visit> visits;         // inputs before their readers
  Access target;
  Register result = 0;

  // If either is set, the nest is incomplete: store these values or cut the loop, and try again.
  std::vector<Node*> needs;
  std::optional<Cut> cut;
};

// With `may_cut` false, only the root's own pieces cut the loop.
Nest lower(Node& root, const Assignment& assignment, bool may_cut);

}  // namespace omnum::schedule
