#include "schedule/lock.h"

#include "backends/cpu/cpu_device.h"
#include "runtime/host_memory.h"
#include "runtime/system.h"

namespace omnum::schedule {
namespace {

std::mutex& record_mutex() {
  static std::mutex* const mutex = [] {
    // The pool registers its fork hooks first, so it is locked last: the kernels that we wait for use it.
    host_pool_bytes();
    // A child has only the forking thread, so no other may be left with a kernel half run.
    const auto quiesce = [] {
      record_mutex().lock();
      cpu::device().default_stream().synchronize();
    };
    const auto resume = [] { record_mutex().unlock(); };
    system::around_fork(quiesce, resume, resume);
    return new std::mutex;
  }();
  return *mutex;
}

}  // namespace

Embedder& embedder() {
  static Embedder hooks;
  return hooks;
}

Lock::Lock() : lock_(record_mutex()) {}

void Lock::unlocked(const std::function<void()>& action) {
  lock_.unlock();
  try {
    action();
  } catch (...) {
    lock_.lock();
    throw;
  }
  lock_.lock();
}

void Lock::wait(const Events& events) {
  if (events.empty()) return;
  unlocked([&] {
    embedder().while_blocked([&] {
      for (const EventPtr& event : events) event->wait();
    });
  });
}

void Lock::check_interrupt() { unlocked(embedder().check_interrupt); }

}  // namespace omnum::schedule
