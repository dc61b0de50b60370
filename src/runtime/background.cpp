#include "runtime/background.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "runtime/lazy_event.h"
#include "runtime/system.h"
#include "runtime/system_limits.h"

namespace omnum::background {
namespace {

// Before glibc 2.36, a driver that registers a fork handler waits for the fork that is waiting for it.
constexpr std::chrono::seconds kLongestPause{30};
// It is enough to start the CPU's code generator and to compile a few functions.
constexpr std::chrono::milliseconds kGraceAtExit{200};

// Not a std::exception, so that no task mistakes it for a failure.
struct Stopped {};

struct State {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<EventPtr> steps;  // that wait for a thread
  int threads = 0;
  int preparing_threads = 0;
  int at_work = 0;  // threads that are within a step
  int pauses = 0;
  bool is_stopped = false;
  bool should_exit_wait = false;
};

State*& state() {
  static auto* current = new State;
  return current;
}

thread_local bool is_background = false;

void begin_step(State& all, std::unique_lock<std::mutex>& lock) {
  all.changed.wait(lock, [&] { return all.pauses == 0 || all.is_stopped; });
  ++all.at_work;
  if (all.is_stopped) throw Stopped();  // NOLINT(bugprone-std-exception-baseclass)
}

// The state is locked.
bool start_thread(State& all, std::function<void()> task) try {
  if (all.is_stopped) return false;
  std::thread([&all, task = std::move(task)]() mutable {
    is_background = true;
    system::leave_openmp_place();
    try {
      {
        std::unique_lock lock(all.mutex);
        begin_step(all, lock);
      }
      task();
    } catch (...) {  // NOLINT(bugprone-empty-catch): the program goes on without whatever the task was for.
    }
    task = nullptr;
    const std::scoped_lock lock(all.mutex);
    --all.at_work;
    --all.threads;
    all.changed.notify_all();
  }).detach();
  ++all.threads;
  return true;
} catch (const std::system_error&) {
  return false;
}

void take_steps(State& all) {
  system::lower_thread_priority();
  while (true) {
    std::unique_lock lock(all.mutex);
    if (all.steps.empty()) {
      --all.preparing_threads;
      return;
    }
    const EventPtr step = std::move(all.steps.front());
    all.steps.pop_front();
    lock.unlock();
    step->wait();
    checkpoint();
  }
}

}  // namespace

bool run(std::function<void()> task) {
  const std::scoped_lock lock(state()->mutex);
  return start_thread(*state(), std::move(task));
}

EventPtr preparation(std::function<void()> step) {
  const auto attempt = [step = std::move(step)] {
    try {
      step();
    } catch (const std::exception&) {
      return;
    }
  };
  return std::make_shared<LazyEvent>(attempt, Events{});
}

void start(const Events& preparations) {
  static const int kMostThreads = std::clamp(system::usable_processors() / 4, 1, 4);
  State& all = *state();
  const std::scoped_lock lock(all.mutex);
  for (const EventPtr& step : preparations) {
    if (std::ranges::count(all.steps, step) > 0) continue;
    all.steps.push_back(step);
    if (all.preparing_threads < kMostThreads && start_thread(all, [&all] { take_steps(all); }))
      ++all.preparing_threads;
  }
}

bool is_preparing() {
  const std::scoped_lock lock(state()->mutex);
  return state()->preparing_threads > 0;
}

void checkpoint() {
  if (!is_background) return;
  State& all = *state();
  std::unique_lock lock(all.mutex);
  --all.at_work;
  all.changed.notify_all();
  begin_step(all, lock);
}

bool is_this_thread() { return is_background; }

void pause() {
  State& all = *state();
  std::unique_lock lock(all.mutex);
  ++all.pauses;
  all.changed.wait_for(lock, kLongestPause, [&] { return all.at_work == 0; });
}

void resume() {
  const std::scoped_lock lock(state()->mutex);
  --state()->pauses;
  state()->changed.notify_all();
}

// The parent's state is left as it is, since its mutex may be held.
// NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks)
void reset_in_child() { state() = new State; }

void stop() {
  State& all = *state();
  std::unique_lock lock(all.mutex);
  if (!all.is_stopped) all.changed.wait_for(lock, kGraceAtExit, [&] { return !all.should_exit_wait; });
  all.is_stopped = true;
  all.changed.notify_all();
  all.changed.wait_for(lock, kLongestPause, [&] { return all.threads == 0; });
}

void ask_exit_to_wait(bool should_wait) {
  const std::scoped_lock lock(state()->mutex);
  state()->should_exit_wait = should_wait;
  if (!should_wait) state()->changed.notify_all();
}

void wait_until_idle() {
  State& all = *state();
  std::unique_lock lock(all.mutex);
  all.changed.wait(lock, [&] { return all.threads == 0; });
}

}  // namespace omnum::background
