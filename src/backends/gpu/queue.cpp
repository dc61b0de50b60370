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
  Command(const Queue& queue, EventPtr event, std::vector<MemoryPtr> host_memory)
      : queue_(queue), event_(std::move(event)), host_memory_(std::move(host_memory)) {}

  const Queue& queue() const { return queue_; }

  bool done() const override {
    if (!done_ && !was_forked() && event_->done()) end();
    return done_;
  }

  void wait() override {
    if (done_) return;
    event_->wait();
    end();
  }

 private:
  void end() const {
    if (!done_.exchange(true)) host_memory_.clear();
  }

  const Queue& queue_;
  EventPtr event_;
  mutable std::vector<MemoryPtr> host_memory_;
  mutable std::atomic<bool> done_{false};
};

void Queue::follow(const Events& after) {
  retire(kMostInFlight - 1);
  for (const EventPtr& event : after) {
    const auto* const command = dynamic_cast<const Command*>(event.get());
    if (command == nullptr || &command->queue() != this) event->wait();
  }
}

void Queue::retire(std::size_t most) {
  std::unique_lock lock(mutex_);
  while (!in_flight_.empty()) {
    const EventPtr oldest = in_flight_.front();
    if (oldest->done()) {
      in_flight_.pop_front();
      continue;
    }
    if (in_flight_.size() <= most) return;
    lock.unlock();
    oldest->wait();
    lock.lock();
  }
}

EventPtr Queue::track(EventPtr event, std::vector<MemoryPtr> host_memory) {
  const std::scoped_lock lock(mutex_);
  return in_flight_.emplace_back(std::make_shared<Command>(*this, std::move(event), std::move(host_memory)));
}

void Queue::finish() {
  if (was_forked()) return;
  retire(0);
  driver_.finish();
}

}  // namespace omnum::gpu
