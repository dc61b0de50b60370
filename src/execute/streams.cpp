#include "execute/streams.h"

#include <algorithm>

#include "devices/registry.h"
#include "runtime/lazy_event.h"

namespace omnum::execute {
namespace {

// Results that have been dropped can't be reused before their work has ended.
constexpr std::int64_t kMostBytesInFlight = std::int64_t{1} << 30U;
constexpr std::size_t kMostInFlight = 64;

}  // namespace

bool UserEvent::is_done() const { return mark->event->done(); }

void UserEvent::synchronize() const {
  embedder().while_blocked([&] { mark->event->wait(); });
}

double UserEvent::seconds_since(const UserEvent& earlier) const {
  if (earlier.device != device) {
    throw InvalidArgument("one event is on the clock of " + earlier.device->name() +
                          " and the other on that of " + device->name());
  }
  earlier.synchronize();
  synchronize();
  return mark->seconds_since(*earlier.mark);
}

void UserStream::check_serves(const Device& device) const {
  if (is_closed_) throw InvalidArgument("the stream is closed");
  if (device_ != nullptr && device_ != &device)
    throw InvalidArgument("the stream is on " + device_->name() + ", and the work on " + device.name());
}

Stream& UserStream::on(const Locked& /*lock*/, Device& device) {
  if (is_closed_) return device.default_stream();
  const auto found = std::ranges::find(queues_, &device, [](const auto& queue) { return queue.first; });
  if (found != queues_.end()) return *found->second;
  std::shared_ptr<Stream> queue = device.lease_stream();
  if (!awaited_.empty()) queue->mark(awaited_);
  return *queues_.emplace_back(&device, std::move(queue)).second;
}

void UserStream::note(Lock& lock, EventPtr event, std::int64_t bytes) {
  in_flight_.emplace_back(std::move(event), bytes);
  bytes_in_flight_ += bytes;
  while (!in_flight_.empty()) {
    if (const EventPtr oldest = in_flight_.front().first; !oldest->done()) {
      if (in_flight_.size() <= 2 ||
          (in_flight_.size() <= kMostInFlight && bytes_in_flight_ <= kMostBytesInFlight))
        return;
      lock.wait({oldest});
      continue;
    }
    bytes_in_flight_ -= in_flight_.front().second;
    in_flight_.pop_front();
  }
}

Events UserStream::unfinished() {
  Events events;
  for (const auto& [event, bytes] : in_flight_) {
    if (!event->done()) events.push_back(event);
  }
  return events;
}

bool UserStream::is_idle() {
  const Lock lock;
  return unfinished().empty();
}

// The queues too, since a library may have been given their handles.
void UserStream::synchronize() {
  Lock lock;
  const auto queues = queues_;
  lock.wait(unfinished());
  lock.wait({std::make_shared<LazyEvent>(
      [&] {
        for (const auto& [device, queue] : queues) queue->synchronize();
      },
      Events{})});
}

void UserStream::close() {
  synchronize();
  const Lock lock;
  is_closed_ = true;
  queues_.clear();
}

UserEvent UserStream::record() {
  Device& clock = device_ != nullptr ? *device_ : devices::host_device();
  check_serves(clock);
  Lock lock;
  UserEvent event{&clock, on(lock, clock).mark(unfinished())};
  note(lock, event.mark->event, 0);
  return event;
}

void UserStream::wait_for(const UserEvent& event) {
  check_serves(device_ != nullptr ? *device_ : devices::host_device());
  Lock lock;
  std::erase_if(awaited_, [](const EventPtr& each) { return each->done(); });
  awaited_.push_back(event.mark->event);
  for (const auto& [device, queue] : queues_) queue->mark({event.mark->event});
  note(lock, event.mark->event, 0);
}

NativeHandles UserStream::native(Device& device) {
  check_serves(device);
  return on(Lock(), device).native();
}

UserEvent record_event(Device& device) {
  const Lock lock;
  UserEvent event{&device, device.default_stream().mark({})};
  // The CPU's default stream has finished its work when a call returns.
  if (&device == &devices::host_device()) event.mark->event->wait();
  return event;
}

}  // namespace omnum::execute
