#include "backends/cpu/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>

#include "runtime/system.h"

namespace omnum::cpu {
namespace {

// Waking a sleeping thread takes some 50 microseconds, and kernels tend to come in runs.
constexpr std::chrono::microseconds kSpinTime{200};

template <class Condition> bool spin_until(Condition condition) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::yield();
  }
  return true;
}

struct Job {
  std::int64_t chunks;
  ChunkFunction function;
  const void* closure;
  std::atomic<std::int64_t> next{0};

  void work(int worker) {
    for (std::int64_t chunk = next++; chunk < chunks; chunk = next++) function(closure, chunk, worker);
  }
};

class Pool {
 public:
  // False if another caller has the pool.
  bool run(Job& job, int workers) {
    const std::unique_lock turn(turn_, std::try_to_lock);
    if (!turn) return false;
    grow(workers - 1);
    {
      const std::scoped_lock lock(mutex_);
      job_ = &job;
      next_seat_ = 1;
      seats_ = workers;
      ++generation_;
    }
    started_.notify_all();
    job.work(0);
    {
      // A thread that wakes after this finds no job, so nobody waits for a slow one.
      const std::scoped_lock lock(mutex_);
      job_ = nullptr;
    }
    if (!spin_until([&] { return busy_ == 0; })) {
      std::unique_lock lock(mutex_);
      finished_.wait(lock, [&] { return busy_ == 0; });
    }
    return true;
  }

 private:
  void grow(int threads) {
    try {
      for (; threads_ < threads; ++threads_) std::thread([this] { serve(); }).detach();
    } catch (const std::exception&) {
      return;  // The system has no more threads: those that we have do the work.
    }
  }

  [[noreturn]] void serve() {
    for (std::uint64_t seen = 0;;) {
      const auto has_news = [&] { return generation_ != seen; };
      spin_until(has_news);
      std::unique_lock lock(mutex_);
      started_.wait(lock, has_news);
      seen = generation_;
      if (job_ == nullptr || next_seat_ == seats_) continue;
      Job& job = *job_;
      const int seat = next_seat_++;
      ++busy_;
      lock.unlock();
      job.work(seat);
      lock.lock();
      if (--busy_ == 0) finished_.notify_one();
    }
  }

  std::mutex turn_;
  int threads_ = 0;
  std::mutex mutex_;
  std::condition_variable started_, finished_;
  Job* job_ = nullptr;
  int next_seat_ = 0;
  int seats_ = 0;
  std::atomic<std::uint64_t> generation_{0};
  std::atomic<int> busy_{0};
};

// Never destroyed, as its threads are never joined. A forked child has none of them, and starts afresh.
Pool& pool() {
  static Pool* current = [] {
    system::around_fork(nullptr, nullptr, [] { current = new Pool; });
    return new Pool;
  }();
  return *current;
}

}  // namespace

void run_chunks(std::int64_t chunks, int workers, ChunkFunction function, const void* closure) {
  Job job{chunks, function, closure};
  workers = static_cast<int>(std::min<std::int64_t>(workers, chunks));
  if (workers <= 1 || !pool().run(job, workers)) job.work(0);
}

}  // namespace omnum::cpu
