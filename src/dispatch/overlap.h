// The one test of whether a write can reach what it reads.
#pragma once

#include "dispatch/submit.h"

namespace omnum::dispatch {

// Two buffers can be the same memory only if both are shared.
inline bool may_share_memory(const View& a, const View& b) {
  return a.buffer == b.buffer || (a.buffer->is_shared() && b.buffer->is_shared());
}

// Exact: each element is read just where it is written.
enum class Overlap : std::uint8_t { None, Exact, Partial };

// The source is broadcast to the target's shape.
Overlap overlap_of(const Source& source, const View& target);

}  // namespace omnum::dispatch
