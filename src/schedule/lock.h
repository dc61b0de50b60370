// The record's lock. It is never held while a kernel runs.
#pragma once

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

class Lock {
 public:
  Lock();

  // These unlock for a while, so anything in the record may have changed when they return or throw.
  void wait(const Events& events);
  void check_interrupt();

 private:
  void unlocked(const std::function<void()>& action);

  std::unique_lock<std::mutex> lock_;
};

}  // namespace omnum::schedule
