#include "graph/lock.h"

#include <chrono>
#include <thread>

#include "runtime/pause.h"

namespace omnum {

Embedder& embedder() {
  static Embedder hooks;
  return hooks;
}

void wait_attentively(const std::function<void()>& wait) {
  for (bool is_done = false; !is_done;) {
    embedder().while_blocked([&] {
      try {
        const MayPause may_pause;
        wait();
        is_done = true;
      } catch (const Paused&) {
        is_done = false;
      }
    });
    if (!is_done) embedder().check_interrupt();
  }
}

void GraphMutex::wait() {
  // The holder is most likely planning, which takes microseconds; but it may be uploading.
  constexpr int kEagerTries = 200;
  for (int tries = 0; taken_.exchange(true, std::memory_order_acquire); ++tries) {
    tries < kEagerTries ? std::this_thread::yield()
                        : std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
}

void Lock::unlocked(const std::function<void()>& action) {
  ++times_unlocked_;
  lock_.unlock();
  try {
    action();
  } catch (...) {
    lock_.lock();
    throw;
  }
  lock_.lock();
}

void Lock::wait(const Events& events, Reason reason) {
  if (events.empty()) return;
  const auto for_all = [&] {
    for (const EventPtr& event : events) event->wait();
  };
  unlocked([&] {
    reason == Reason::SharedMemory ? embedder().while_blocked(for_all) : wait_attentively(for_all);
  });
}

void Lock::block_in(const std::function<void()>& action) {
  ++times_unlocked_;
  std::exception_ptr error;
  // The graph is unlocked first: a thread that has the language's lock may be waiting for it.
  embedder().while_blocked([&] {
    try {
      action();
    } catch (...) {
      error = std::current_exception();
    }
    lock_.unlock();
  });
  lock_.lock();
  if (error) std::rethrow_exception(error);
}

void Lock::check_interrupt() { unlocked(embedder().check_interrupt); }

}  // namespace omnum
