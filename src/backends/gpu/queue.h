// The work that is in flight on a driver's queue.
#pragma once

#include <deque>
#include <mutex>

#include "backends/gpu/driver.h"

namespace omnum::gpu {

class Queue : public NonCopyable {
 public:
  Queue(const Device& device, Driver& driver) : device_(device), driver_(driver) {}

  // Comes before each command. Waits for room, and for the events that the queue's own order does not cover.
  void follow(const Events& after);

  // Takes the event of a command that has been enqueued, and keeps that memory until it has ended.
  EventPtr track(EventPtr event, std::vector<MemoryPtr> held);

  // The newest command in flight, or null.
  EventPtr last();
  void finish();

 private:
  class Command;
  // Waits until no more than so many are in flight.
  void retire(std::size_t most);

  const Device& device_;
  Driver& driver_;
  std::mutex mutex_;
  std::deque<std::shared_ptr<Command>> in_flight_;
};

}  // namespace omnum::gpu
