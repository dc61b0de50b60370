#include "schedule/devices.h"

#include <algorithm>
#include <utility>

#include "backends/cpu/cpu_device.h"
#include "backends/opencl/opencl_device.h"
#include "ir/error.h"
#include "runtime/faults.h"
#include "runtime/system.h"
#include "schedule/lock.h"
#include "schedule/trials.h"

namespace omnum::schedule {
namespace {

constexpr const char* kOpenClAdvice =
    "Install your GPU's OpenCL driver (ROCm's rocm-opencl-runtime or Mesa's mesa-opencl-icd for AMD, "
    "intel-opencl-icd, or NVIDIA's "
    "driver), or pocl-opencl-icd to run OpenCL on the CPU.";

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
  try {
    for (std::unique_ptr<Device>& device : opencl::find_devices()) all.entries.push_back({device.release()});
  } catch (const Unavailable& error) {
    all.missing.push_back({"OpenCL", std::string(error.what()) + ". " + kOpenClAdvice});
  }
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
  const std::size_t colon = std::min(name.find(':'), name.size());
  const std::string_view family = name.substr(0, colon);
  const std::string_view number = name.substr(std::min(colon + 1, name.size()));
  const bool numbered =
      !number.empty() && std::ranges::all_of(number, [](char c) { return c >= '0' && c <= '9'; });
  return name == "gpu" ||
         ((family == "opencl" || family == "cuda" || family == "hip") && (numbered || name == family));
}

// "gpu" and a family's name take the first that works. The back ends list their GPUs first.
bool answers_to(const Device& device, std::string_view name) {
  const std::string_view own = device.name();
  return own == name || own.substr(0, own.find(':')) == name || (name == "gpu" && is_well_formed(own));
}

}  // namespace

std::vector<DeviceEntry> device_entries(bool search) {
  const Lock lock;
  if (search) search_once();
  return registry().entries;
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
  if (name.starts_with("cuda") || name.starts_with("hip"))
    why = "omnum has no such back end yet, but drives these cards through OpenCL.";
  if (why.empty()) why = all.missing.empty() ? "there are not so many devices." : all.missing.front().advice;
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
    if (entry.device->capabilities.is_gpu && entry.device->is_usable() && open_once(entry))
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
