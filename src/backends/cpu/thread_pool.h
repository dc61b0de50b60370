// The CPU engine's threads.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

#include "ir/layout.h"
#include "runtime/thread_count.h"

namespace omnum::cpu {

// One of so many nearly equal parts of the numbers under `total`.
inline Range share(std::int64_t total, std::int64_t parts, std::int64_t part) {
  const auto boundary = [&](std::int64_t i) { return total / parts * i + std::min(i, total % parts); };
  return {boundary(part), boundary(part + 1)};
}

// Each thread costs a wake-up and a spin, some 40 microseconds of a processor. The first few repay that on less work, since
// each saves much of the time. Any more must have work for twice as long.
inline int threads_worth(double seconds) {
  constexpr double kFew = 4;
  constexpr double kSecondsEach = 80e-6;
  return static_cast<int>(std::clamp(seconds / kSecondsEach, kFew, 1e6));
}

// For simple work on so many elements, at a nanosecond each. A thread is woken in the time that 32768 of them take.
inline int threads_for(std::int64_t elements) {
  const auto wanted = static_cast<int>(
      std::min<std::int64_t>(elements >> 15U, threads_worth(static_cast<double>(elements) * 1e-9)));
  return wanted < 2 ? 1 : std::min(wanted, thread_count());
}

// OpenBLAS has a buffer for each of its own threads and each caller, and corrupts its memory when those run out. Its builds
// have at least 50, or twice as many as its threads.
inline constexpr int kMostBlasCallers = 24;

// For work that starts threads of its own. While it runs, other callers work alone. False, with nothing run, if another
// caller has the pool. So the process has at most one job on many threads.
bool run_in_place_of_pool(const std::function<void()>& work);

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
