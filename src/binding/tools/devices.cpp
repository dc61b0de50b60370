// Devices, their memory and the cache on disk, as Python sees them.
#include <nanobind/stl/array.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "array/geometry.h"
#include "backends/cpu/jit/compiler.h"
#include "binding/functions/context.h"
#include "binding/object/array_object.h"
#include "binding/object/boundary.h"
#include "binding/object/parts.h"
#include "devices/calibration.h"
#include "devices/registry.h"
#include "devices/startup.h"
#include "graph/lock.h"
#include "ir/error.h"
#include "runtime/disk_cache.h"
#include "runtime/settings.h"
#include "runtime/system.h"
#include "tensor/tensor.h"

namespace omnum::binding {
namespace {

nb::dict describe(const devices::DeviceEntry& entry) {
  Device& device = *entry.device;
  const Capabilities& can = device.capabilities;
  nb::dict facts;
  facts["description"] = device.description();
  facts["driver"] = device.identity();
  facts["problem"] =
      device.is_usable() ? entry.problem : "this process was forked after the driver was loaded";
  facts["same_as"] = entry.twin != nullptr ? entry.twin->name() : "";
  facts["is_gpu"] = can.is_gpu;
  facts["float64"] = can.has_float64;
  facts["exact_division"] = can.has_exact_division;
  facts["subnormals"] = can.has_subnormals;
  facts["memory"] = can.memory;
  facts["uses_host_memory"] = device.uses_host_memory();
  facts["bytes_used"] = device.memory_use().used;
  facts["bytes_cached"] = device.memory_use().cached;
  return facts;
}

nb::dict devices(bool search) {
  nb::dict all;
  for (const devices::DeviceEntry& entry : devices::device_entries(search))
    all[entry.device->name().c_str()] = describe(entry);
  return all;
}

nb::dict missing_back_ends() {
  nb::dict all;
  for (const auto& [name, family, advice] : devices::missing_back_ends()) all[name.c_str()] = advice;
  return all;
}

// In NumPy, `x.to_device("cpu")` is `x`. So it is here, wherever we have chosen to keep `x`.
nb::object to_device(nb::handle object, const std::string& name) {
  const Array& source = array_of(checked_array(object));
  Device& device = tensor::device_named(name);
  const Device* const home = source.buffer->home;
  if (home == &device) return nb::borrow(object);
  if (home == nullptr && name == "cpu") {
    const execute::Export fetched(source.buffer, Intent::Write);
    return nb::borrow(object);
  }
  return wrap(dispatch::copy_to(current_context(false), device, source,
                                array::layout_like(source.layout, array::Order::Keep)));
}

nb::dict costs(const std::string& name) {
  Device& device = tensor::device_named(name);
  devices::DeviceCosts measured;
  embedder().while_blocked([&] { measured = devices::measure_costs(device); });
  nb::dict figures;
  figures["launch_seconds"] = measured.rates.launch_seconds;
  figures["wait_seconds"] = measured.wait_seconds;
  if (!device.uses_host_memory()) {
    figures["transfer_seconds"] = measured.rates.transfer_seconds;
    figures["allocation_seconds"] = measured.allocation_seconds;
    figures["upload_bandwidth"] = measured.upload_bandwidth;
    figures["transfer_bandwidth"] = measured.rates.transfer_bandwidth;
  }
  figures["bandwidth"] = measured.rates.bandwidth;
  figures["compile_seconds"] = measured.rates.compile_seconds;
  return figures;
}

nb::dict cache_facts() {
  const disk_cache::Usage usage = disk_cache::usage();
  nb::dict facts;
  facts["directory"] = checked(PyUnicode_DecodeFSDefault(system::text_of(disk_cache::directory()).c_str()));
  facts["entries"] = usage.entries;
  facts["bytes"] = usage.bytes;
  facts["limit"] = settings().cache_limit;
  return facts;
}

std::vector<std::string> strings_of(const std::vector<nb::bytes>& words) {
  std::vector<std::string> strings(words.size());
  std::ranges::transform(words, strings.begin(), &nb::bytes::c_str);
  return strings;
}

std::vector<system::Path> paths_of(const std::vector<nb::bytes>& names) {
  std::vector<system::Path> paths(names.size());
  std::ranges::transform(strings_of(names), paths.begin(), system::path_of);
  return paths;
}

template <std::string (Device::*library)()> std::string library_of(const std::string& name) {
  Device& device = tensor::device_named(name);
  const Lock lock;
  return (device.*library)();
}

}  // namespace

void bind_devices(nb::module_& module) {
  module.def("devices", devices);
  module.def("missing_back_ends", missing_back_ends);
  module.def("device_name", [](const std::string& name) { return tensor::device_named(name).name(); });
  module.def("device_of", [](nb::handle array) {
    return execute::device_of(*array_of(checked_array(array)).buffer).name();
  });
  module.def("to_device", to_device);
  module.def("costs", costs);
  module.def("note_other_gpu_library", [] { devices::note_other_gpu_library(Lock()); });
  module.def("submit", dispatch::submit_all);
  module.def("release_memory", dispatch::release_memory);
  module.def("cache_facts", cache_facts);
  module.def("clear_cache", [] { disk_cache::shrink_to(0); });
  module.def("product_library", library_of<&Device::product_library>);
  module.def("transform_library", library_of<&Device::transform_library>);
  module.def("set_package_directories", [](const std::vector<nb::bytes>& directories) {
    settings().package_directories = paths_of(directories);
  });
  module.def("set_code_generator", [](const std::vector<nb::bytes>& command,
                                      const std::vector<nb::bytes>& files, const std::string& why_none) {
    settings().generator = strings_of(command);
    settings().generator_files = paths_of(files);
    settings().why_no_generator = why_none;
  });
  module.def("jit_problem", cpu::jit::problem, nb::call_guard<nb::gil_scoped_release>());
}

}  // namespace omnum::binding
