// For tests, which would otherwise need a process for each setting. Only a build with OMNUM_TEST_HOOKS has them.
#include <nanobind/stl/string_view.h>

#include "backends/cpu/jit/compiler.h"
#include "backends/cpu/loops.h"
#include "binding/object/parts.h"
#include "devices/registry.h"
#include "fusion/plan_cache.h"
#include "graph/lock.h"
#include "runtime/background.h"
#include "runtime/settings.h"

namespace omnum::binding {
namespace {

// A cached plan has the loops and the number of threads that there were when it was made.
void forget_plans() {
  const Lock lock;
  fusion::plan_cache::clear();
}

}  // namespace

void bind_test_hooks(nb::module_& module) {
  // A negative large size follows from the other.
  module.def("set_min_size", [](std::int64_t size, std::int64_t large) {
    settings().min_size = size;
    settings().large_size = large < 0 ? large_size_for(size) : large;
  });
  module.def("set_threads", [](int threads) {
    settings().threads = threads;
    settings().thread_choice = ThreadChoice::Exact;
    forget_plans();
  });
  module.def("set_instruction_set", [](std::string_view name) {
    cpu::select_loops(name);
    forget_plans();
  });
  // Each is 0 for never, 1 for where it pays, and 2 for always. It gives what they were.
  module.def("set_eagerness", [](int jit, int pipelines) {
    forget_plans();
    return nb::make_tuple(
        static_cast<int>(std::exchange(settings().jit, static_cast<Eagerness>(jit))),
        static_cast<int>(std::exchange(settings().pipelines, static_cast<Eagerness>(pipelines))));
  });
  module.def("set_loop_eagerness", [](int loops) {
    return static_cast<int>(std::exchange(settings().loops, static_cast<Eagerness>(loops)));
  });
  module.def("set_jit_target", [](std::string_view name) {
    cpu::jit::target_for_tests() = name.empty() ? "" : cpu::jit::target_named(name)->name;
    forget_plans();
  });
  module.def("wait_for_background", [] { embedder().while_blocked(background::wait_until_idle); });
  module.def("add_device", [](std::uintptr_t factory) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): ctypes gives addresses as integers.
    const auto make = reinterpret_cast<Device* (*)(Device*)>(factory);
    devices::add_device(std::unique_ptr<Device>(make(&devices::host_device())));
  });
}

}  // namespace omnum::binding
