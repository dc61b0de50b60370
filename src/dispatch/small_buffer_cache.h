// Small buffers that are kept whole for reuse. Making one takes four allocations, which cost more than small work does.
#pragma once

#include "graph/buffer.h"
#include "graph/lock.h"

namespace omnum::dispatch {

class SmallBufferCache {
 public:
  // Sets `buffer`, which was null, to one with host memory, and gives that memory.
  static std::byte* take(const Locked& lock, BufferPtr& buffer, std::int64_t bytes);
  // Takes it if this is its last reference, and it is as `take` left it. The graph must not be locked.
  static void offer(BufferPtr& buffer) noexcept;
};

}  // namespace omnum::dispatch
