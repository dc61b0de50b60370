// Has the clocks of Python's `time` module wait for pending work, so that the times which a program prints are true.
#include <algorithm>
#include <array>

#include "binding/interop/entry_points.h"
#include "binding/object/boundary.h"
#include "binding/object/parts.h"
#include "dispatch/submit.h"
#include "graph/lock.h"
#include "graph/node.h"

namespace omnum::binding {
namespace {

constexpr std::array kNames{"time",      "time_ns",      "perf_counter", "perf_counter_ns",
                            "monotonic", "monotonic_ns", "process_time", "process_time_ns"};

// These references are never dropped. The functions stay the objects that they were, so no library can tell.
struct Clock {
  PyObject* function = nullptr;
  vectorcallfunc plain = nullptr;
};
std::array<Clock, kNames.size()> clocks;
// It takes a caller's globals, and says whether to wait. With none, nobody does.
nb::handle should_wait;

// False for a caller that reads the clock in a tight loop, with nothing new to wait for.
bool may_have_work() {
  static std::uint64_t version_seen = 0;
  const Lock lock;
  return std::exchange(version_seen, graph.version) != graph.version;
}

void wait_for_work() try { dispatch::synchronize(); } catch (const std::bad_alloc&) {
  return;  // It is raised by a read that needs the result.
}

// The answer for the latest caller is kept, since a library may read the clock very often.
bool caller_waits() {
  static nb::handle latest;
  static nb::handle answered_by;
  static bool waits = false;
  PyObject* const globals = PyEval_GetGlobals();
  if (!should_wait || globals == nullptr) return false;
  if (!latest.is(globals) || !answered_by.is(should_wait)) {
    const bool answer = should_wait(nb::handle(globals)).is(Py_True);
    const nb::object before = nb::steal(std::exchange(latest, Py_NewRef(globals)));
    answered_by = should_wait;
    waits = answer;
  }
  return waits;
}

PyObject* read_clock(PyObject* function, PyObject* const* values, std::size_t flagged_count,
                     PyObject* names) {
  return guarded([&] {
    if (caller_waits() && may_have_work()) wait_for_work();
    return checked(
        std::ranges::find(clocks, function, &Clock::function)->plain(function, values, flagged_count, names));
  });
}

void wait_at_clocks(nb::object predicate) {
  should_wait = predicate.is_none() ? nb::handle() : predicate.release();
  for (std::size_t i = 0; i < kNames.size(); ++i) {
    nb::object function = nb::module_::import_("time").attr(kNames[i]);
    if (clocks[i].function != nullptr || !PyCFunction_Check(function.ptr())) continue;
    const vectorcallfunc plain = reinterpret_cast<PyCFunctionObject*>(function.ptr())->vectorcall;
    if (plain == nullptr || plain == read_clock) continue;
    clocks[i] = {function.inc_ref().ptr(), plain};
    redirect_builtin(function, read_clock);
  }
}

}  // namespace

void bind_clocks(nb::module_& module) { module.def("wait_at_clocks", wait_at_clocks, nb::arg().none()); }

}  // namespace omnum::binding
