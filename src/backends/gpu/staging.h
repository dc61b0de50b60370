// Large copies to and from a device. A card reads and writes only pinned host memory at the bus's speed, so they
// pass through two pinned chunks: the host fills or empties one while the other is on the bus.
#pragma once

#include <array>
#include <functional>
#include <mutex>

#include "backends/gpu/driver.h"

namespace omnum::gpu {

class Staging {
 public:
  // Less is uploaded straight from pageable memory, and downloaded in one piece.
  static constexpr std::int64_t kLeastInChunks = 256 << 10;

  explicit Staging(Driver& driver) : driver_(driver) {}

  // `from` has been read when this returns; the queue may still be copying.
  EventPtr upload(void* to, std::size_t offset, const std::byte* from, std::size_t bytes);
  // `to` has been written when this returns.
  void download(std::byte* to, void* from, std::size_t offset, std::size_t bytes);
  // The same for less than kLeastInChunks. `wait` gets the copy's event. To pageable memory, a driver would wait for the copy
  // by itself, and on an H100 take from 2 to 18 microseconds longer.
  void download_small(std::byte* to, void* from, std::size_t offset, std::size_t bytes,
                      const std::function<void(EventPtr)>& wait);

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
  std::mutex small_mutex_;
  Handle small_;
};

}  // namespace omnum::gpu
