#include "backends/opencl/staging.h"

#include <algorithm>
#include <cstring>

namespace omnum::opencl {

Staging::Chunk& Staging::free_chunk(std::size_t index) {
  Chunk& chunk = chunks_[index % 2];
  if (chunk.address == nullptr) {
    chunk.buffer = create<BufferHandle>("clCreateBuffer", api().CreateBuffer, context_,
                                        cl::MEM_READ_WRITE | cl::MEM_ALLOC_HOST_PTR, kChunk, nullptr);
    chunk.address = create<void*>("clEnqueueMapBuffer", api().EnqueueMapBuffer, queue_, chunk.buffer.get(), 1,
                                  cl::MAP_READ | cl::MAP_WRITE, 0, kChunk, 0, nullptr, nullptr);
  }
  if (EventId event = chunk.in_use.get()) check(api().WaitForEvents(1, &event), "clWaitForEvents");
  chunk.in_use.reset();
  return chunk;
}

void Staging::upload(BufferId to, const std::byte* from, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  for (std::size_t done = 0; done < bytes; done += kChunk) {
    Chunk& chunk = free_chunk(done / kChunk);
    const std::size_t size = std::min(kChunk, bytes - done);
    std::memcpy(chunk.address, from + done, size);
    EventId event = nullptr;
    check(api().EnqueueWriteBuffer(queue_, to, 0, done, size, chunk.address, 0, nullptr, &event),
          "clEnqueueWriteBuffer");
    chunk.in_use.reset(event);
    api().Flush(queue_);
  }
}

void Staging::download(std::byte* to, BufferId from, std::size_t offset, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  const std::size_t pieces = (bytes + kChunk - 1) / kChunk;
  const auto size_of_piece = [&](std::size_t i) { return std::min(kChunk, bytes - i * kChunk); };
  for (std::size_t i = 0; i <= pieces; ++i) {
    if (i < pieces) {
      Chunk& chunk = free_chunk(i);
      EventId event = nullptr;
      check(api().EnqueueReadBuffer(queue_, from, 0, offset + i * kChunk, size_of_piece(i), chunk.address, 0,
                                    nullptr, &event),
            "clEnqueueReadBuffer");
      chunk.in_use.reset(event);
      api().Flush(queue_);
    }
    if (i > 0) std::memcpy(to + (i - 1) * kChunk, free_chunk(i - 1).address, size_of_piece(i - 1));
  }
}

}  // namespace omnum::opencl
