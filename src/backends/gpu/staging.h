// Large copies to and from a device. A card reads and writes only pinned host memory at the bus's speed, so they
// pass through two pinned chunks: the host fills or empties one while the other is on the bus.
#pragma once

#include <array>
#include <mutex>

#include "backends/gpu/driver.h"

namespace omnum::gpu {

class Staging {
 public:
  explicit Staging(Driver& driver) : driver_(driver) {}

  // `from` has been read when this returns; the queue may still be copying.
  EventPtr upload(void* to, std::size_t offset, const std::byte* from, std::size_t bytes);
  // `to` has been written when this returns.
  void download(std::byte* to, void* from, std::size_t offset, std::size_t bytes);

 private:
  struct Chunk {
    Handle memory;
    EventPtr in_use;
  };
  // The chunk for the copy's `index`th piece, once the queue has done with it.
  Chunk& free_chunk(std::size_t index);

  Driver& driver_;
  std::mutex mutex_;
  std::array<Chunk, 2> chunks_;
};

}  // namespace omnum::gpu
