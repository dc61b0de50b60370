// Whether a call runs at once or is recorded. There are two sizes, in elements:
//
// - Under `min_size` work is small. Recording it would cost more than fusing it saves, so it runs at once.
// - Under `large_size`, work that has little to gain by fusion still runs at once: a fill, a product, a routine, a reduction of
//   stored elements, a write to a run of a vector, and work on memory that others can reach, which could not wait anyway.
//
// Either needs its operands ready on the host, and is else recorded. Small calls must not chain on pending work without
// end, as those of a loop over rows would: `should_finish` says when one runs what it waits for.
#pragma once

#include "dispatch/submit.h"
#include "graph/node.h"
#include "runtime/settings.h"

namespace omnum::schedule {

enum class Fusion : std::uint8_t { Pays, PaysLittle, Impossible };

inline bool is_small(std::int64_t size, Fusion fusion = Fusion::Pays) {
  return size < (fusion == Fusion::Pays ? settings().min_size : settings().large_size);
}

// A pending array of such a size is computed as soon as a call that can't fuse with it, or a small one, meets it.
inline bool is_middling(std::int64_t size) { return !is_small(size) && is_small(size, Fusion::PaysLittle); }

// Counts one small call that has to wait for the node. The boundaries of a large array are worth waiting for, since they
// join its kernel; so is the arithmetic on a small reduction. True once there have been more than those would make.
inline bool should_finish(Node& node, DType dtype, int& small_calls) {
  constexpr int kMostSmallCalls = 12;
  if (PendingOp* const work = node.pending()) small_calls = std::max(small_calls, ++work->small_calls);
  return small_calls > kMostSmallCalls || is_middling(node.bytes() / size_of(dtype));
}

}  // namespace omnum::schedule
