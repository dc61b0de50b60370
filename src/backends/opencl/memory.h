// A device's buffers, and the pool that keeps them for reuse.
#pragma once

#include <list>
#include <mutex>

#include "backends/opencl/api.h"
#include "runtime/device.h"

namespace omnum::opencl {

// A pool serves one queue, which runs in order. So a block can be reused as soon as it is given back, even
// while work on it is still in flight.
class Pool : public Pinned {
 public:
  Pool(ContextId context, QueueId queue, const Capabilities& limits)
      : context_(context), queue_(queue), limits_(limits) {}

  // Throws std::bad_alloc if the budget can't be kept even with no idle block.
  MemoryPtr allocate(std::size_t bytes);
  void release_idle();
  MemoryUse use();

 private:
  struct Block {
    BufferHandle buffer;
    std::int64_t bytes;
  };
  using Blocks = std::list<Block>;
  class Lease;
  friend BufferId buffer_of(const Memory& memory);

  Blocks create_block(std::int64_t bytes);
  void trim(std::int64_t most_held);

  ContextId context_;
  QueueId queue_;
  Capabilities limits_;
  std::mutex mutex_;
  Blocks idle_;  // the most recently used first
  MemoryUse use_;
};

// The memory must be a pool's.
BufferId buffer_of(const Memory& memory);

// A buffer on the pages that hold some bytes of host memory. `start` is where in it `origin` would be.
struct Window {
  BufferHandle buffer;
  std::int64_t start = 0;
};
Window window_on(ContextId context, std::byte* origin, Range bytes, bool written);

}  // namespace omnum::opencl
