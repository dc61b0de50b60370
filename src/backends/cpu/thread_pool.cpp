#include "backends/cpu/thread_pool.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include "backends/cpu/jit/generator.h"
#include "runtime/settings.h"
#include "runtime/system.h"
#include "runtime/system_limits.h"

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
      // A read leaves the line of a finished share in every cache.
      if (i > 0 && range.begin + cursors[turn].taken.load(std::memory_order_relaxed) >= range.end) continue;
      for (std::int64_t chunk = 0; (chunk = range.begin + cursors[turn].taken++) < range.end;)
        function(closure, chunk, worker);
    }
  }
};

class Pool {
 public:
  bool take() { return !is_taken_.exchange(true, std::memory_order_acquire); }
  void give_back() { is_taken_.store(false, std::memory_order_release); }

  // The caller has taken the pool.
  void run(Job& job, int workers) {
    grow(workers);
    job_ = &job;
    callers_processor_.store(system::current_processor(), std::memory_order_relaxed);
    wanted_ = std::min(workers, present_);
    state_ = {static_cast<std::uint16_t>(workers), 0};
    call_helpers_of(0);
    job.work(0);
    // A thread that comes after this finds no seat, so nobody waits for a slow one.
    update([](State& state) { return state.seats = 0, true; });
    const auto has_ended = [&] { return state_.load().busy == 0; };
    if (!has_ended() && !spin_until(Clock::now() + kMostSpin, has_ended)) caller_.sleep_until(has_ended);
  }

  // The next job starts them again.
  void end_threads() {
    if (!take()) return;
    is_ending_ = true;
    for (int seat = 1; seat < present_; ++seat) seats_[seat]->call();
    for (; present_ > 1; --present_) seats_[present_ - 1]->thread.join();
    is_ending_ = false;
    give_back();
  }

 private:
  // Each thread calls so many others, so that the last of hundreds is awake after a few rounds.
  static constexpr int kFanOut = 4;

  struct alignas(4) State {
    std::uint16_t seats;  // Threads with lower numbers may join the job.
    std::uint16_t busy;   // those that have, and are not yet done
  };

  // Each thread waits on its own, so a job disturbs only those that it needs.
  struct alignas(64) Seat {
    std::atomic<std::uint32_t> calls{0};
    Sleepers sleeper;
    std::thread thread;

    void call() {
      ++calls;
      sleeper.wake();
    }
  };

  // Unless `change` gives false.
  template <class Change> bool update(const Change& change) {
    for (State before = state_;;) {
      State after = before;
      if (!change(after)) return false;
      if (state_.compare_exchange_weak(before, after)) return true;
    }
  }

  void grow(int workers) {
    try {
      for (; present_ < workers; ++present_) {
        std::unique_ptr<Seat>& seat = seats_.at(present_);
        if (!seat) seat = std::make_unique<Seat>();
        seat->thread =
            std::thread([this, number = present_, seen = seat->calls.load()] { serve(number, seen); });
      }
    } catch (const std::exception&) {
      return;  // The system has no more threads: those that we have do the work.
    }
  }

  void call_helpers_of(int seat) {
    const int end = std::min(kFanOut * (seat + 1) + 1, wanted_.load());
    for (int helper = kFanOut * seat + 1; helper < end; ++helper) seats_[helper]->call();
  }

  void serve(int number, std::uint32_t seen) {
    system::leave_openmp_place();
    Seat& seat = *seats_[number];
    for (Clock::duration credit{};;) {
      const auto is_called = [&] { return seat.calls != seen; };
      const Clock::time_point idle_since = Clock::now();
      if (!spin_until(idle_since + std::max(credit, kLeastSpin), is_called))
        seat.sleeper.sleep_until(is_called);
      seen = seat.calls;
      if (is_ending_) return;
      // Linux likes to wake a thread on its waker's processor, and the two then take turns there for many kernels.
      if (const int here = system::current_processor();
          here == callers_processor_.load(std::memory_order_relaxed))
        system::avoid_processor(here);
      const bool has_joined =
          update([&](State& state) { return ++state.busy, std::cmp_less(number, state.seats); });
      const Clock::time_point start = Clock::now();
      if (has_joined) {
        call_helpers_of(number);
        job_->work(number);
        update([](State& state) { return --state.busy, true; });
        if (state_.load().busy == 0) caller_.wake();
      }
      credit = std::min(std::max(credit - (start - idle_since), Clock::duration{}) + (Clock::now() - start),
                        kMostSpin);
    }
  }

  alignas(64) std::atomic<State> state_;
  Job* job_ = nullptr;
  std::atomic<int> callers_processor_{-1}, wanted_{0};
  std::atomic<bool> is_ending_{false};
  alignas(64) std::atomic<bool> is_taken_{false};
  int present_ = 1;  // Seat 0 is the caller's.
  std::array<std::unique_ptr<Seat>, kMostThreads> seats_;
  Sleepers caller_;
};

// Never destroyed, as its threads run until the process ends. Python warns of a fork beside other threads, so they end
// before one, as OpenBLAS's do. A forked child starts afresh, since another thread may have had the pool.
Pool& pool() {
  static Pool* current = [] {
    system::around_fork([] { current->end_threads(); }, nullptr, [] { current = new Pool; });
    return new Pool;
  }();
  return *current;
}

struct GiveBack {
  void operator()(Pool* taken) const { taken->give_back(); }
};

// Null if another caller has it.
std::unique_ptr<Pool, GiveBack> take_pool() {
  return std::unique_ptr<Pool, GiveBack>(pool().take() ? &pool() : nullptr);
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

bool run_in_place_of_pool(const std::function<void()>& work) {
  const auto taken = take_pool();
  if (taken) work();
  return taken != nullptr;
}

void run_chunks(std::int64_t chunks, int workers, ChunkFunction function, const void* closure,
                double seconds) {
  workers = static_cast<int>(std::min<std::int64_t>({workers, threads_worth(seconds), chunks}));
  if (workers > 1) workers = std::min(workers, thread_count());
  if (const auto taken = workers > 1 && pace.admits(seconds) ? take_pool() : nullptr) {
    Job job{chunks, std::min(workers, Job::kMostShares), function, closure};
    taken->run(job, workers);
  } else {
    for (std::int64_t chunk = 0; chunk < chunks; ++chunk) function(closure, chunk, 0);
  }
  if (workers > 1) pace.end_job();
}

}  // namespace omnum::cpu
