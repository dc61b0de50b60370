// The graph's lock. A kernel runs under it only if it is as brief as small work.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "runtime/device.h"
#include "runtime/stats.h"

namespace omnum {

// How a language binding takes part in waits. Both are called with the graph unlocked.
struct Embedder {
  // Runs `wait`, with any lock of the language's own released.
  void (*while_blocked)(const std::function<void()>& wait) = [](const std::function<void()>& wait) {
    wait();
  };
  // Throws if the user has asked to stop. It is called between kernels, and in the pauses of a long one.
  void (*check_interrupt)() = [] {};
};
Embedder& embedder();

// Runs `wait` through the embedder, and heeds Ctrl-C whenever it pauses. The graph is not locked.
void wait_attentively(const std::function<void()>& wait);

// Nearly always free, so it is made cheap to take: one atomic exchange, and a plain store to let go.
class GraphMutex {
 public:
  void lock() {
    if (taken_.exchange(true, std::memory_order_acquire)) wait();
  }
  void unlock() { taken_.store(false, std::memory_order_release); }

 private:
  void wait();

  std::atomic<bool> taken_{false};
};
inline constinit GraphMutex graph_mutex;

// A parameter of this type says that the caller has the graph locked.
struct Locked {};

class Lock : public Locked {
 public:
  // These unlock for a while, so anything in the graph may have changed when they return or throw.
  // Work on memory that others can reach is not left half done, so a wait for it does not heed Ctrl-C.
  void wait(const Events& events, Reason reason = Reason::SharedMemory);
  void check_interrupt();
  // Runs a slow `action` with the graph locked, but lets the language's other threads go on meanwhile.
  void block_in(const std::function<void()>& action);

  int times_unlocked() const { return times_unlocked_; }

 private:
  void unlocked(const std::function<void()>& action);

  int times_unlocked_ = 0;
  std::unique_lock<GraphMutex> lock_{graph_mutex};
};

}  // namespace omnum
