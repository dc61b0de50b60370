#include "backends/gpu/staging.h"

#include <algorithm>
#include <cstring>

#include "backends/cpu/thread_pool.h"

namespace omnum::gpu {
namespace {

constexpr std::size_t kChunk = std::size_t{8} << 20U;

// One core copies more slowly than the bus does.
void copy(void* to, const void* from, std::size_t bytes) {
  constexpr std::size_t kPiece = 256 << 10;
  const auto pieces = static_cast<std::int64_t>((bytes + kPiece - 1) / kPiece);
  cpu::parallel_for(pieces, cpu::threads_for(static_cast<std::int64_t>(bytes / 8)),
                    [&](std::int64_t piece, int /*worker*/) {
                      const std::size_t start = piece * kPiece;
                      std::memcpy(static_cast<std::byte*>(to) + start,
                                  static_cast<const std::byte*>(from) + start,
                                  std::min(kPiece, bytes - start));
                    });
}

}  // namespace

Staging::Chunk& Staging::free_chunk(std::size_t index) {
  Chunk& chunk = chunks_[index % 2];
  if (!chunk.memory) chunk.memory = driver_.allocate_pinned(kChunk);
  if (chunk.in_use) chunk.in_use->wait();
  chunk.in_use.reset();
  return chunk;
}

EventPtr Staging::upload(void* to, std::size_t offset, const std::byte* from, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  EventPtr last;
  for (std::size_t done = 0; done < bytes; done += kChunk) {
    Chunk& chunk = free_chunk(done / kChunk);
    const std::size_t size = std::min(kChunk, bytes - done);
    copy(chunk.memory.get(), from + done, size);
    last = chunk.in_use = driver_.write(to, offset + done, chunk.memory.get(), size);
  }
  return last;
}

void Staging::download(std::byte* to, void* from, std::size_t offset, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  const std::size_t pieces = (bytes + kChunk - 1) / kChunk;
  const auto size_of_piece = [&](std::size_t i) { return std::min(kChunk, bytes - i * kChunk); };
  for (std::size_t i = 0; i <= pieces; ++i) {
    if (i < pieces) {
      Chunk& chunk = free_chunk(i);
      chunk.in_use = driver_.read(chunk.memory.get(), from, offset + i * kChunk, size_of_piece(i));
    }
    if (i > 0) copy(to + (i - 1) * kChunk, free_chunk(i - 1).memory.get(), size_of_piece(i - 1));
  }
}

void Staging::download_small(std::byte* to, void* from, std::size_t offset, std::size_t bytes,
                             const std::function<void(EventPtr)>& wait) {
  const std::scoped_lock lock(small_mutex_);
  if (!small_) small_ = driver_.allocate_pinned(kLeastInChunks);
  wait(driver_.read(small_.get(), from, offset, bytes));
  std::memcpy(to, small_.get(), bytes);
}

}  // namespace omnum::gpu
