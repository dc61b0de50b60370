// The devices that there are, by name.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "runtime/device.h"

namespace omnum::schedule {

// The CPU is first. Devices last as long as the process.
std::vector<Device*> devices();
void add_device(std::unique_ptr<Device> device);

// Null for "auto". Throws InvalidArgument for a name that no device could have, else Unavailable.
Device* find_device(std::string_view name);

// Where work runs that was recorded for `requested`.
Device& place(Device* requested);

}  // namespace omnum::schedule
