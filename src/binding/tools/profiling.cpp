// What omnum.rates and omnum.explain are built on.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "binding/object/array_object.h"
#include "binding/object/parts.h"
#include "binding/tools/line_timer.h"
#include "binding/tools/places.h"
#include "dispatch/submit.h"
#include "execute/explain.h"
#include "runtime/trace.h"

namespace omnum::binding {
namespace {

trace::Origin find_origin() {
  if (PyGILState_Check() == 0) return 0;
  // Making a frame's object could start a collection, and an array that it frees would want the graph's lock.
  const bool was_collecting = PyGC_Disable() != 0;
  const trace::Origin origin = origin_of(PyEval_GetFrame());
  if (was_collecting) PyGC_Enable();
  return origin;
}

nb::list take_spans() {
  nb::list spans;
  for (const trace::Span& span : trace::take()) {
    nb::list shares;
    for (const auto& [origin, cost] : span.shares) {
      if (origin != 0) shares.append(nb::make_tuple(line_of(origin), cost));
    }
    spans.append(nb::make_tuple(span.kind, span.name, span.device, span.start, span.seconds, span.own_seconds,
                                span.bytes, line_of(span.origin), shares, span.thread, span.tier));
  }
  return spans;
}

void set_tracing(bool is_on, const std::vector<nb::bytes>& libraries, const nb::callable& owner_of_file,
                 const nb::callable& name_of_frame) {
  std::vector<std::string> folders(libraries.size());
  std::ranges::transform(libraries, folders.begin(), &nb::bytes::c_str);
  set_libraries(std::move(folders), owner_of_file, name_of_frame);
  is_on ? start_line_timer() : stop_line_timer();
  trace::is_on = is_on;
}

nb::list explain(nb::handle array) {
  nb::list kernels;
  for (const execute::PlannedKernel& each : execute::explain(*array_of(checked_array(array)).buffer))
    kernels.append(nb::make_tuple(each.operations, each.device, each.why, each.elements, each.bytes,
                                  each.source, each.why_it_ends, each.tier));
  return kernels;
}

}  // namespace

void bind_profiling(nb::module_& module) {
  trace::find_origin = find_origin;
  module.def("set_tracing", set_tracing);
  module.def("take_line_times", take_line_times);
  module.def("take_spans", take_spans);
  module.def("explain", explain);
  module.def("store", [](nb::handle array) { execute::store(*array_of(checked_array(array)).buffer); });
}

}  // namespace omnum::binding
