// The pool that keeps a device's buffers for reuse.
#pragma once

#include <list>
#include <mutex>

#include "backends/gpu/driver.h"

namespace omnum::gpu {

// A pool serves one queue, which runs in order. So a block can be reused as soon as it is given back, even
// while work on it is still in flight.
class Pool : public Pinned {
 public:
  Pool(Driver& driver, const Capabilities& limits) : driver_(driver), limits_(limits) {}

  // Throws std::bad_alloc if the budget can't be kept even with no idle block.
  MemoryPtr allocate(std::size_t bytes);
  void release_idle();
  MemoryUse use();

 private:
  struct Block {
    Handle buffer;
    std::int64_t bytes;
  };
  using Blocks = std::list<Block>;
  class Lease;

  Blocks create_block(std::int64_t bytes);
  void trim(std::int64_t most_held);

  Driver& driver_;
  Capabilities limits_;
  std::mutex mutex_;
  Blocks idle_;  // the most recently used first
  MemoryUse use_;
};

}  // namespace omnum::gpu
