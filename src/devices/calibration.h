// Work of our own on a device, past the graph: to see that it is right, and how fast it is.
#pragma once

#include <functional>

#include "runtime/device.h"

namespace omnum::devices {

// Throws if a small kernel does not give the right bits. Nothing else may be using the device.
void check_device(Device& device);

// Measured once for each device and driver, which takes about a second, and then kept on disk. The graph is not locked.
DeviceRates rates_of(Device& device);
double product_rate_of(Device& device, std::size_t precision);

// For people, measured now: the rates, and what placement has no use for. Nothing else may be using the device.
struct DeviceCosts {
  DeviceRates rates;
  double wait_seconds = 0;  // from the launch of a tiny kernel until the host knows that it has ended
  double allocation_seconds = 0;
  double upload_bandwidth = 0;
};
DeviceCosts measure_costs(Device& device);

// The most that the device does in a second, measured now.
struct Roofline {
  double multiply_adds = 0;  // of a real dtype
  double bytes = 0;          // read and written by a copy
};
Roofline measure_roofline(Device& device, DType dtype);

// By the device's clock, the time of one of so many runs in a row.
double device_seconds(Device& device, int runs, const std::function<EventPtr(Events after)>& enqueue);

// Memory of the device's that holds the bytes. It is `host` itself where the device uses that.
MemoryPtr send(Device& device, const MemoryPtr& host, std::int64_t bytes);

}  // namespace omnum::devices
