#include "binding/functions/context.h"

#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <optional>

#include "binding/object/boundary.h"
#include "devices/registry.h"
#include "runtime/settings.h"

namespace omnum::binding {
namespace {

// These references are never dropped.
struct State {
  nb::handle device_variable, fast_math_variable;
  // Looking up a variable that is not set takes a tenth of a small call, and most programs never set either.
  bool may_have_variables = false;
  std::optional<Device*> default_device;

  nb::handle errstate_variable, warnings_namespace, filters_name, decide;
  // From Python 3.14 on, a flag has `catch_warnings` keep its filters in a context variable. Else this is null.
  nb::handle get_filters;
  // The last answer of `decide`, and what it was an answer to.
  nb::object errstate, filters;
  unsigned faults = 0;
  bool strict = false;
  int showing = 0;
};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): a local static would cost each small call a test.
State& all = *new State;

thread_local int recordings = 0;
// Of all threads, since a thread's own variable is slow to read. The GIL guards it.
int all_recordings = 0;

// Null if it has no value.
nb::object value_of(nb::handle variable) {
  PyObject* value = nullptr;
  check_status(PyContextVar_Get(variable.ptr(), nullptr, &value));
  return nb::steal(value);
}

Device* default_device() {
  try {
    if (!all.default_device) all.default_device = devices::find_device(settings().device);
  } catch (const InvalidArgument& error) {
    throw Unavailable(std::string("OMNUM_DEVICE: ") + error.what());
  }
  return *all.default_device;
}

void refresh_fault_policy() {
  nb::object errstate = value_of(all.errstate_variable);
  const nb::object filters =
      all.get_filters
          ? all.get_filters()
          : nb::borrow(PyDict_GetItemWithError(all.warnings_namespace.ptr(), all.filters_name.ptr()));
  const bool is_list = filters && PyList_CheckExact(filters.ptr());
  if (is_list && errstate.is(all.errstate) && all.filters &&
      std::ranges::equal(items_of(filters), items_of(all.filters)))
    return;
  nb::object snapshot = is_list ? checked(PyList_AsTuple(filters.ptr())) : nb::tuple();
  const nb::object answer = all.decide(snapshot);
  all.faults = nb::cast<unsigned>(answer[0]);
  all.strict = nb::cast<bool>(answer[1]);
  all.showing = nb::cast<int>(answer[2]);
  std::swap(all.errstate, errstate);
  std::swap(all.filters, snapshot);
}

}  // namespace

void read_context(Context& context, bool can_fault) {
  const nb::object chosen = all.may_have_variables ? value_of(all.device_variable) : nb::object();
  context.device = chosen ? static_cast<Device*>(PyLong_AsVoidPtr(chosen.ptr())) : default_device();
  context.force_deferred = (chosen && context.device != nullptr) || (all_recordings > 0 && recordings > 0);
  context.fast_math = all.may_have_variables && value_of(all.fast_math_variable).is(Py_True);
  if (can_fault) refresh_fault_policy();
  context.faults = can_fault ? all.faults : 0;
  context.strict = can_fault && all.strict;
}

std::optional<unsigned> faults_that_show() {
  refresh_fault_policy();
  return all.showing < 0 ? std::nullopt : std::optional<unsigned>(all.showing);
}

Recording::Recording() { ++recordings, ++all_recordings; }
Recording::~Recording() { --recordings, --all_recordings; }

void bind_context(nb::module_& module) {
  module.attr("device_variable") = all.device_variable =
      checked(PyContextVar_New("omnum.device", nullptr)).release();
  module.attr("fast_math_variable") = all.fast_math_variable =
      checked(PyContextVar_New("omnum.fast_math", nullptr)).release();
  module.def("heed_variables", [] { all.may_have_variables = true; });
  module.def("device_handle", [](std::string_view name) {
    // A device that is left out now is warned of now, even if the name then has no other.
    const nb::object handle =
        nb::steal(guarded([&] { return checked(PyLong_FromVoidPtr(devices::find_device(name))); }));
    if (handle) return handle;
    const nb::python_error error;
    settle();
    throw nb::python_error(error);
  });

  const auto lookup = [](const char* where, const char* name) {
    return nb::getattr(nb::module_::import_(where), name).release();
  };
  all.errstate_variable = lookup("numpy._core.umath", "_extobj_contextvar");
  // Python remembers the value of a variable only once it is set, here to what it was.
  checked(PyContextVar_Set(all.errstate_variable.ptr(), value_of(all.errstate_variable).ptr()));
  all.warnings_namespace = lookup("warnings", "__dict__");
  all.filters_name = checked(PyUnicode_InternFromString("filters")).release();
  if (nb::bool_(nb::getattr(nb::module_::import_("sys").attr("flags"), "context_aware_warnings", nb::none())))
    all.get_filters = lookup("warnings", "_get_filters");
  module.def("set_fault_policy", [](nb::callable decide) { all.decide = decide.release(); });
}

}  // namespace omnum::binding
