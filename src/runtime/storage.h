// The bytes of one stored value: which devices have a valid copy, and the work in flight on each.
#pragma once

#include <cstddef>
#include <vector>

#include "runtime/device.h"

namespace omnum {

enum class Intent : std::uint8_t { Read, Write };

void count_transfer(const Device& device, bool to_host, std::size_t bytes, bool is_foreign = false);

// Not thread safe. A null device means the host, as does any device that uses host memory.
class Storage {
 public:
  Storage() = default;
  // With no memory given, the contents are undefined and nothing is allocated until it is used.
  explicit Storage(std::size_t bytes, MemoryPtr memory = nullptr, Device* device = nullptr);

  // Memory on `device` that holds the contents, once the events added to `after` have passed.
  // An upload goes by `stream`, or else by the default one.
  MemoryPtr acquire(Device* device, Intent intent, Events& after, Stream* stream = nullptr);

  // Notes work that uses what `acquire` gave. A write leaves that copy the only valid one.
  void note_use(Device* device, Intent intent, const EventPtr& event);

  // The host's bytes, if they can be used this instant. Else null.
  std::byte* host_if_ready(Intent intent) {
    if (!host_.valid || !host_.idle(intent)) return nullptr;
    // Hazard: a host write outdates device copies.
    if (intent == Intent::Write) invalidate_devices();
    return host_.memory->address();
  }

  // True if it is one idle block of the host's that nobody else holds.
  bool is_plain() { return devices_.empty() && host_.idle(Intent::Write) && host_.memory.use_count() == 1; }
  // For a plain one, whose block is large enough.
  void resize(std::size_t bytes) { bytes_ = bytes; }

  // One that says the same of where the contents are, and has no memory.
  Storage outline() const;
  bool is_on(const Device* device) const;
  // The device that last wrote it or was sent it, while that copy is valid. Else null.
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

  // Starts to fetch a few bytes alone, into memory of their own. Null if the host has them anyway.
  MemoryPtr fetch_part(std::size_t offset, std::size_t bytes, Events& after);

 private:
  struct Copy {
    Device* device = nullptr;
    MemoryPtr memory;
    bool valid = false;
    EventPtr writer;
    Events readers;

    // Forgets finished work. True if none is left that `intent` must wait for.
    bool idle(Intent intent) { return (!writer && readers.empty()) || prune(intent); }
    bool prune(Intent intent);
    void add_dependencies(Intent intent, Events& after);
  };

  Copy& copy_on(Device* device);
  Copy* valid_device_copy();
  void fill(Copy& copy, Stream* uploading);
  void invalidate_devices() {
    for (Copy& copy : devices_) copy.valid = false;
    residence_ = nullptr;
  }

  std::size_t bytes_ = 0;
  Copy host_;
  std::vector<Copy> devices_;
  Device* residence_ = nullptr;
};

}  // namespace omnum
