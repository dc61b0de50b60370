#include "runtime/storage.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/host_allocator.h"
#include "runtime/lazy_event.h"
#include "runtime/trace.h"

namespace omnum {

void count_transfer(const Device& device, bool to_host, std::size_t bytes, bool is_foreign) {
  const auto count = static_cast<std::int64_t>(bytes);
  (to_host ? stats().bytes_to_host : stats().bytes_to_device) += count;
  if (trace::is_on)
    trace::add({.kind = to_host ? "download" : "upload",
                .name = is_foreign ? "ndarray" : "",
                .device = device.name(),
                .bytes = count});
}

Storage::Storage(std::size_t bytes, MemoryPtr memory, Device* device) : bytes_(bytes), residence_(device) {
  Copy& copy = copy_on(device);
  copy.valid = memory != nullptr;
  copy.memory = std::move(memory);
}

bool Storage::Copy::prune(Intent intent) {
  // On a device, depending on finished work costs less than asking whether it has finished.
  const auto is_done = [&](const EventPtr& event) {
    return device != nullptr ? event->is_known_done() : event->done();
  };
  if (writer && is_done(writer)) writer.reset();
  std::erase_if(readers, is_done);
  return !writer && (intent == Intent::Read || readers.empty());
}

void Storage::Copy::add_dependencies(Intent intent, Events& after) {
  if (device != nullptr && memory->loans > 0)
    after.push_back(std::make_shared<LazyEvent>([device = device] { device->wait_for_others(); }, Events{}));
  if (idle(intent)) return;
  if (writer) after.push_back(writer);
  if (intent == Intent::Write) after.insert(after.end(), readers.begin(), readers.end());
}

Storage::Copy& Storage::copy_on(Device* device) {
  if (device == nullptr || device->uses_host_memory()) return host_;
  const auto found = std::ranges::find(devices_, device, &Copy::device);
  if (found != devices_.end()) return *found;
  devices_.emplace_back().device = device;
  return devices_.back();
}

Storage::Copy* Storage::valid_device_copy() {
  const auto found = std::ranges::find(devices_, true, &Copy::valid);
  return found == devices_.end() ? nullptr : &*found;
}

// Devices exchange data through the host.
void Storage::fill(Copy& copy, Stream* uploading) {
  if (!copy.memory)
    copy.memory = copy.device != nullptr ? copy.device->allocate(bytes_) : allocate_host(bytes_);
  const bool to_host = &copy == &host_;
  if (!to_host && !host_.valid && valid_device_copy() != nullptr) fill(host_, nullptr);
  Copy* source = to_host ? valid_device_copy() : &host_;
  if (source != nullptr && source->valid) {
    Events after;
    // Hazard: a copy waits for its source's writer.
    source->add_dependencies(Intent::Read, after);
    copy.add_dependencies(Intent::Write, after);
    source->readers.reserve(source->readers.size() + 1);
    Stream& stream = !to_host && uploading != nullptr
                         ? *uploading
                         : (to_host ? source->device : copy.device)->default_stream();
    copy.writer = to_host ? stream.download(copy.memory, source->memory, 0, bytes_, std::move(after))
                          : stream.upload(copy.memory, source->memory, bytes_, std::move(after));
    // Hazard: a copy's source is not written under it.
    source->readers.push_back(copy.writer);
    count_transfer(*(to_host ? source->device : copy.device), to_host, bytes_,
                   !to_host && host_.memory->is_foreign());
  }
  copy.valid = true;
  if (!to_host) residence_ = copy.device;
}

Storage Storage::outline() const {
  Storage other(bytes_);
  other.host_.valid = host_.valid;
  for (const Copy& copy : devices_) other.copy_on(copy.device).valid = copy.valid;
  other.residence_ = residence_;
  return other;
}

bool Storage::is_on(const Device* device) const {
  const bool has_contents = host_.valid || std::ranges::any_of(devices_, &Copy::valid);
  if (!has_contents || device == nullptr || device->uses_host_memory()) return host_.valid || !has_contents;
  return std::ranges::any_of(devices_, [&](const Copy& copy) { return copy.device == device && copy.valid; });
}

bool Storage::occupies(const Device& device) const {
  return std::ranges::any_of(devices_,
                             [&](const Copy& copy) { return copy.device == &device && copy.memory; });
}

bool Storage::is_lent() const {
  return std::ranges::any_of(devices_,
                             [](const Copy& copy) { return copy.memory && copy.memory->loans > 0; });
}

void Storage::trust_only(Device& device) {
  Copy& theirs = copy_on(&device);
  if (!theirs.valid) return;
  host_.valid = false;
  invalidate_devices();
  theirs.valid = true;
  residence_ = &device;
}

void Storage::take_host_memory(Storage& other) {
  EventPtr moving;
  if (host_.valid) {
    Events after;
    host_.add_dependencies(Intent::Read, after);
    other.host_.add_dependencies(Intent::Write, after);
    moving =
        std::make_shared<LazyEvent>([to = other.host_.memory, from = host_.memory,
                                     bytes = bytes_] { std::memcpy(to->address(), from->address(), bytes); },
                                    std::move(after));
  }
  other.host_.valid = host_.valid;
  host_ = std::exchange(other.host_, {});
  if (moving) host_.writer = std::move(moving);
}

void Storage::vacate(const Device& device) {
  if (is_lent()) return;
  // A download that is still under way holds the memory itself.
  std::erase_if(devices_,
                [&](const Copy& copy) { return copy.device == &device && (host_.valid || !copy.valid); });
  if (residence_ == &device && !is_on(&device)) residence_ = nullptr;
}

MemoryPtr Storage::acquire(Device* device, Intent intent, Events& after, Stream* stream) {
  Copy& copy = copy_on(device);
  if (!copy.valid) fill(copy, stream);
  copy.add_dependencies(intent, after);
  copy.readers.reserve(copy.readers.size() + 1);  // So that note_use can't fail.
  return copy.memory;
}

void Storage::note_use(Device* device, Intent intent, const EventPtr& event) {
  Copy& copy = copy_on(device);
  if (intent == Intent::Read) {
    // Hazard: a kernel's input is not written under it.
    copy.readers.push_back(event);
    return;
  }
  // Hazard: a kernel's write outdates the host's copy.
  host_.valid = false;
  invalidate_devices();
  copy.valid = true;
  residence_ = device;
  // Hazard: a kernel's output is not read before it ends.
  copy.writer = event;
  copy.readers.clear();
}

MemoryPtr Storage::fetch_part(std::size_t offset, std::size_t bytes, Events& after) {
  Copy* source = host_.valid ? nullptr : valid_device_copy();
  if (source == nullptr) return nullptr;
  MemoryPtr part = allocate_host(bytes);
  Events before;
  source->add_dependencies(Intent::Read, before);
  after.push_back(source->device->default_stream().download(part, source->memory, offset, bytes, before));
  source->readers.push_back(after.back());
  count_transfer(*source->device, true, bytes);
  return part;
}

}  // namespace omnum
