// The CPU engine's threads.
#pragma once

#include <algorithm>
#include <cstdint>

#include "ir/layout.h"
#include "runtime/settings.h"

namespace omnum::cpu {

// One of so many nearly equal parts of the numbers under `total`.
inline Range share(std::int64_t total, std::int64_t parts, std::int64_t part) {
  const auto boundary = [&](std::int64_t i) { return total / parts * i + std::min(i, total % parts); };
  return {boundary(part), boundary(part + 1)};
}

// For simple work on so many elements. A thread is woken in the time that 32768 of them take.
inline int threads_for(std::int64_t elements) {
  return static_cast<int>(std::clamp<std::int64_t>(elements >> 15U, 1, settings().threads));
}

// For work that has no estimate of its time.
inline constexpr double kLongWork = 1;

using ChunkFunction = void (*)(const void* closure, std::int64_t chunk, int worker);
void run_chunks(std::int64_t chunks, int workers, ChunkFunction function, const void* closure,
                double seconds);

// Calls `body(chunk, worker)` for each chunk, on up to `workers` threads, the caller's among them. Chunks
// go to whichever thread is free; `worker` is below `workers`, and no two threads have the same one.
// If the pool is busy with another caller, this one works alone. `body` must not throw.
// `seconds` is an estimate for one thread. Brief work is shared only while such work follows closely.
template <class Body> void parallel_for(std::int64_t chunks, int workers, const Body& body,
                                        double seconds = kLongWork) {
  const auto call = [](const void* closure, std::int64_t chunk, int worker) {
    (*static_cast<const Body*>(closure))(chunk, worker);
  };
  run_chunks(chunks, workers, call, &body, seconds);
}

}  // namespace omnum::cpu
