#include "backends/opencl/opencl.h"

#include <algorithm>
#include <array>
#include <bit>
#include <sstream>

#include "backends/opencl/driver.h"
#include "ir/error.h"
#include "runtime/settings.h"

namespace omnum::opencl {
namespace {

constexpr const char* kAdvice =
    ". Install your GPU's OpenCL driver (ROCm's rocm-opencl-runtime or Mesa's mesa-opencl-icd for AMD, "
    "intel-opencl-icd, or NVIDIA's driver), or pocl-opencl-icd to run OpenCL on the CPU";
// Four to eight wavefronts: every vendor's guide suggests about this.
constexpr std::int64_t kGroup = 256;
// A compute unit holds about so many work-items at once. Twice as many even out their finishing times.
constexpr std::int64_t kItemsPerGpuUnit = std::int64_t{2} * 2048;
constexpr std::int64_t kItemsPerCpuCore = 32;

struct Found : gpu::Facts {
  DeviceId id = nullptr;
  bool has_unified_memory = false;
};

// Zero if the device does not know.
template <class T> T ask(DeviceId device, Count name) {
  T value{};
  return api().GetDeviceInfo(device, name, sizeof value, &value, nullptr) == cl::SUCCESS ? value : T{};
}

template <class Id, class List> std::vector<Id> all_of(const List& list) {
  Count count = 0;
  if (list(0, nullptr, &count) != cl::SUCCESS || count == 0) return {};
  std::vector<Id> ids(count);
  return list(count, ids.data(), nullptr) == cl::SUCCESS ? ids : std::vector<Id>{};
}

std::int64_t largest_group(DeviceId device) {
  const size_t first_dimension = ask<std::array<size_t, 16>>(device, cl::DEVICE_MAX_WORK_ITEM_SIZES)[0];
  return static_cast<std::int64_t>(
      std::bit_floor(std::min(ask<size_t>(device, cl::DEVICE_MAX_WORK_GROUP_SIZE), first_dimension)));
}

emit::Architecture architecture_of(DeviceId device) {
  switch (ask<Count>(device, cl::DEVICE_VENDOR_ID)) {
    case Card::kNvidia: return emit::Architecture::Nvidia;
    case Card::kAmd: return emit::amd_architecture(text_of(api().GetDeviceInfo, device, cl::DEVICE_NAME));
    case Card::kIntel: return emit::Architecture::Intel;
    default: return emit::Architecture::Other;
  }
}

emit::Target target_for(DeviceId device, bool is_serial) {
  emit::Target target{.is_serial = is_serial};
  target.group_size = static_cast<int>(std::min(kGroup, largest_group(device)));
  if (is_serial)
    target.vector_bytes = static_cast<int>(std::clamp<Count>(
        std::bit_floor(4 * ask<Count>(device, cl::DEVICE_NATIVE_VECTOR_WIDTH_FLOAT)), 32, 64));
  target.most_local_bytes = static_cast<std::int64_t>(ask<Flags>(device, cl::DEVICE_LOCAL_MEM_SIZE));
  target.local_bytes = std::min(target.most_local_bytes, target.local_bytes);
  target.parameter_bytes = static_cast<std::int64_t>(ask<size_t>(device, cl::DEVICE_MAX_PARAMETER_SIZE));
  target.units = std::max<Count>(ask<Count>(device, cl::DEVICE_MAX_COMPUTE_UNITS), 1);
  target.resident_items = target.units * (is_serial ? kItemsPerCpuCore : kItemsPerGpuUnit);
  if (!is_serial) target.architecture = architecture_of(device);
  target.needs_alignment = target.architecture == emit::Architecture::Nvidia;
  target.has_wide_atomics =
      text_of(api().GetDeviceInfo, device, cl::DEVICE_EXTENSIONS).find("cl_khr_int64_base_atomics") !=
      std::string::npos;
  return target;
}

// OMNUM_OPENCL_TEST has a device take the paths of other devices: see docs/development.md.
void apply_test_options(Found& facts) {
  std::istringstream options(settings().opencl_test);
  for (std::string option; std::getline(options, option, ',');) {
    emit::Target& target = facts.target;
    if (option == "gpu-shapes") {
      target = target_for(facts.id, false);
    } else if (option == "rdna" || option == "gcn") {
      target.architecture = option == "rdna" ? emit::Architecture::Rdna : emit::Architecture::Gcn;
    } else if (option == "gpu") {
      facts.capabilities.is_gpu = true;
    } else if (option == "copies") {
      facts.has_unified_memory = false;
    } else if (option == "specialised") {
      target.least_specialised = 0;
    } else if (option == "wide") {
      target.least_wide = 0;
    } else if (option == "aligned") {
      target.needs_alignment = target.shifts_vectors = true;
    } else if (option == "spills") {
      target.parameter_bytes = 0;
    } else if (option == "group32" || option == "group64") {
      target.group_size = option == "group32" ? 32 : 64;
    } else {
      throw Unavailable("OMNUM_OPENCL_TEST has no option '" + option + "'");
    }
  }
}

// Drivers that are older than Khronos's extension have their vendor's, which its headers do not declare.
std::optional<int> bus_of(DeviceId device, const std::string& extensions) {
  constexpr Count kNvidiaBus = 0x4008;
  constexpr Count kAmdTopology = 0x4037;
  const auto has = [&](const char* name) { return extensions.find(name) != std::string::npos; };
  if (has("cl_khr_pci_bus_info")) return ask<std::array<Count, 4>>(device, cl::DEVICE_PCI_BUS_INFO_KHR)[1];
  if (has("cl_nv_device_attribute_query")) return ask<Count>(device, kNvidiaBus);
  if (has("cl_amd_device_attribute_query"))
    return ask<std::array<std::uint8_t, 24>>(device, kAmdTopology)[21];
  return std::nullopt;
}

Found describe(PlatformId platform, DeviceId device) {
  const auto text = [&](Count name) { return text_of(api().GetDeviceInfo, device, name); };
  const std::string name = text(cl::DEVICE_NAME);
  const std::string extensions = text(cl::DEVICE_EXTENSIONS);
  Found facts{.id = device};
  facts.description = name + " (" + text_of(api().GetPlatformInfo, platform, cl::PLATFORM_NAME) + ")";
  facts.identity = name + "; " + text(cl::DEVICE_VERSION) + "; " + text(cl::DRIVER_VERSION) + "; " +
                   text_of(api().GetPlatformInfo, platform, cl::PLATFORM_VERSION);
  facts.has_unified_memory = ask<Count>(device, cl::DEVICE_HOST_UNIFIED_MEMORY) != 0;

  // A simulator claims to be every type at once, and Mesa's software renderer may claim to be a GPU.
  const auto type = ask<Flags>(device, cl::DEVICE_TYPE);
  const bool is_cpu = (type & cl::DEVICE_TYPE_CPU) != 0 || name.starts_with("llvmpipe");
  const auto arithmetic = ask<Flags>(device, cl::DEVICE_SINGLE_FP_CONFIG);
  facts.capabilities = {
      .is_gpu = (type & cl::DEVICE_TYPE_GPU) != 0 && !is_cpu,
      .has_float64 = extensions.find("cl_khr_fp64") != std::string::npos,
      .has_exact_division = (arithmetic & cl::FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0,
      .has_subnormals = (arithmetic & cl::FP_DENORM) != 0,
      .memory = static_cast<std::int64_t>(ask<Flags>(device, cl::DEVICE_GLOBAL_MEM_SIZE)),
      .largest_allocation = static_cast<std::int64_t>(ask<Flags>(device, cl::DEVICE_MAX_MEM_ALLOC_SIZE))};
  if (!is_cpu)
    facts.capabilities.card = {ask<Count>(device, cl::DEVICE_VENDOR_ID), bus_of(device, extensions)};
  facts.target = target_for(device, type == cl::DEVICE_TYPE_CPU && !name.starts_with("llvmpipe"));
  apply_test_options(facts);
  return facts;
}

// GPUs first, and those with memory of their own before the others.
std::vector<Found> list_devices() {
  std::vector<Found> all;
  for (PlatformId platform : all_of<PlatformId>(api().GetPlatformIDs)) {
    const auto devices = [&](Count count, DeviceId* ids, Count* found) {
      return api().GetDeviceIDs(platform, cl::DEVICE_TYPE_ALL, count, ids, found);
    };
    for (DeviceId device : all_of<DeviceId>(devices)) {
      if (ask<Count>(device, cl::DEVICE_AVAILABLE) != 0 &&
          ask<Count>(device, cl::DEVICE_COMPILER_AVAILABLE) != 0)
        all.push_back(describe(platform, device));
    }
  }
  std::ranges::stable_sort(all, {}, [](const Found& facts) {
    return std::pair{!facts.capabilities.is_gpu, facts.has_unified_memory};
  });
  if (all.empty()) throw Unavailable("no OpenCL driver has a device");
  return all;
}

}  // namespace

gpu::Devices find_devices() try {
  gpu::Devices devices;
  for (const Found& found : list_devices()) {
    devices.push_back(gpu::make_device(
        "opencl:" + std::to_string(devices.size()), found,
        [found](const gpu::Facts& facts) { return open_driver(found.id, facts, found.has_unified_memory); }));
  }
  return devices;
} catch (const Unavailable& error) {
  throw Unavailable(error.what() + std::string(kAdvice));
}

}  // namespace omnum::opencl
