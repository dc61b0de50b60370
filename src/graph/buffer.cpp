#include "graph/buffer.h"

#include "backends/cpu/cpu_device.h"
#include "devices/startup.h"
#include "execute/evaluate.h"
#include "graph/lock.h"
#include "graph/node.h"
#include "ir/error.h"
#include "placement/placement.h"
#include "runtime/host_allocator.h"

namespace omnum::schedule {

Buffer::~Buffer() {
  permanent_loan_.reset();
  const Lock lock;
  set_anchor(nullptr);
  set_value(nullptr);
}

void Buffer::set_value(NodePtr value) {
  is_reusable_ = false;
  if (value_) value_->set_held(false);
  value_ = std::move(value);
  if (value_) value_->set_held(true);
}

void Buffer::set_anchor(NodePtr value) {
  if (anchor_) anchor_->set_anchor_of(nullptr);
  anchor_ = std::move(value);
  if (anchor_) anchor_->set_anchor_of(this);
}

std::byte* Buffer::host_if_ready(Intent intent) const {
  if (value_->work() != nullptr) return nullptr;
  // Hazard: a host write waits for pending readers.
  if (intent == Intent::Write && !value_->readers().empty()) return nullptr;
  // Hazard: a host write outdates the bounds.
  if (intent == Intent::Write) value_->bounds.reset();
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
      lock.wait(after, reason);
    }
  }
}

std::byte* Buffer::host_at_anchor(Lock& lock, Intent intent) {
  while (true) {
    if (!anchor_ || anchor_ == value_) {
      std::byte* const address = host(lock, intent, Reason::Export);
      // Another thread may have written meanwhile.
      if (!anchor_ || anchor_ == value_) return address;
    } else if (value_->work() != nullptr) {
      evaluate(lock, {value_.get()}, Reason::Export);
    } else if (!anchor_->readers().empty()) {
      evaluate(lock, readers_to_run(*anchor_), Reason::Export);
    } else {
      value_->storage().take_host_memory(anchor_->storage());
      set_anchor(value_);
    }
  }
}

MemoryPtr Buffer::settle_on(Lock& lock, Device& device, Reason reason) const {
  while (true) {
    if (value_->work() != nullptr) {
      evaluate(lock, {value_.get()}, reason);
    } else if (!value_->readers().empty()) {
      evaluate(lock, readers_to_run(*value_), reason);
    } else {
      const std::weak_ptr<Node> settled = value_;
      Events after;
      MemoryPtr memory = value_->storage().acquire(&device, Intent::Write, after);
      value_->storage().trust_only(device);
      value_->bounds.reset();
      lock.wait(after);
      if (settled.lock() == value_ && value_->readers().empty() && !value_->storage().is_on(nullptr))
        return memory;
    }
  }
}

void Buffer::hand_back(Lock& lock) const {
  if (Device* const device = shared_device()) {
    settle_on(lock, *device, Reason::SharedMemory);
  } else {
    host(lock, Intent::Write, Reason::SharedMemory);
  }
}

Device* Buffer::named_device() const {
  if (value_->work() != nullptr) return value_->named_device != nullptr ? value_->named_device : home;
  return home != nullptr || !value_->storage().is_on(value_->named_device) ? home : value_->named_device;
}

BufferPtr adopt(MemoryPtr memory, std::int64_t bytes) {
  auto buffer = std::make_shared<Buffer>(bytes);
  const Lock lock;
  buffer->set_value(std::make_shared<Node>(bytes, Storage(bytes, std::move(memory))));
  return buffer;
}

Export::Export(BufferPtr buffer, Intent intent) : buffer_(std::move(buffer)) {
  Lock lock;
  std::byte* const address =
      buffer_->shared_device() == nullptr ? buffer_->host_at_anchor(lock, intent) : nullptr;
  if (Device* const device = buffer_->shared_device()) {
    const MemoryPtr memory = buffer_->settle_on(lock, *device, Reason::Export);
    snapshot_ = allocate_host(buffer_->bytes());
    lock.wait({device->default_stream().download(snapshot_, memory, 0, buffer_->bytes(), {})});
    count_transfer(*device, true, buffer_->bytes());
    return;
  }
  buffer_->address_ = address;
  buffer_->device_ = nullptr;
  buffer_->value_->seconds_lost = 0;
  ++buffer_->sharers_;
}

Export::~Export() {
  if (!snapshot_) --buffer_->sharers_;
}

void Export::write_back() {
  Lock lock;
  Device& device = *buffer_->device_;
  const MemoryPtr memory = buffer_->settle_on(lock, device, Reason::Export);
  lock.wait({device.default_stream().upload(memory, snapshot_, buffer_->bytes(), {})});
  count_transfer(device, false, buffer_->bytes());
}

void Export::hand_out() {
  if (snapshot_) return;
  Lock lock;
  buffer_->host(lock, Intent::Write, Reason::Export);
  // Hazard: memory that was exported stays with its buffer.
  buffer_->set_anchor(buffer_->value_);
}

void Export::make_permanent() {
  if (snapshot_)
    throw InvalidArgument("the array is shared on a device, so it has no host address: copy it first");
  hand_out();
  buffer_->sharers_ |= Buffer::kForever;
}

Device& device_of(const Buffer& buffer) {
  Lock lock;
  if (Device* const named = buffer.named_device();
      named != nullptr &&
      (buffer.value()->work() != nullptr || !named->uses_host_memory() || buffer.home != nullptr))
    return *named;
  while (buffer.value()->work() != nullptr && may_have_gpu(lock))
    evaluate(lock, {buffer.value().get()}, Reason::Read);
  Device* const residence = buffer.value()->storage().residence();
  return residence != nullptr ? *residence : cpu::device();
}

bool is_on_host(const Buffer& buffer) {
  const Lock lock;
  return buffer.home == nullptr && buffer.host_if_ready(Intent::Read) != nullptr;
}

bool is_lost(const Buffer& buffer) {
  if (const Lock lock; buffer.bytes() == 0 || buffer.value()->work() != nullptr ||
                       buffer.value()->storage().residence() == nullptr)
    return false;
  try {
    read_element(buffer, DType::U8, 0);
    return false;
  } catch (const std::runtime_error&) {
    return true;
  }
}

Scalar read_element(const Buffer& buffer, DType dtype, std::int64_t offset) {
  const std::int64_t start = offset * size_of(dtype);
  Lock lock;
  if (const std::byte* address = buffer.host_if_ready(Intent::Read))
    return Scalar::load(dtype, address + start);
  while (buffer.value()->work() != nullptr) evaluate(lock, {buffer.value().get()}, Reason::Read);
  Events after;
  Node& value = *buffer.value();
  const bool fetches_all = !buffer.is_shared() && repays_fetching(++value.small_uses, value.bytes());
  if (const MemoryPtr part =
          fetches_all ? nullptr : value.storage().fetch_part(start, size_of(dtype), after)) {
    lock.wait(after);
    return Scalar::load(dtype, part->address());
  }
  return Scalar::load(dtype, buffer.host(lock, Intent::Read, Reason::Read) + start);
}

}  // namespace omnum::schedule
