#include "fusion/guards.h"

#include <algorithm>

namespace omnum::fusion {

void Guards::keep_distance(const Bindings& bindings, Binding a, Binding b) {
  if (a != b) distances_.push_back({a, b, bindings.offsets[a] - bindings.offsets[b]});
}

bool Guards::are_apart(const Bindings& bindings, const BoundLayout& a, const BoundLayout& b) {
  if (may_overlap(a.layout, b.layout)) return false;
  const std::int64_t distance = bindings.offsets[a.binding] - bindings.offsets[b.binding];
  disjoint_.push_back({{a.binding, b.binding, distance}, a.layout, b.layout});
  return true;
}

bool Guards::are_equal_constants(const Bindings& bindings, Binding a, Binding b) {
  if (bindings.constants[a] != bindings.constants[b]) return false;
  equal_constants_.emplace_back(a, b);
  return true;
}

void Guards::add(const Guards& others) {
  distances_.insert(distances_.end(), others.distances_.begin(), others.distances_.end());
  disjoint_.insert(disjoint_.end(), others.disjoint_.begin(), others.disjoint_.end());
  equal_constants_.insert(equal_constants_.end(), others.equal_constants_.begin(),
                          others.equal_constants_.end());
}

bool Guards::Disjoint::holds(const Bindings& bindings) const {
  if (planned.holds(bindings)) return true;
  Layout moved = a;
  moved.offset += bindings.offsets[planned.a] - bindings.offsets[planned.b] - planned.value;
  return !may_overlap(moved, b);
}

bool Guards::hold(const Bindings& bindings) const {
  const auto holds = [&](const auto& guard) { return guard.holds(bindings); };
  const auto are_equal = [&](const auto& pair) {
    return bindings.constants[pair.first] == bindings.constants[pair.second];
  };
  // Hazard: a cached plan keeps the offsets that its fusion followed.
  if (!std::ranges::all_of(distances_, holds)) return false;
  // Hazard: a cached plan keeps apart what it found apart.
  if (!std::ranges::all_of(disjoint_, holds)) return false;
  // Hazard: a cached plan shares a subexpression only while its constants are equal.
  if (!std::ranges::all_of(equal_constants_, are_equal)) return false;
  return true;
}

std::size_t Guards::bytes() const {
  return distances_.size() * sizeof(Distance) + disjoint_.size() * sizeof(Disjoint);
}

}  // namespace omnum::fusion
