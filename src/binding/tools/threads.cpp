// What Python's side needs to keep to the process's share of the processors.
#include "backends/cpu/thread_pool.h"
#include "binding/object/boundary.h"
#include "binding/object/parts.h"
#include "runtime/exported.h"
#include "runtime/system_limits.h"

// threadpoolctl tells this library from others of the same name by a symbol.
OMNUM_EXPORTED int omnum_thread_count() { return omnum::thread_count(); }

namespace omnum::binding {

void bind_threads(nb::module_& module) {
  module.attr("MOST_BLAS_CALLERS") = cpu::kMostBlasCallers;
  module.def("thread_count", thread_count);
  module.def("limit_threads", limit_threads);
  module.def("leave_openmp_place", system::leave_openmp_place);
  module.def("run_in_place_of_pool",
             [](nb::handle work) { return cpu::run_in_place_of_pool([&] { call_python(work, {}); }); });
}

}  // namespace omnum::binding
