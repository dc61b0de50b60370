// The devices that there are, by name. No driver is touched until one is asked for, and then only that family's.
//
// Unless they take its lock, these must be called with the graph unlocked: a driver may take seconds to start.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "graph/lock.h"
#include "runtime/device.h"

namespace omnum::devices {

struct DeviceEntry {
  Device* device = nullptr;  // It lasts as long as the process.
  bool is_open = false;
  std::string problem;     // why it was left out, if it was
  Device* twin = nullptr;  // the same card through a better back end, so this is used only when it is named
};

Device& host_device();

// The CPU is first. With `search`, the back ends look for theirs if they have not yet.
std::vector<DeviceEntry> device_entries(bool search);

// What a back end that found no device lacks, and what to install.
struct MissingBackEnd {
  std::string name, family, advice;
};
std::vector<MissingBackEnd> missing_back_ends();

// For tests. It is opened and checked like any other.
void add_device(std::unique_ptr<Device> device);

// Null for "auto", and else open. Throws InvalidArgument for a name that no device could have, else Unavailable.
Device* find_device(std::string_view name);

// The steps of that. A card's own stack is first: it has its BLAS, and shares memory with other libraries.
inline constexpr std::string_view kFamilies[] = {"cuda", "hip", "opencl"};
// False if that crashed or hung in a trial, and was therefore left out.
bool search_family(std::string_view family);
bool was_searched(const Locked& lock, std::string_view family);
// A device that can't be opened, or gives a wrong answer, is left out for good, with a notice.
bool open_device(Device& device);

// It is held for each of those steps, and is taken before the graph's lock.
std::mutex& opening_mutex();
// True within one. A driver may fork there.
bool is_starting_driver();

// Those that are not left out, and are not another's twin.
std::vector<DeviceEntry> usable_gpus(const Locked& lock);
std::vector<Device*> open_devices(const Locked& lock);

}  // namespace omnum::devices
