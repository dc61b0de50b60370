#include "runtime/storage.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/host_allocator.h"
#include "runtime/lazy_event.h"
#include "runtime/trace.h"

namespace omnum {
namespace {

// A bus moves so many bytes in less time than a transfer of their own would take to start.
constexpr std::int64_t kFreeBytes = 64 << 10;
// A copy that is valid in more pieces is made whole, since each would be a transfer of its own.
constexpr std::size_t kMostPieces = 64;

}  // namespace

void count_transfer(const Device& device, bool to_host, std::size_t bytes, bool is_foreign) {
  const auto count = static_cast<std::int64_t>(bytes);
  (to_host ? stats().bytes_to_host : stats().bytes_to_device) += count;
  if (trace::is_on)
    trace::add({.kind = to_host ? "download" : "upload",
                .name = is_foreign ? "ndarray" : "",
                .device = device.name(),
                .bytes = count});
}

Storage::Storage(std::int64_t bytes, MemoryPtr memory, Device* device) : bytes_(bytes), residence_(device) {
  Copy& copy = copy_on(device);
  if (memory) copy.valid = ByteRanges::all();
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

const Storage::Copy* Storage::find_copy(const Device* device) const {
  if (device == nullptr || device->uses_host_memory()) return &host_;
  const auto found = std::ranges::find(devices_, device, &Copy::device);
  return found != devices_.end() ? &*found : nullptr;
}

Device* Storage::device_with_contents() const {
  const auto found = std::ranges::find_if(devices_, [](const Copy& copy) { return !copy.valid.empty(); });
  return found != devices_.end() ? found->device : nullptr;
}

void Storage::validate(Copy& copy, const ByteRanges& bytes) const {
  copy.valid.add(bytes);
  if (!copy.valid.is_all() && copy.valid.count(bytes_) == bytes_) copy.valid = ByteRanges::all();
}

void Storage::invalidate_others(const Copy& copy, const ByteRanges& bytes) {
  const auto invalidate = [&](Copy& other) {
    if (&other == &copy || other.valid.empty()) return;
    other.valid = other.valid.without(bytes);
    // NOLINTNEXTLINE(readability-container-contains): `count` is of bytes.
    if (other.valid.count(bytes_) == 0) other.valid = {};
  };
  invalidate(host_);
  std::ranges::for_each(devices_, invalidate);
}

// The rest comes along if it is not much more, since all that meets a whole copy is quicker.
ByteRanges Storage::to_transfer(const Copy* copy, const ByteRanges& needed) const {
  const ByteRanges valid = copy != nullptr ? copy->valid : ByteRanges();
  const ByteRanges absent = ByteRanges({0, bytes_}).without(valid);
  const ByteRanges missing = absent.within(needed);
  const bool takes_all =
      (!missing.empty() && absent.count(bytes_) <= 2 * missing.count(bytes_) + kFreeBytes) ||
      valid.pieces() > kMostPieces;
  return takes_all ? absent : missing;
}

void Storage::transfer(Copy& from, Copy& to, Range bytes, Stream& stream) {
  const bool to_host = &to == &host_;
  const Transfer part{bytes.end - bytes.begin, bytes.begin, bytes.begin};
  Events after;
  // Hazard: a copy waits for its source's writer.
  from.add_dependencies(Intent::Read, after);
  to.add_dependencies(Intent::Write, after);
  from.readers.reserve(from.readers.size() + 1);
  to.writer = to_host ? stream.download(to.memory, from.memory, part, std::move(after))
                      : stream.upload(to.memory, from.memory, part, std::move(after));
  // Hazard: a copy's source is not written under it.
  from.readers.push_back(to.writer);
  validate(to, ByteRanges(bytes));
  count_transfer(*(to_host ? from : to).device, to_host, part.bytes, !to_host && host_.memory->is_foreign());
}

// Devices exchange data through the host.
void Storage::fill(Copy& copy, const ByteRanges& missing, Stream* uploading) {
  if (!copy.memory)
    copy.memory = copy.device != nullptr ? copy.device->allocate(bytes_) : allocate_host(bytes_);
  if (!has_contents() || bytes_ == 0) {
    copy.valid = ByteRanges::all();
  } else if (&copy == &host_) {
    for (Copy& source : devices_) {
      for (const Range bytes : missing.without(host_.valid).within(source.valid))
        transfer(source, host_, bytes, source.device->default_stream());
    }
  } else {
    if (!host_.valid.contains(missing)) fill(host_, missing, nullptr);
    for (const Range bytes : missing)
      transfer(host_, copy, bytes, uploading != nullptr ? *uploading : copy.device->default_stream());
  }
  if (&copy != &host_ && !copy.valid.empty()) residence_ = copy.device;
}

Storage Storage::outline() const {
  Storage other(bytes_);
  other.host_.valid = host_.valid;
  for (const Copy& copy : devices_) other.copy_on(copy.device).valid = copy.valid;
  other.residence_ = residence_;
  return other;
}

bool Storage::is_on(const Device* device) const {
  const Copy* const copy = find_copy(device);
  return (copy != nullptr && copy->valid.is_all()) || !has_contents();
}

bool Storage::is_only_on(const Device* device) const {
  const Copy* const copy = find_copy(device);
  const auto is_no_rival = [&](const Copy& other) { return &other == copy || other.valid.empty(); };
  return is_on(device) && is_no_rival(host_) && std::ranges::all_of(devices_, is_no_rival);
}

std::int64_t Storage::missing_bytes(const Device* device, const ByteRanges& needed) const {
  return is_on(device) ? 0 : to_transfer(find_copy(device), needed).count(bytes_);
}

std::byte* Storage::host_if_ready(Intent intent, const ByteRanges& part) {
  if (!host_.memory || !host_.valid.contains(part) || !host_.idle(intent)) return nullptr;
  if (intent == Intent::Read) return host_.memory->address();
  // Hazard: a host write to a part outdates that part on devices.
  invalidate_others(host_, part);
  residence_ = device_with_contents();
  return host_.memory->address();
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
  if (theirs.valid.empty()) return;
  invalidate_others(theirs, theirs.valid);
  residence_ = &device;
}

void Storage::take_host_memory(Storage& other) {
  EventPtr moving;
  if (!host_.valid.empty()) {
    Events after;
    host_.add_dependencies(Intent::Read, after);
    other.host_.add_dependencies(Intent::Write, after);
    const auto move = [to = other.host_.memory, from = host_.memory,
                       valid = host_.valid.within(ByteRanges({0, bytes_}))] {
      for (const auto [begin, end] : valid)
        std::memcpy(to->address() + begin, from->address() + begin, end - begin);
    };
    moving = std::make_shared<LazyEvent>(move, std::move(after));
  }
  other.host_.valid = host_.valid;
  host_ = std::exchange(other.host_, {});
  if (moving) host_.writer = std::move(moving);
}

void Storage::vacate(const Device& device) {
  if (is_lent()) return;
  // A download that is still under way holds the memory itself.
  const auto can_go = [&](const Copy& copy) {
    return copy.device == &device && host_.valid.contains(copy.valid.within(ByteRanges({0, bytes_})));
  };
  if (std::erase_if(devices_, can_go) == 0 || residence_ != &device) return;
  residence_ = device_with_contents();
}

MemoryPtr Storage::acquire(Device* device, Intent intent, Events& after, const ByteRanges& needed,
                           Stream* stream) {
  Copy& copy = copy_on(device);
  if (!copy.valid.is_all()) fill(copy, has_contents() ? to_transfer(&copy, needed) : ByteRanges(), stream);
  copy.add_dependencies(intent, after);
  copy.readers.reserve(copy.readers.size() + 1);  // So that note_use can't fail.
  return copy.memory;
}

void Storage::note_use(Device* device, Intent intent, const EventPtr& event, const ByteRanges& written) {
  Copy& copy = copy_on(device);
  if (intent == Intent::Read) {
    // Hazard: a kernel's input is not written under it.
    copy.readers.push_back(event);
    return;
  }
  // Hazard: a kernel's write outdates the other copies.
  invalidate_others(copy, written);
  if (!copy.valid.is_all()) validate(copy, written);
  // While the host lacks bytes, the residence stays a device that has some.
  residence_ = &copy != &host_ || host_.valid.is_all() ? device : device_with_contents();
  // Hazard: a kernel's output is not read before it ends.
  copy.writer = event;
  copy.readers.clear();
}

MemoryPtr Storage::fetch_part(Range bytes, Events& after) {
  const ByteRanges wanted(bytes);
  const auto source =
      std::ranges::find_if(devices_, [&](const Copy& copy) { return copy.valid.contains(wanted); });
  if (source == devices_.end() || host_.valid.contains(wanted)) return nullptr;
  const Transfer part{bytes.end - bytes.begin, bytes.begin};
  MemoryPtr memory = allocate_host(part.bytes);
  Events before;
  source->add_dependencies(Intent::Read, before);
  after.push_back(source->device->default_stream().download(memory, source->memory, part, before));
  source->readers.push_back(after.back());
  count_transfer(*source->device, true, part.bytes);
  return memory;
}

}  // namespace omnum
