// One command queue, which runs in order, and the events of the work on it.
#pragma once

#include <deque>
#include <mutex>

#include "backends/opencl/api.h"
#include "runtime/device.h"

namespace omnum::opencl {

class Queue : public Pinned {
 public:
  Queue(ContextId context, DeviceId device);

  QueueId id() const { return queue_.get(); }

  // Comes before each command. Waits for room, and for the events that the queue's own order does not cover.
  void follow(const Events& after);

  // Takes the event of a command that has been enqueued, and keeps its host memory until it has ended.
  EventPtr track(EventHandle event, std::vector<MemoryPtr> host_memory);

  void finish();

 private:
  class Command;
  // Waits until no more than so many are in flight.
  void retire(std::size_t most);

  QueueHandle queue_;
  std::mutex mutex_;
  std::deque<EventPtr> in_flight_;
};

}  // namespace omnum::opencl
