#include "binding/interop/interop.h"

#include "binding/interop/container_search.h"
#include "binding/interop/entry_points.h"
#include "binding/interop/hooks.h"
#include "binding/interop/host_arguments.h"
#include "binding/interop/imports.h"
#include "binding/interop/providers.h"

namespace omnum::binding {
namespace {

// For compiled code that finds its way to a container by itself: the container has ndarrays until the call ends.
nb::object call_lending(nb::handle container, nb::handle function) {
  static const auto* const library = new Library;
  HostArguments loan(*library);
  loan.convert(container.ptr(), result_needs_converting(container.ptr()));
  return function();
}

}  // namespace

void bind_interop(nb::module_& module) {
  module.attr("has_trampolines") = has_trampolines();
  module.def("set_library_policy", set_library_policy);
  module.def("set_provider_policy", set_provider_policy);
  module.def("intercept_module", intercept_module, nb::arg().none());
  module.def("intercept_new_types", intercept_new_types);
  module.def("intercept", [](nb::handle callable) {
    // For a named case in the standard library. Any bit would do.
    static const auto* const library = new Library{.bit = 1};
    intercept(callable, library);
  });
  module.def("call_lending", call_lending);
  module.def("watch_ndarray_addresses", watch_ndarray_addresses);
  module.def("convert_ndarray_indices", convert_ndarray_indices);
  memory_map_type =
      reinterpret_cast<PyTypeObject*>(nb::getattr(nb::module_::import_("numpy"), "memmap").release().ptr());
  module.def("take_ndarray_products", take_ndarray_products);
  module.def("shorten_arithmetic", shorten_arithmetic);
  module.def("let_type_pass_for_ndarray", let_type_pass_for_ndarray);
  module.def("watch_new_classes", watch_new_classes);
}

}  // namespace omnum::binding
