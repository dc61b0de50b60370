// The pool that keeps a device's buffers for reuse.
#pragma once

#include <deque>
#include <list>
#include <mutex>

#include "backends/gpu/queue.h"

namespace omnum::gpu {

// The default queue runs in order, so for it a block can be reused as soon as it is given back, even while work on it
// is in flight. Other queues follow that work first, and hold on to their own blocks until theirs has ended.
class Pool : public NonCopyable {
 public:
  Pool(Driver& driver, const Capabilities& limits, Queue* default_queue = nullptr)
      : driver_(driver), limits_(limits), default_queue_(default_queue) {}

  // Throws std::bad_alloc if the budget can't be kept even with no idle block.
  MemoryPtr allocate(std::size_t bytes);
  void release_idle();
  MemoryUse use();

 private:
  static constexpr std::int64_t kIdleShare = 32;

  struct Block {
    Handle buffer;
    std::int64_t bytes;
    EventPtr last_use;
  };
  using Blocks = std::list<Block>;
  class Lease;

  Blocks create_block(std::int64_t bytes);
  // Frees idle blocks, the longest unused first, until no more than so many bytes of them are left.
  void trim(std::int64_t most_idle);
  void note_miss(std::int64_t bytes);

  Driver& driver_;
  Capabilities limits_;
  Queue* default_queue_;
  std::mutex mutex_;
  Blocks idle_;  // the most recently used first
  MemoryUse use_;
  // What may lie idle. Others need the card too, so it grows only when a block that was freed is wanted again.
  std::int64_t allowance_ = limits_.memory / kIdleShare;
  std::deque<std::int64_t> freed_sizes_;
};

}  // namespace omnum::gpu
