// omnum._native: the module, and its view of settings and counters.
#define OMNUM_LOADS_NUMPY

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "backends/cpu/loops.h"
#include "binding/array/slots.h"
#include "binding/caller/statement.h"
#include "binding/functions/composed.h"
#include "binding/functions/function.h"
#include "binding/functions/numpy_loops.h"
#include "binding/interop/interop.h"
#include "binding/loops/hooks.h"
#include "binding/object/parts.h"
#include "binding/object/scalars.h"
#include "devices/registry.h"
#include "graph/lock.h"
#include "runtime/background.h"
#include "runtime/settings.h"
#include "runtime/thread_count.h"

namespace omnum::binding {
namespace {

nb::dict counters() {
  nb::dict kernels;
  nb::dict products;
  for (const devices::DeviceEntry& entry : devices::device_entries(false)) {
    const Device& device = *entry.device;
    kernels[device.name().c_str()] = device.kernels_launched.load();
    const auto by_method = [&] {
      const Lock lock;
      return device.products_launched;
    };
    for (const auto& [method, count] : by_method()) products[(device.name() + " " + method).c_str()] = count;
  }
  nb::dict runs;
  for (std::size_t i = 0; i < stats().runs.size(); ++i) runs[kReasonNames[i]] = stats().runs[i].load();
  nb::dict all;
  all["kernels"] = kernels;
  all["products"] = products;
  all["compiles"] = stats().compiles.load();
  all["plans"] = stats().plans.load();
  all["refits"] = stats().refits.load();
  all["bytes_to_device"] = stats().bytes_to_device.load();
  all["bytes_to_host"] = stats().bytes_to_host.load();
  all["bytes_allocated"] = stats().bytes_allocated.load();
  all["runs"] = runs;
  all["tiers"] = nb::dict();
  all["tiers"]["interpreted"] = stats().interpreted.load();
  all["tiers"]["compiled"] = stats().compiled.load();
  all["pipelined"] = stats().pipelined.load();
  all["jit"] = nb::dict();
  all["jit"]["generated"] = stats().jit_generated.load();
  all["jit"]["loaded"] = stats().jit_loaded.load();
  all["jit"]["failed"] = stats().jit_failed.load();
  all["loops"] = nb::dict();
  all["loops"]["compiled"] = stats().loops_compiled.load();
  all["loops"]["iterations"] = stats().loop_iterations.load();
  all["loops"]["exits"] = stats().loop_exits.load();
  return all;
}

nb::dict engine() {
  nb::list supported;
  for (const cpu::Loops* set : cpu::supported_loops()) supported.append(set->name);
  nb::dict all;
  all["instruction_set"] = cpu::loops().name;
  all["instruction_sets"] = supported;
  all["math_library"] = cpu::loops().math_library;
  all["threads"] = thread_count();
  return all;
}

void synchronize() {
  const CallTimer timer;
  dispatch::synchronize();
  settle();
}

}  // namespace
}  // namespace omnum::binding

NB_MODULE(_native, module) {
  using namespace omnum::binding;
  // Types and wrappers last as long as the process.
  nb::set_leak_warnings(false);
  check_status(PyArray_ImportNumPyAPI());
  omnum::cpu::loops();  // A bad setting is reported now.
  load_dtypes();
  embed_scheduler(module);
  bind_context(module);
  bind_fallback(module);
  bind_functions(module);
  bind_composed(module);
  bind_primitives(module);
  bind_lent_ufuncs(module);
  bind_legacy_draws(module);
  bind_ziggurat(module);
  bind_array(module);
  bind_interop(module);
  caller::bind_statements(module);
  bind_ndarray_operators(module);
  loops::bind_loops(module);
#ifdef OMNUM_TEST_HOOKS
  bind_test_hooks(module);
#endif
  module.attr("uses_numpy_blas") = register_numpy_blas();
  register_numpy_sort();
  register_numpy_math();
  module.def("counters", counters);
  bind_devices(module);
  bind_profiling(module);
  bind_tensors(module);
  bind_tuning(module);
  bind_interchange(module);
  module.def("engine", engine);
  module.def("min_size", [] { return omnum::settings().min_size; });
  module.def("synchronize", synchronize);
  bind_clocks(module);
  bind_threads(module);
  module.def("prepare_for_exit", omnum::dispatch::prepare_for_exit);
  module.def("pause_background", omnum::background::pause);
  module.def("resume_background", omnum::background::resume);
}
