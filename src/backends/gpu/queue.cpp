#include "backends/gpu/queue.h"

#include <atomic>

#include "backends/gpu/library.h"

namespace omnum::gpu {
namespace {

// Enough to keep a device busy. More would only make Ctrl-C wait.
constexpr std::size_t kMostInFlight = 64;

}  // namespace

class Queue::Command final : public Event {
 public:
  Command(const Queue& queue, EventPtr event, std::vector<MemoryPtr> held)
      : queue_(queue), event_(std::move(event)), holds_memory_(!held.empty()), held_(std::move(held)) {}

  const Queue& queue() const { return queue_; }
  Event& of_driver() const { return *event_; }

  bool done() const override {
    if (!done_ && !was_forked() && event_->done()) end();
    return done_;
  }

  bool is_known_done() const override { return done_; }
  bool holds_memory() const { return holds_memory_; }

  void wait() override {
    if (done_) return;
    event_->wait();
    end();
  }

 private:
  void end() const {
    if (!done_.exchange(true)) held_.clear();
  }

  const Queue& queue_;
  EventPtr event_;
  bool holds_memory_;
  mutable std::vector<MemoryPtr> held_;
  mutable std::atomic<bool> done_{false};
};

void Queue::follow(const Events& after) {
  retire(kMostInFlight - 1);
  for (const EventPtr& event : after) {
    const auto* const command = dynamic_cast<const Command*>(event.get());
    if (command == nullptr || &command->queue().device_ != &device_) {
      event->wait();
    } else if (&command->queue() != this && !command->is_known_done()) {
      driver_.follow(command->of_driver());
    }
  }
}

void Queue::retire(std::size_t most) {
  std::unique_lock lock(mutex_);
  while (!in_flight_.empty()) {
    const std::shared_ptr<Command> oldest = in_flight_.front();
    // Asking costs a call to the driver, which only memory that would be let go repays.
    if (oldest->holds_memory() ? oldest->done() : oldest->is_known_done()) {
      in_flight_.pop_front();
      continue;
    }
    if (in_flight_.size() <= most) return;
    lock.unlock();
    oldest->wait();
    lock.lock();
  }
}

EventPtr Queue::track(EventPtr event, std::vector<MemoryPtr> held) {
  const std::scoped_lock lock(mutex_);
  return in_flight_.emplace_back(std::make_shared<Command>(*this, std::move(event), std::move(held)));
}

EventPtr Queue::last() {
  const std::scoped_lock lock(mutex_);
  return in_flight_.empty() ? nullptr : in_flight_.back();
}

void Queue::finish() {
  if (was_forked()) return;
  retire(0);
  driver_.finish();
}

}  // namespace omnum::gpu
