#include "binding/tools/profiling.h"

#include <frameobject.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <map>

#include "binding/array/array_object.h"
#include "dispatch/submit.h"
#include "execute/explain.h"
#include "runtime/trace.h"

namespace omnum::binding {
namespace {

using Place = std::pair<std::string, int>;

// The GIL guards it.
struct Places {
  std::vector<std::string> libraries;  // The files under these folders are not the program's own.
  std::map<Place, trace::Origin> numbers;
  std::vector<Place> all{{"<unknown>", 0}};
};

Places& places() {
  static auto* const instance = new Places;
  return *instance;
}

// The innermost line of the program's own, or else the outermost of all.
Place present_place() {
  Place place;
  for (nb::object frame = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame())); frame;) {
    auto* const raw = reinterpret_cast<PyFrameObject*>(frame.ptr());
    const nb::object code = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetCode(raw)));
    const nb::object name =
        nb::steal(PyUnicode_EncodeFSDefault(reinterpret_cast<PyCodeObject*>(code.ptr())->co_filename));
    if (!name) PyErr_Clear();
    place = {name ? PyBytes_AS_STRING(name.ptr()) : "", PyFrame_GetLineNumber(raw)};
    if (std::ranges::none_of(places().libraries,
                             [&](const std::string& folder) { return place.first.starts_with(folder); }))
      break;
    frame = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetBack(raw)));
  }
  return place;
}

trace::Origin find_origin() {
  if (PyGILState_Check() == 0) return 0;
  // Making a frame's object could start a collection, and an array that it frees would want the graph's lock.
  const bool was_collecting = PyGC_Disable() != 0;
  const Place place = present_place();
  if (was_collecting) PyGC_Enable();
  const auto [found, is_new] = places().numbers.emplace(place, places().all.size());
  if (is_new) places().all.push_back(place);
  return found->second;
}

nb::tuple line_of(trace::Origin origin) {
  const auto& [file, line] = places().all[origin];
  return nb::make_tuple(checked(PyUnicode_DecodeFSDefault(file.c_str())), line);
}

nb::list take_spans() {
  nb::list spans;
  for (const trace::Span& span : trace::take()) {
    nb::list fused;
    for (const auto& [origin, cost] : span.shares) {
      if (origin != 0 && origin != span.origin) fused.append(line_of(origin));
    }
    spans.append(nb::make_tuple(span.kind, span.name, span.device, span.start, span.seconds, span.bytes,
                                line_of(span.origin), fused, span.thread, span.tier));
  }
  return spans;
}

nb::list explain(nb::handle array) {
  nb::list kernels;
  for (const schedule::PlannedKernel& each : schedule::explain(*array_of(checked_array(array)).buffer))
    kernels.append(nb::make_tuple(each.operations, each.device, each.why, each.elements, each.bytes,
                                  each.source, each.why_it_ends, each.tier));
  return kernels;
}

}  // namespace

void bind_profiling(nb::module_& module) {
  trace::find_origin = find_origin;
  module.def("set_tracing", [](bool is_on, const std::vector<nb::bytes>& libraries) {
    places().libraries.clear();
    for (const nb::bytes& folder : libraries) places().libraries.emplace_back(folder.c_str());
    trace::is_on = is_on;
  });
  module.def("take_spans", take_spans);
  module.def("explain", explain);
  module.def("store", [](nb::handle array) { schedule::store(*array_of(checked_array(array)).buffer); });
}

}  // namespace omnum::binding
