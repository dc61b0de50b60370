// The cache of signatures. What an elementwise call works out from its operation and from its operands' dtypes and
// layouts is the same each time round a loop, and takes longer than a small call's arithmetic.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <span>

#include "array/geometry.h"

namespace omnum::array {

// It holds its entry of the cache for as long as it lives. A call that finds the entry held, by another thread or by the
// call that a signal has interrupted, gets one of its own.
class Signature {
 public:
  // For work into `target`, or else into a new array. That has the order of NumPy's iterator, or that of a copy if
  // `order` is given. Throws if the shapes do not agree.
  Signature(const Context& context, const dispatch::Formula& formula, std::span<const Operand> operands,
            const Array* target = nullptr, std::optional<Order> order = {});

  // The operands, broadcast to one shape, with the constants converted.
  std::span<const dispatch::Source> sources() const { return {entry_->sources.data(), count_}; }
  const Layout& result_layout() const { return entry_->result; }
  dispatch::KeptLoop* loop() const { return &entry_->loop; }

 private:
  using Key = SmallVector<std::int64_t, 24>;
  struct Entry {
    std::atomic<bool> is_held = false;
    bool is_cached = false;
    Key key;
    Layout result;
    std::array<dispatch::Source, kMaxArity> sources;
    dispatch::KeptLoop loop;
  };
  struct Release {
    void operator()(Entry* entry) const {
      entry->is_cached ? entry->is_held.store(false, std::memory_order_release) : delete entry;
    }
  };

  static Entry* hold(std::uint64_t hash);
  void derive(std::span<const Operand> operands, const Array* target, std::optional<Order> order);

  std::unique_ptr<Entry, Release> entry_;
  std::size_t count_;
};

Dims broadcast_shape(std::span<const Operand> operands);

}  // namespace omnum::array
