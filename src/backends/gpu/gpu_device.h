// A Device made of a Driver.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "backends/gpu/driver.h"

namespace omnum::gpu {

using Devices = std::vector<std::unique_ptr<Device>>;

// It is given the device's facts, which last as long as the driver.
using Opener = std::function<std::unique_ptr<Driver>(const Facts&)>;

// `facts` has the card's whole memory, of which the device takes its share.
std::unique_ptr<Device> make_device(std::string name, Facts facts, Opener open);

class GpuStream;

// Null if the device is not made of a Driver. It must be open.
GpuStream* stream_of(Device& device);

}  // namespace omnum::gpu
