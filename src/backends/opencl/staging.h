// Large copies to and from a device. A card reads and writes only pinned host memory at the bus's speed, so they
// pass through two pinned chunks: the host fills or empties one while the other is on the bus.
#pragma once

#include <array>
#include <mutex>

#include "backends/opencl/api.h"

namespace omnum::opencl {

class Staging {
 public:
  static constexpr std::size_t kChunk = std::size_t{4} << 20U;

  Staging(ContextId context, QueueId queue) : context_(context), queue_(queue) {}

  // `from` has been read when this returns; the queue may still be copying.
  void upload(BufferId to, const std::byte* from, std::size_t bytes);
  // `to` has been written when this returns.
  void download(std::byte* to, BufferId from, std::size_t offset, std::size_t bytes);

 private:
  struct Chunk {
    BufferHandle buffer;
    void* address = nullptr;
    EventHandle in_use;
  };
  // The chunk for the copy's `index`th piece, once the queue has done with it.
  Chunk& free_chunk(std::size_t index);

  ContextId context_;
  QueueId queue_;
  std::mutex mutex_;
  std::array<Chunk, 2> chunks_;
};

}  // namespace omnum::opencl
