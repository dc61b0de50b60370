// The devices that there are, by name. No driver is touched until one is asked for.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/device.h"

namespace omnum::schedule {

struct Locked;

struct DeviceEntry {
  Device* device = nullptr;  // It lasts as long as the process.
  bool is_open = false;
  std::string problem;     // why it was left out, if it was
  Device* twin = nullptr;  // the same card through a better back end, so this is used only when it is named
};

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

// False if it is sure, without asking a driver, that there is no GPU.
bool may_have_gpu(const Locked& lock);
// Opens each GPU, and gives those that work.
std::vector<Device*> open_gpus(const Locked& lock);
std::vector<Device*> open_devices(const Locked& lock);

}  // namespace omnum::schedule
