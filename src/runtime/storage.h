// The bytes of one stored value: which of them are valid on each device, and the work in flight on each.
#pragma once

#include <cstddef>
#include <vector>

#include "runtime/byte_ranges.h"
#include "runtime/device.h"

namespace omnum {

enum class Intent : std::uint8_t { Read, Write };

void count_transfer(const Device& device, bool to_host, std::size_t bytes, bool is_foreign = false);

// Not thread safe. A null device means the host, as does any device that uses host memory. Each byte is valid
// somewhere, unless none is: then the contents are undefined.
class Storage {
 public:
  Storage() = default;
  // With no memory given, the contents are undefined and nothing is allocated until it is used.
  explicit Storage(std::int64_t bytes, MemoryPtr memory = nullptr, Device* device = nullptr);

  // Memory on `device` that holds the `needed` contents, once the events added to `after` have passed.
  // An upload goes by `stream`, or else by the default one.
  MemoryPtr acquire(Device* device, Intent intent, Events& after,
                    const ByteRanges& needed = ByteRanges::all(), Stream* stream = nullptr);

  // Notes work that uses what `acquire` gave. After a write, only that copy has the bytes that are `written`.
  void note_use(Device* device, Intent intent, const EventPtr& event,
                const ByteRanges& written = ByteRanges::all());

  // The host's bytes, if they can be used this instant. Else null.
  std::byte* host_if_ready(Intent intent) {
    if (!host_.valid.is_all() || !host_.idle(intent)) return nullptr;
    // Hazard: a host write outdates device copies.
    if (intent == Intent::Write) invalidate_devices();
    return host_.memory->address();
  }
  // The same, for a caller that touches only that part.
  std::byte* host_if_ready(Intent intent, const ByteRanges& part);

  // True if it is one idle block of the host's that nobody else holds.
  bool is_plain() { return devices_.empty() && host_.idle(Intent::Write) && host_.memory.use_count() == 1; }
  // For a plain one, whose block is large enough.
  void resize(std::int64_t bytes) { bytes_ = bytes; }

  // One that says the same of where the contents are, and has no memory.
  Storage outline() const;
  // True if no byte is missing there.
  bool is_on(const Device* device) const;
  // True if moreover no other copy has any, so that work there need not say which bytes it touches.
  bool is_only_on(const Device* device) const;
  // What `acquire` would transfer to there.
  std::int64_t missing_bytes(const Device* device, const ByteRanges& needed = ByteRanges::all()) const;
  // The device that last wrote or was sent any of it, while that has valid bytes. If it is null, the host has them all.
  Device* residence() const { return residence_; }

  // Others may write the copy on that device, so no other counts, unless that one is outdated.
  void trust_only(Device& device);

  // Has the host's copy lie in the other's memory from now on. The other is left with none.
  void take_host_memory(Storage& other);

  // True if it has memory on that device, valid or not.
  bool occupies(const Device& device) const;
  bool is_lent() const;
  // Frees that memory, unless the contents would go with it, or it is lent.
  void vacate(const Device& device);

  // Starts to fetch a few bytes alone, into memory of their own. Null unless only a device has them.
  MemoryPtr fetch_part(Range bytes, Events& after);

 private:
  struct Copy {
    Device* device = nullptr;
    MemoryPtr memory;
    ByteRanges valid;
    EventPtr writer;
    Events readers;

    // Forgets finished work. True if none is left that `intent` must wait for.
    bool idle(Intent intent) { return (!writer && readers.empty()) || prune(intent); }
    bool prune(Intent intent);
    void add_dependencies(Intent intent, Events& after);
  };

  Copy& copy_on(Device* device);
  const Copy* find_copy(const Device* device) const;
  Device* device_with_contents() const;
  bool has_contents() const { return !host_.valid.empty() || device_with_contents() != nullptr; }
  ByteRanges to_transfer(const Copy* copy, const ByteRanges& needed) const;
  void fill(Copy& copy, const ByteRanges& missing, Stream* uploading);
  void transfer(Copy& from, Copy& to, Range bytes, Stream& stream);
  void validate(Copy& copy, const ByteRanges& bytes) const;
  void invalidate_others(const Copy& copy, const ByteRanges& bytes);
  void invalidate_devices() {
    for (Copy& copy : devices_) copy.valid = {};
    residence_ = nullptr;
  }

  std::int64_t bytes_ = 0;
  Copy host_;
  std::vector<Copy> devices_;
  Device* residence_ = nullptr;
};

}  // namespace omnum
