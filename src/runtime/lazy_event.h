// Work that the first thread to wait for it runs, while any others wait for that one.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <mutex>
#include <utility>

#include "runtime/device.h"

namespace omnum {

class LazyEvent final : public Event {
 public:
  // What `work` holds is let go when it has run. If it throws, the next wait runs it again.
  LazyEvent(std::function<void()> work, Events after) : work_(std::move(work)), after_(std::move(after)) {}

  bool done() const override { return done_; }

  void wait() override {
    if (done_) return;
    const std::scoped_lock lock(running_);
    if (done_) return;
    for (const EventPtr& event : after_) event->wait();
    work_();
    work_ = nullptr;
    after_.clear();
    done_ = true;
  }

 private:
  std::mutex running_;
  std::atomic<bool> done_{false};
  std::function<void()> work_;
  Events after_;
};

// By the host's clock, when it is first waited for.
class HostMark final : public Mark {
 public:
  explicit HostMark(Events after) {
    event = std::make_shared<LazyEvent>([time = time_] { *time = Clock::now(); }, std::move(after));
  }

  double seconds_since(const Mark& earlier) const override {
    return std::chrono::duration<double>(*time_ - *dynamic_cast<const HostMark&>(earlier).time_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::shared_ptr<Clock::time_point> time_ = std::make_shared<Clock::time_point>();
};

}  // namespace omnum
