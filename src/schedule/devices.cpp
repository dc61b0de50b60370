#include "schedule/devices.h"

#include <algorithm>
#include <string>

#include "backends/cpu/cpu_device.h"
#include "ir/error.h"
#include "schedule/lock.h"

namespace omnum::schedule {
namespace {

std::vector<Device*>& registry() {
  static auto* const all = new std::vector<Device*>{&cpu::device()};
  return *all;
}

bool names_a_gpu(std::string_view name) {
  const std::size_t colon = std::min(name.find(':'), name.size());
  const std::string_view family = name.substr(0, colon);
  const std::string_view number = name.substr(std::min(colon + 1, name.size()));
  const bool numbered =
      !number.empty() && std::ranges::all_of(number, [](char c) { return c >= '0' && c <= '9'; });
  return name == "gpu" ||
         ((family == "opencl" || family == "cuda" || family == "hip") && (numbered || name == family));
}

}  // namespace

std::vector<Device*> devices() {
  const Lock lock;
  return registry();
}

void add_device(std::unique_ptr<Device> device) {
  const Lock lock;
  registry().push_back(device.release());
}

Device* find_device(std::string_view name) {
  if (name == "auto") return nullptr;
  for (Device* device : devices()) {
    if (device->name() == name) return device;
  }
  if (names_a_gpu(name)) {
    throw Unavailable(
        std::string(name) +
        " is not available: this omnum has no GPU back end. Run 'omnum info' to see the devices that are.");
  }
  throw InvalidArgument("'" + std::string(name) +
                        "' is not a device. Use auto, cpu, gpu, opencl:N, cuda:N or hip:N.");
}

Device& place(Device* requested) { return requested != nullptr ? *requested : cpu::device(); }

}  // namespace omnum::schedule
