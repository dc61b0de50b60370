// The CPU engine's threads.
#pragma once

#include <cstdint>

namespace omnum::cpu {

using ChunkFunction = void (*)(const void* closure, std::int64_t chunk, int worker);
void run_chunks(std::int64_t chunks, int workers, ChunkFunction function, const void* closure);

// Calls `body(chunk, worker)` for each chunk, on up to `workers` threads, the caller's among them. Chunks
// go to whichever thread is free; `worker` is below `workers`, and no two threads have the same one.
// If the pool is busy with another caller, this one works alone. `body` must not throw.
template <class Body> void parallel_for(std::int64_t chunks, int workers, const Body& body) {
  const auto call = [](const void* closure, std::int64_t chunk, int worker) {
    (*static_cast<const Body*>(closure))(chunk, worker);
  };
  run_chunks(chunks, workers, call, &body);
}

}  // namespace omnum::cpu
