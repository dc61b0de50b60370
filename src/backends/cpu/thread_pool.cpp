#include "backends/cpu/thread_pool.h"

#include <algorithm>
#include <array>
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

// Each worker begins with its own share of the chunks, so in a loop it meets the data that its cache still holds.
// Then it helps the others.
struct Job {
  struct alignas(64) Cursor {
    std::atomic<std::int64_t> taken;
  };
  static constexpr int kMostShares = 32;

  std::int64_t chunks;
  int shares;
  ChunkFunction function;
  const void* closure;
  std::array<Cursor, kMostShares> cursors{};

  void work(int worker) {
    for (int i = 0; i < shares; ++i) {
      const int turn = (worker + i) % shares;
      const Range range = share(chunks, shares, turn);
      for (std::int64_t chunk = 0; (chunk = range.begin + cursors[turn].taken++) < range.end;)
        function(closure, chunk, worker);
    }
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
      for (; threads_ < threads; ++threads_)
        std::thread([this, seat = threads_ + 1] { serve(seat); }).detach();
    } catch (const std::exception&) {
      return;  // The system has no more threads: those that we have do the work.
    }
  }

  [[noreturn]] void serve(int seat) {
    for (std::uint64_t seen = 0;;) {
      const auto has_news = [&] { return generation_ != seen; };
      spin_until(has_news);
      std::unique_lock lock(mutex_);
      started_.wait(lock, has_news);
      seen = generation_;
      if (job_ == nullptr || seat >= seats_) continue;
      Job& job = *job_;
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
  workers = static_cast<int>(std::min<std::int64_t>(workers, chunks));
  if (workers > 1) {
    Job job{chunks, std::min(workers, Job::kMostShares), function, closure};
    if (pool().run(job, workers)) return;
  }
  for (std::int64_t chunk = 0; chunk < chunks; ++chunk) function(closure, chunk, 0);
}

}  // namespace omnum::cpu
