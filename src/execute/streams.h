// Streams and events as a program has them.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "graph/lock.h"
#include "runtime/device.h"

namespace omnum::execute {

struct UserEvent {
  Device* device;  // whose clock it is on
  MarkPtr mark;

  bool is_done() const;
  void synchronize() const;
  // Waits for both. Throws InvalidArgument if they are on different clocks.
  double seconds_since(const UserEvent& earlier) const;
};

// A queue on one device, or on each that it is used with. It only says where work goes: the order between streams comes
// from the events that each node keeps. So it may be closed or dropped at any time.
class UserStream : public NonCopyable, public std::enable_shared_from_this<UserStream> {
 public:
  // Null for any device.
  explicit UserStream(Device* device) : device_(device) {}

  Device* device() const { return device_; }
  bool is_closed() const { return is_closed_; }

  // Throws InvalidArgument if it is closed, or is another device's.
  void check_serves(const Device& device) const;
  bool is_idle();
  void synchronize();
  // Waits for its work, and gives its queues back.
  void close();
  UserEvent record();
  // Its later work comes after the event.
  void wait_for(const UserEvent& event);
  NativeHandles native(Device& device);

  // The device's default stream, if this one has been closed since the work was recorded.
  Stream& on(const Locked& lock, Device& device);
  // Follows each launch. It waits if the work in flight holds too much memory.
  void note(Lock& lock, EventPtr event, std::int64_t bytes);

 private:
  Events unfinished();

  Device* device_;
  std::atomic<bool> is_closed_{false};
  // These need the graph's lock.
  std::vector<std::pair<Device*, std::shared_ptr<Stream>>> queues_;
  std::deque<std::pair<EventPtr, std::int64_t>> in_flight_;
  std::int64_t bytes_in_flight_ = 0;
  Events awaited_;  // for queues that it does not have yet
};

using StreamPtr = std::shared_ptr<UserStream>;

// On a device's default stream.
UserEvent record_event(Device& device);

}  // namespace omnum::execute
