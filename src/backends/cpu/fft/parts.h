// A module's use of the engine's threads.
#pragma once

#include <atomic>
#include <new>

#include "backends/cpu/thread_pool.h"
#include "runtime/faults.h"

namespace omnum::cpu::fft {

inline decltype(&run_chunks) pool = nullptr;

// Calls `body` with a part of the numbers under `count` on each thread. The caller gets the others' faults.
template <class Body> void in_parts(std::int64_t count, int threads, const Body& body) {
  if (threads == 1) return body(Range{0, count});
  std::atomic<bool> failed{false};
  std::atomic<unsigned> faults{raised_faults()};
  const auto run = [&](std::int64_t part) {
    set_raised_faults(0);
    try {
      body(share(count, threads, part));
    } catch (const std::bad_alloc&) {
      failed = true;
    }
    faults |= raised_faults();
  };
  pool(
      threads, threads,
      [](const void* closure, std::int64_t part, int /*worker*/) {
        (*static_cast<decltype(&run)>(closure))(part);
      },
      &run, kLongWork);
  set_raised_faults(faults);
  if (failed) throw std::bad_alloc();
}

}  // namespace omnum::cpu::fft
