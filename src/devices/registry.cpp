#include "devices/registry.h"

#include <algorithm>
#include <utility>

#include "backends/cpu/cpu_device.h"
#include "backends/cuda/cuda.h"
#include "backends/gpu/probe.h"
#include "backends/hip/hip.h"
#include "backends/opencl/opencl.h"
#include "devices/calibration.h"
#include "graph/lock.h"
#include "ir/error.h"
#include "runtime/background.h"
#include "runtime/faults.h"
#include "runtime/system.h"

namespace omnum::devices {
namespace {

struct BackEnd {
  const char* name;
  std::string_view family;
  gpu::Devices (*find)();
};
constexpr BackEnd kBackEnds[] = {{"CUDA", kFamilies[0], cuda::find_devices},
                                 {"HIP", kFamilies[1], hip::find_devices},
                                 {"OpenCL", kFamilies[2], opencl::find_devices}};

std::string_view family_of(std::string_view name) { return name.substr(0, name.find(':')); }
std::size_t rank_of(std::string_view family) {
  return std::ranges::find(kFamilies, family) - std::begin(kFamilies);
}

// It changes only under both the opening mutex and the graph's lock, so either is enough to read it.
struct Registry {
  std::vector<DeviceEntry> entries{{&cpu::device(), true}};
  std::vector<Device*> started;  // Their drivers are open, though they may not yet be checked.
  std::array<bool, std::size(kFamilies)> searched{};
  std::array<std::string, std::size(kFamilies)> advice;  // of those that found nothing
};

Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

DeviceEntry& entry_of(const Device& device) {
  return *std::ranges::find(registry().entries, &device, &DeviceEntry::device);
}

thread_local bool is_starting = false;

// The program's other threads go on meanwhile.
void take_step(const std::function<void()>& step) {
  const auto locked = [&] {
    const std::scoped_lock lock(opening_mutex());
    const std::unique_ptr<bool, void (*)(bool*)> restore(&(is_starting = true),
                                                         [](bool* flag) { *flag = false; });
    step();
  };
  background::is_this_thread() ? locked() : embedder().while_blocked(locked);
}

// Two OpenCL drivers can abort the process that lists them. And NVIDIA's forks to make its device files, which would run
// every library's fork handlers behind the program's back. A child process goes first through both.
bool is_safe_to_search(std::string_view family) {
  const bool is_risky = family == "opencl" || (family == "cuda" && system::lacks_nvidia_files());
  return !is_risky || gpu::survives_search(family);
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

std::vector<DeviceEntry> entries_with_twins() {
  std::vector<DeviceEntry> entries = registry().entries;
  for (DeviceEntry& entry : entries) entry.twin = twin_of(*entry.device);
  return entries;
}

// Does `step` unless the device is open or left out.
void advance(Device& device, const std::function<void()>& step) {
  take_step([&] {
    if (entry_of(device).is_open || !entry_of(device).problem.empty()) return;
    try {
      const Uncounted uncounted;
      step();
    } catch (const std::exception& error) {
      const Lock lock;
      entry_of(device).problem = error.what();
      report_notice(device.name() + ", " + device.description() + ", is left out: " + error.what());
    }
  });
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

Device& host_device() { return cpu::device(); }

std::mutex& opening_mutex() {
  static auto* const mutex = new std::mutex;
  return *mutex;
}

bool is_starting_driver() { return is_starting; }

bool was_searched(const Locked& /*lock*/, std::string_view family) {
  return registry().searched[rank_of(family)];
}

bool search_family(std::string_view family) {
  if (was_searched(Lock(), family)) return true;
  bool is_safe = true;
  take_step([&] {
    Registry& all = registry();
    const std::size_t rank = rank_of(family);
    if (all.searched[rank]) return;
    gpu::Devices found;
    std::string advice;
    try {
      is_safe = is_safe_to_search(family);
      if (!is_safe)
        throw Unavailable("listing its devices crashed or hung in a trial. Remove the driver at fault");
      found = kBackEnds[rank].find();
    } catch (const std::exception& error) {
      advice = error.what() + std::string(".");
    }
    const Lock lock;
    all.searched[rank] = true;
    all.advice[rank] = advice;
    const auto is_later = [&](const DeviceEntry& entry) {
      return rank_of(family_of(entry.device->name())) > rank;
    };
    for (std::unique_ptr<Device>& device : found)
      all.entries.insert(std::find_if(all.entries.begin() + 1, all.entries.end(), is_later),
                         {device.release()});
  });
  return is_safe;
}

bool open_device(Device& device) {
  if (const Lock lock; entry_of(device).is_open) return true;
  advance(device, [&] {
    if (std::ranges::count(registry().started, &device) > 0) return;
    device.open();
    registry().started.push_back(&device);
  });
  background::checkpoint();
  advance(device, [&] {
    check_device(device);
    const Lock lock;
    entry_of(device).is_open = true;
  });
  const Lock lock;
  return entry_of(device).is_open;
}

std::vector<DeviceEntry> device_entries(bool search) {
  if (search) std::ranges::for_each(kFamilies, search_family);
  const Lock lock;
  return entries_with_twins();
}

std::vector<MissingBackEnd> missing_back_ends() {
  std::ranges::for_each(kFamilies, search_family);
  const Lock lock;
  std::vector<MissingBackEnd> missing;
  for (const BackEnd& back_end : kBackEnds) {
    if (const std::string& advice = registry().advice[rank_of(back_end.family)]; !advice.empty())
      missing.push_back({back_end.name, std::string(back_end.family), advice});
  }
  return missing;
}

void add_device(std::unique_ptr<Device> device) {
  take_step([&] {
    const Lock lock;
    registry().entries.push_back({device.release()});
  });
}

Device* find_device(std::string_view name) {
  if (name == "auto") return nullptr;
  std::string why;
  // The next that answers to the name, of a family or of any.
  const auto candidate = [&](std::string_view family) -> Device* {
    const Lock lock;
    for (const DeviceEntry& entry : registry().entries) {
      if (!answers_to(*entry.device, name) || (!family.empty() && family_of(entry.device->name()) != family))
        continue;
      if (entry.problem.empty()) return entry.device;
      why = entry.problem + ".";
    }
    return nullptr;
  };
  for (const std::string_view family : kFamilies) {
    if (is_well_formed(name) && (name == "gpu" || family_of(name) == family)) search_family(family);
    while (Device* const device = candidate(name == "gpu" ? family : "")) {
      if (open_device(*device)) return device;
    }
  }
  if (why.empty() && !is_well_formed(name)) {
    throw InvalidArgument("'" + std::string(name) +
                          "' is not a device. Use auto, cpu, gpu, opencl:N, cuda:N or hip:N.");
  }
  for (const BackEnd& back_end : kBackEnds) {
    const Lock lock;
    const std::string& advice = registry().advice[rank_of(back_end.family)];
    if (advice.empty()) continue;
    if (name == "gpu") why.append(why.empty() ? "" : " ").append(back_end.name).append(": ").append(advice);
    if (family_of(name) == back_end.family) why = advice;
  }
  if (why.empty()) why = "there are not so many devices.";
  throw Unavailable(std::string(name) + " is not available: " + why +
                    " Run 'omnum info' to see the devices that are.");
}

std::vector<DeviceEntry> usable_gpus(const Locked& /*lock*/) {
  std::vector<DeviceEntry> gpus;
  for (const DeviceEntry& entry : registry().entries) {
    const Device& device = *entry.device;
    if (device.capabilities.is_gpu && entry.problem.empty() && device.is_usable() &&
        twin_of(device) == nullptr)
      gpus.push_back(entry);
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

}  // namespace omnum::devices
