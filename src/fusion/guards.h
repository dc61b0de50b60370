// What a plan has assumed of its bindings. A cached plan is used only for bindings that pass all its guards.
#pragma once

#include <vector>

#include "fusion/subgraph.h"

namespace omnum::fusion {

// Some elements of a vertex, which move with an offset of the bindings.
struct BoundLayout {
  Layout layout;
  Binding binding = 0;
};

// The planner gives each method the bindings that it is planning for.
class Guards {
 public:
  // Two offsets must stay as far apart as they are. With binding 0 for one, the other must stay as it is.
  void keep_distance(const Bindings& bindings, Binding a, Binding b = 0);
  // These return whether it is so, and if it is, require it to stay so.
  bool are_apart(const Bindings& bindings, const BoundLayout& a, const BoundLayout& b);
  bool are_equal_constants(const Bindings& bindings, Binding a, Binding b);

  void add(const Guards& others);
  bool hold(const Bindings& bindings) const;
  std::size_t bytes() const;

 private:
  struct Distance {
    Binding a, b;
    std::int64_t value;
    bool holds(const Bindings& bindings) const { return bindings.offsets[a] - bindings.offsets[b] == value; }
    bool operator==(const Distance&) const = default;
  };
  struct Disjoint {
    Distance planned;
    Layout a, b;
    bool holds(const Bindings& bindings) const;
  };

  std::vector<Distance> distances_;
  std::vector<Disjoint> disjoint_;
  std::vector<std::pair<Binding, Binding>> equal_constants_;
};

}  // namespace omnum::fusion
