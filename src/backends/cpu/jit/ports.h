// The loads and stores of one turn of a tile function's inner loop.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "backends/cpu/jit/builder.h"
#include "backends/cpu/jit/operations.h"
#include "backends/cpu/jit/tile_function.h"

namespace omnum::cpu::jit {

// The bytes from one element to the next. `known` counts elements, or is kAnyStride.
struct Stride {
  std::int64_t known = 0;
  Value bytes;
};

// A port as the inner loop sees it. That loop has `group` elements at each index: one, or a whole short row.
struct Cursor {
  DType dtype;
  std::string start;      // the pointer to index 0
  Stride step;            // from index to index
  Stride within;          // the group
  Builder::Section home;  // where `start` is known, and what does not depend on the index goes

  bool is_invariant() const { return step.known == 0; }
  bool is_uniform() const { return is_invariant() && within.known == 0; }
};

// A turn takes `lanes` indices from `first` on. That makes `group` vectors, its parts, in the order of memory.
class Turn {
 public:
  // With a mask, the idle lanes repeat lane 0, and so raise no flag of their own.
  Turn(Builder& builder, int lanes, int group, Value first, Value mask = {})
      : b_(builder), lanes_(lanes), group_(group), first_(std::move(first)), mask_(std::move(mask)) {}

  int lanes() const { return lanes_; }

  Elements load(const Cursor& port, int part);
  Value positions(const Cursor& port, int part);
  Elements look_up(const Cursor& port, int part, const Value& offsets);
  // With an alignment, its vectors have that, and go past the caches.
  void store(const Cursor& port, int part, const Elements& elements, int streamed_alignment = 0);

  // Element `column` of each of the turn's groups.
  Value column(std::span<const Value> parts, int column);
  // The same turn for a port that has one element at each index.
  Turn ungrouped() const { return {b_, lanes_, 1, first_}; }

 private:
  // These count real numbers, of which a complex one is two. The first two are only for known strides.
  std::int64_t offset_of(const Cursor& port, int part, int lane) const;
  Range span_of(const Cursor& port, int first_part, int parts) const;
  std::string moved(const std::string& pointer, const Value& bytes);
  std::string at_first(const Cursor& port);
  std::string pointer_to(const Cursor& port, std::int64_t offset);
  std::string pointer_to_lane(const Cursor& port, int part, int lane);

  Value read(Type type, const std::string& pointer);
  Value read_masked(const Cursor& port);
  Value read_by_vectors(const Cursor& port, int part, int component);
  Elements read_lanes(const Cursor& port, std::span<const std::string> pointers);
  void write_vector(const std::string& pointer, const Value& vector, int streamed_alignment);

  Builder& b_;
  int lanes_, group_;
  Value first_, mask_;
  std::map<const Cursor*, std::string> firsts_;
  std::map<std::pair<const Cursor*, std::int64_t>, Value> vectors_;  // that were read, by offset
};

}  // namespace omnum::cpu::jit
