#include "backends/cpu/thread_pool.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>

#include "backends/cpu/jit/generator.h"
#include "runtime/system.h"

namespace omnum::cpu {
namespace {

using Clock = std::chrono::steady_clock;

// Waking a sleeping thread takes some 50 microseconds, and kernels tend to come in runs. So a thread waits for the next
// one by spinning, but for no longer than it has lately worked: it can't burn a core for a program that seldom uses it.
constexpr Clock::duration kLeastSpin = std::chrono::microseconds(30),
                          kMostSpin = std::chrono::microseconds(300);

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// The thread that it waits for may need this very core, so it offers that now and then. But the code generator would
// take the offer too, and keep the core for milliseconds.
template <class Condition> bool spin_until(Clock::time_point deadline, const Condition& condition) {
  constexpr int kTriesPerOffer = 128;
  for (int tries = 1; !condition(); ++tries) {
    relax();
    if (tries % kTriesPerOffer != 0) continue;
    if (Clock::now() > deadline) return false;
    if (!jit::is_generating()) std::this_thread::yield();
  }
  return true;
}

// Where threads sleep until a condition holds. With none asleep, telling them costs one load.
class Sleepers {
 public:
  template <class Condition> void sleep_until(const Condition& condition) {
    std::unique_lock lock(mutex_);
    ++count_;
    changed_.wait(lock, condition);
    --count_;
  }

  void wake() {
    if (count_ == 0) return;
    // One that has counted itself has either seen the change or is waiting, once we have had the mutex.
    mutex_.lock();
    mutex_.unlock();
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<int> count_{0};
};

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
    if (is_taken_.exchange(true, std::memory_order_acquire)) return false;
    grow(workers - 1);
    job_ = &job;
    callers_processor_.store(system::current_processor(), std::memory_order_relaxed);
    state_ = {state_.load().generation + 1, static_cast<std::uint16_t>(workers), 0};
    idle_.wake();
    job.work(0);
    // A thread that comes after this finds no seat, so nobody waits for a slow one.
    update([](State& state) { return state.seats = 0, true; });
    const auto has_ended = [&] { return state_.load().busy == 0; };
    if (!has_ended() && !spin_until(Clock::now() + kMostSpin, has_ended)) caller_.sleep_until(has_ended);
    is_taken_.store(false, std::memory_order_release);
    return true;
  }

 private:
  struct alignas(8) State {
    std::uint32_t generation;  // counts jobs
    std::uint16_t seats;       // Threads with lower numbers may join the job.
    std::uint16_t busy;        // those that have, and are not yet done
  };

  // Unless `change` gives false.
  template <class Change> bool update(const Change& change) {
    for (State before = state_;;) {
      State after = before;
      if (!change(after)) return false;
      if (state_.compare_exchange_weak(before, after)) return true;
    }
  }

  void grow(int threads) {
    try {
      for (; threads_ < threads; ++threads_)
        std::thread([this, seat = threads_ + 1] { serve(seat); }).detach();
    } catch (const std::exception&) {
      return;  // The system has no more threads: those that we have do the work.
    }
  }

  [[noreturn]] void serve(int seat) {
    Clock::duration credit{};
    for (std::uint32_t seen = 0;;) {
      const auto has_news = [&] { return state_.load().generation != seen; };
      const Clock::time_point idle_since = Clock::now();
      if (!spin_until(idle_since + std::max(credit, kLeastSpin), has_news)) idle_.sleep_until(has_news);
      // Linux likes to wake a thread on its waker's processor, and the two then take turns there for many kernels.
      if (const int here = system::current_processor();
          here == callers_processor_.load(std::memory_order_relaxed))
        system::avoid_processor(here);
      const bool has_joined = update([&](State& state) {
        seen = state.generation;
        return ++state.busy, std::cmp_less(seat, state.seats);
      });
      const Clock::time_point start = Clock::now();
      if (has_joined) {
        job_->work(seat);
        update([](State& state) { return --state.busy, true; });
        caller_.wake();
      }
      credit = std::min(std::max(credit - (start - idle_since), Clock::duration{}) + (Clock::now() - start),
                        kMostSpin);
    }
  }

  alignas(64) std::atomic<State> state_;
  Job* job_ = nullptr;
  std::atomic<int> callers_processor_{-1};
  alignas(64) std::atomic<bool> is_taken_{false};
  int threads_ = 0;
  Sleepers idle_, caller_;
};

// Never destroyed, as its threads are never joined. A forked child has none of them, and starts afresh.
Pool& pool() {
  static Pool* current = [] {
    system::around_fork(nullptr, nullptr, [] { current = new Pool; });
    return new Pool;
  }();
  return *current;
}

// Between calls into a library that has one thread, a brief job takes twice as long if it is shared: the workers have
// gone to sleep, and its data is in the caller's cache. So it is shared only if jobs have lately outweighed the pauses
// between them. Callers may race here, which costs at most a poor choice.
class Pace {
 public:
  constexpr Pace() noexcept = default;

  bool admits(double seconds) {
    const double pause = std::chrono::duration<double>(Clock::now() - last_end_.load(kRelaxed)).count();
    const double lead =
        std::clamp(std::max(lead_.load(kRelaxed) - pause, -kBrief) + seconds, -kBrief, kBrief);
    lead_.store(lead, kRelaxed);
    return lead > 0;
  }
  void end_job() { last_end_.store(Clock::now(), kRelaxed); }

 private:
  static constexpr double kBrief = 200e-6;  // A longer job is always shared.
  static constexpr auto kRelaxed = std::memory_order_relaxed;

  std::atomic<double> lead_{0};
  std::atomic<Clock::time_point> last_end_;
};

constinit Pace pace;

}  // namespace

void run_chunks(std::int64_t chunks, int workers, ChunkFunction function, const void* closure,
                double seconds) {
  workers = static_cast<int>(std::min<std::int64_t>(workers, chunks));
  bool is_done = false;
  if (workers > 1 && pace.admits(seconds)) {
    Job job{chunks, std::min(workers, Job::kMostShares), function, closure};
    is_done = pool().run(job, workers);
  }
  for (std::int64_t chunk = 0; chunk < chunks && !is_done; ++chunk) function(closure, chunk, 0);
  if (workers > 1) pace.end_job();
}

}  // namespace omnum::cpu
