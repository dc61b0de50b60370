#include "schedule/devices.h"

#include <algorithm>
#include <utility>

#include "backends/cpu/cpu_device.h"
#include "backends/cuda/cuda.h"
#include "backends/hip/hip.h"
#include "backends/opencl/opencl.h"
#include "ir/error.h"
#include "runtime/faults.h"
#include "runtime/system.h"
#include "schedule/lock.h"
#include "schedule/trials.h"

namespace omnum::schedule {
namespace {

struct BackEnd {
  const char* name;
  std::string_view family;
  gpu::Devices (*find)();
};
// A card's own stack has its BLAS, and shares memory with other libraries.
constexpr BackEnd kBackEnds[] = {{"CUDA", "cuda", cuda::find_devices},
                                 {"HIP", "hip", hip::find_devices},
                                 {"OpenCL", "opencl", opencl::find_devices}};

std::string_view family_of(std::string_view name) { return name.substr(0, name.find(':')); }

struct Registry {
  std::vector<DeviceEntry> entries{{&cpu::device(), true}};
  std::vector<MissingBackEnd> missing;
  bool searched = false;
};

Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

void search_once() {
  Registry& all = registry();
  if (std::exchange(all.searched, true)) return;
  for (const BackEnd& back_end : kBackEnds) {
    try {
      for (std::unique_ptr<Device>& device : back_end.find()) all.entries.push_back({device.release()});
    } catch (const std::exception& error) {
      all.missing.push_back({back_end.name, std::string(back_end.family), error.what() + std::string(".")});
    }
  }
}

// The same card through an earlier back end, unless that has been left out.
Device* twin_of(const Device& device) {
  for (const DeviceEntry& entry : registry().entries) {
    if (entry.device == &device) break;
    if (entry.problem.empty() && family_of(entry.device->name()) != family_of(device.name()) &&
        entry.device->capabilities.card.may_be(device.capabilities.card))
      return entry.device;
  }
  return nullptr;
}

// A device that can't be opened, or gives a wrong answer, is left out for good.
bool open_once(DeviceEntry& entry) {
  if (entry.is_open || !entry.problem.empty()) return entry.is_open;
  const Uncounted uncounted;
  try {
    entry.device->open();
    check_device(*entry.device);
    entry.is_open = true;
  } catch (const std::exception& error) {
    entry.problem = error.what();
    report_notice(entry.device->name() + ", " + entry.device->description() +
                  ", is left out: " + entry.problem);
  }
  return entry.is_open;
}

bool is_well_formed(std::string_view name) {
  const std::string_view family = family_of(name);
  const std::string_view number = name.substr(std::min(family.size() + 1, name.size()));
  const bool numbered =
      !number.empty() && std::ranges::all_of(number, [](char c) { return c >= '0' && c <= '9'; });
  return name == "gpu" ||
         (std::ranges::count(kBackEnds, family, &BackEnd::family) > 0 && (numbered || name == family));
}

// "gpu" and a family's name take the first that works. The back ends list their GPUs first.
bool answers_to(const Device& device, std::string_view name) {
  const std::string_view own = device.name();
  return own == name || family_of(own) == name || (name == "gpu" && is_well_formed(own));
}

}  // namespace

std::vector<DeviceEntry> device_entries(bool search) {
  const Lock lock;
  if (search) search_once();
  std::vector<DeviceEntry> entries = registry().entries;
  for (DeviceEntry& entry : entries) entry.twin = twin_of(*entry.device);
  return entries;
}

std::vector<MissingBackEnd> missing_back_ends() {
  const Lock lock;
  search_once();
  return registry().missing;
}

void add_device(std::unique_ptr<Device> device) {
  const Lock lock;
  registry().entries.push_back({device.release()});
}

Device* find_device(std::string_view name) {
  if (name == "auto") return nullptr;
  const Lock lock;
  Registry& all = registry();
  if (is_well_formed(name)) search_once();
  std::string why;
  for (DeviceEntry& entry : all.entries) {
    if (!answers_to(*entry.device, name)) continue;
    if (open_once(entry)) return entry.device;
    why = entry.problem + ".";
  }
  if (why.empty() && !is_well_formed(name)) {
    throw InvalidArgument("'" + std::string(name) +
                          "' is not a device. Use auto, cpu, gpu, opencl:N, cuda:N or hip:N.");
  }
  for (const MissingBackEnd& missing : all.missing) {
    if (name == "gpu") why += (why.empty() ? "" : " ") + missing.name + ": " + missing.advice;
    if (family_of(name) == missing.family) why = missing.advice;
  }
  if (why.empty()) why = "there are not so many devices.";
  throw Unavailable(std::string(name) + " is not available: " + why +
                    " Run 'omnum info' to see the devices that are.");
}

bool may_have_gpu(const Locked& /*lock*/) {
  static const bool is_plausible = system::may_have_gpu();
  const Registry& all = registry();
  const auto is_gpu = [](const DeviceEntry& entry) {
    return entry.device->capabilities.is_gpu && entry.problem.empty();
  };
  return (is_plausible && !all.searched) || std::ranges::any_of(all.entries, is_gpu);
}

std::vector<Device*> open_gpus(const Locked& /*lock*/) {
  if (system::may_have_gpu()) search_once();
  std::vector<Device*> gpus;
  for (DeviceEntry& entry : registry().entries) {
    if (entry.device->capabilities.is_gpu && entry.device->is_usable() && twin_of(*entry.device) == nullptr &&
        open_once(entry))
      gpus.push_back(entry.device);
  }
  return gpus;
}

std::vector<Device*> open_devices(const Locked& /*lock*/) {
  std::vector<Device*> devices;
  for (const DeviceEntry& entry : registry().entries) {
    if (entry.is_open) devices.push_back(entry.device);
  }
  return devices;
}

}  // namespace omnum::schedule
