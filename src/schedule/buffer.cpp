#include "schedule/buffer.h"

#include "backends/cpu/cpu_device.h"
#include "schedule/devices.h"
#include "schedule/evaluate.h"
#include "schedule/lock.h"
#include "schedule/value.h"

namespace omnum::schedule {

Buffer::~Buffer() {
  const Lock lock;
  set_value(nullptr);
}

void Buffer::set_value(ValuePtr value) {
  if (value_) value_->set_held(false);
  value_ = std::move(value);
  if (value_) value_->set_held(true);
}

std::byte* Buffer::host_if_ready(Intent intent) const {
  if (value_->work() != nullptr) return nullptr;
  // Hazard: a host write waits for pending readers.
  if (intent == Intent::Write && !value_->readers().empty()) return nullptr;
  return value_->storage().host_if_ready(intent);
}

std::byte* Buffer::host(Lock& lock, Intent intent, Reason reason) const {
  while (true) {
    if (std::byte* address = host_if_ready(intent)) return address;
    if (value_->work() != nullptr) {
      evaluate(lock, {value_.get()}, reason);
    } else if (intent == Intent::Write && !value_->readers().empty()) {
      evaluate(lock, readers_to_run(*value_), reason);
    } else {
      Events after;
      value_->storage().acquire(nullptr, intent, after);
      lock.wait(after);
    }
  }
}

BufferPtr adopt(MemoryPtr memory, std::int64_t bytes) {
  auto buffer = std::make_shared<Buffer>(bytes);
  const Lock lock;
  buffer->set_value(std::make_shared<Value>(bytes, Storage(bytes, std::move(memory))));
  return buffer;
}

Export::Export(BufferPtr buffer, Intent intent) : buffer_(std::move(buffer)) {
  Lock lock;
  buffer_->address_ = buffer_->host(lock, intent, Reason::Export);
  buffer_->value_->seconds_lost = 0;
  ++buffer_->sharers_;
}

Export::~Export() { --buffer_->sharers_; }

void Export::allow_writes() {
  Lock lock;
  buffer_->host(lock, Intent::Write, Reason::Export);
}

void Export::make_permanent() {
  constexpr int kForever = 1 << 30;
  allow_writes();
  buffer_->sharers_ |= kForever;
}

Device& device_of(const Buffer& buffer) {
  Lock lock;
  const Work* const work = buffer.value()->work();
  if (Device* const asked = work != nullptr && work->device != nullptr ? work->device : buffer.home)
    return *asked;
  while (buffer.value()->work() != nullptr && may_have_gpu(lock))
    evaluate(lock, {buffer.value().get()}, Reason::Read);
  Device* const residence = buffer.value()->storage().residence();
  return residence != nullptr ? *residence : cpu::device();
}

bool is_on_host(const Buffer& buffer) {
  const Lock lock;
  return buffer.host_if_ready(Intent::Read) != nullptr;
}

Scalar read_element(const Buffer& buffer, DType dtype, std::int64_t offset) {
  const std::int64_t start = offset * size_of(dtype);
  Lock lock;
  if (const std::byte* address = buffer.host_if_ready(Intent::Read))
    return Scalar::load(dtype, address + start);
  while (buffer.value()->work() != nullptr) evaluate(lock, {buffer.value().get()}, Reason::Read);
  Events after;
  if (const MemoryPtr part = buffer.value()->storage().fetch_part(start, size_of(dtype), after)) {
    lock.wait(after);
    return Scalar::load(dtype, part->address());
  }
  return Scalar::load(dtype, buffer.host(lock, Intent::Read, Reason::Read) + start);
}

}  // namespace omnum::schedule
