// The record's lock. It is never held while a kernel runs.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "runtime/device.h"

namespace omnum::schedule {

// How a language binding takes part in waits. Both are called with the record unlocked.
struct Embedder {
  // Runs `wait`, with any lock of the language's own released.
  void (*while_blocked)(const std::function<void()>& wait) = [](const std::function<void()>& wait) {
    wait();
  };
  // Throws if the user has asked to stop. It is called between kernels.
  void (*check_interrupt)() = [] {};
};
Embedder& embedder();

// Nearly always free, so it is made cheap to take: one atomic exchange, and a plain store to let go.
class RecordMutex {
 public:
  void lock() {
    if (taken_.exchange(true, std::memory_order_acquire)) wait();
  }
  void unlock() { taken_.store(false, std::memory_order_release); }

 private:
  void wait();

  std::atomic<bool> taken_{false};
};
inline constinit RecordMutex record_mutex;

// A parameter of this type says that the caller has the record locked.
struct Locked {};

class Lock : public Locked {
 public:
  // These unlock for a while, so anything in the record may have changed when they return or throw.
  void wait(const Events& events);
  void check_interrupt();

 private:
  void unlocked(const std::function<void()>& action);

  std::unique_lock<RecordMutex> lock_{record_mutex};
};

}  // namespace omnum::schedule
