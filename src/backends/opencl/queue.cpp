#include "backends/opencl/queue.h"

#include <atomic>

#include "ir/error.h"

namespace omnum::opencl {
namespace {

// Enough to keep a device busy. More would only make Ctrl-C wait.
constexpr std::size_t kMostInFlight = 64;

}  // namespace

class Queue::Command final : public Event {
 public:
  Command(const Queue& queue, EventHandle event, std::vector<MemoryPtr> host_memory)
      : queue_(queue), event_(std::move(event)), host_memory_(std::move(host_memory)) {}

  const Queue& queue() const { return queue_; }

  bool done() const override {
    if (done_ || was_forked()) return done_;
    Status status = cl::COMPLETE + 1;
    api().GetEventInfo(event_.get(), cl::EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
    if (status == cl::COMPLETE) end();
    return done_;
  }

  void wait() override {
    if (done_) return;
    EventId event = event_.get();
    if (const Status status = api().WaitForEvents(1, &event); status != cl::SUCCESS) {
      throw Unavailable("an OpenCL device failed while it worked (error " + std::to_string(status) +
                        "), and the results of that work are lost");
    }
    end();
  }

 private:
  void end() const {
    if (!done_.exchange(true)) host_memory_.clear();
  }

  const Queue& queue_;
  EventHandle event_;
  mutable std::vector<MemoryPtr> host_memory_;
  mutable std::atomic<bool> done_{false};
};

Queue::Queue(ContextId context, DeviceId device)
    : queue_(create<QueueHandle>("clCreateCommandQueue", api().CreateCommandQueue, context, device, 0)) {}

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

EventPtr Queue::track(EventHandle event, std::vector<MemoryPtr> host_memory) {
  api().Flush(id());
  const std::scoped_lock lock(mutex_);
  return in_flight_.emplace_back(std::make_shared<Command>(*this, std::move(event), std::move(host_memory)));
}

void Queue::finish() {
  if (was_forked()) return;
  retire(0);
  check(api().Finish(id()), "clFinish");
}

}  // namespace omnum::opencl
