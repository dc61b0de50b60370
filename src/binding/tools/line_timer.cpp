#include "binding/tools/line_timer.h"

#include <frameobject.h>

#include <algorithm>
#include <atomic>

#include "binding/object/boundary.h"
#include "binding/object/own_objects.h"
#include "binding/tools/places.h"
#include "runtime/stats.h"

namespace omnum::binding {
namespace {

// NumPy's work is large if it makes or updates so many bytes, or if its Python code takes so long.
constexpr std::size_t kLargeBytes = 64 << 10;
constexpr double kLargeSeconds = 30e-6;

struct LineTime {
  std::int64_t hits = 0;
  double python = 0, calls = 0, numpy = 0, transfers = 0;
};

// One stay on a line.
struct Stay {
  trace::Origin line = 0;
  double outside = 0, inside = 0;  // of our calls
  double spans_before = 0;
  std::int64_t moved_before = 0;
  bool has_entered_numpy = false, has_imported = false;
};

struct Timer {
  std::vector<LineTime> lines;  // by origin
  Stay stay;
  double since = 0;
  int depth = 0;  // of our calls
  std::atomic<bool> has_large_work{false};
  nb::object allocator;  // the one that NumPy had
};

Timer& timer() {
  static auto* const instance = new Timer;
  return *instance;
}

thread_local bool is_timed = false;

void account() {
  Timer& all = timer();
  const double now = trace::now();
  (all.depth > 0 ? all.stay.inside : all.stay.outside) += now - std::exchange(all.since, now);
}

LineTime& time_of(trace::Origin line) {
  if (timer().lines.size() <= line) timer().lines.resize(line + 1);
  return timer().lines[line];
}

void move_to(trace::Origin line) {
  account();
  const std::int64_t moved = stats().bytes_to_device + stats().bytes_to_host;
  const Stay stay = std::exchange(
      timer().stay, {.line = line, .spans_before = trace::seconds_in_spans(), .moved_before = moved});
  const double in_spans = trace::seconds_in_spans() - stay.spans_before;
  const double inside = std::max(stay.inside - in_spans, 0.0);
  const double outside = std::max(stay.inside + stay.outside - in_spans - inside, 0.0);
  const bool is_large = timer().has_large_work.exchange(false);
  LineTime& time = time_of(stay.line);
  if (stay.has_imported) return void(time.python += inside + outside);
  double& of_calls = is_large ? time.numpy : time.calls;
  (moved != stay.moved_before ? time.transfers : of_calls) += inside;
  (is_large || (stay.has_entered_numpy && outside > kLargeSeconds) ? time.numpy : time.python) += outside;
}

int trace_event(PyObject* /*self*/, PyFrameObject* frame, int event, PyObject* /*argument*/) try {
  const Owner owner = owner_of(frame);
  if (owner != Owner::Program && event == PyTrace_CALL) {
    timer().stay.has_entered_numpy |= owner == Owner::NumPy && timer().depth == 0;
    timer().stay.has_imported |= owner == Owner::Importer;
    return PyObject_SetAttrString(reinterpret_cast<PyObject*>(frame), "f_trace_lines", Py_False);
  }
  if (owner == Owner::Program && event == PyTrace_LINE) {
    move_to(origin_of(frame));
    ++time_of(timer().stay.line).hits;
  } else if (owner == Owner::Program && event == PyTrace_RETURN) {
    const nb::object caller = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetBack(frame)));
    move_to(origin_of(reinterpret_cast<PyFrameObject*>(caller.ptr())));
  }
  return 0;
} catch (const std::bad_alloc&) {
  return PyErr_NoMemory(), -1;
}

void note_bytes(std::size_t bytes) {
  if (is_timed && bytes >= kLargeBytes) timer().has_large_work = true;
}

// NumPy's own allocator, which also tells us of large arrays. Each array keeps the one that made it.
nb::object watching_allocator() {
  static const PyDataMem_Handler plain =
      *static_cast<PyDataMem_Handler*>(PyCapsule_GetPointer(PyDataMem_DefaultHandler, "mem_handler"));
  static PyDataMem_Handler watching = plain;
  watching.allocator.malloc = [](void* context, std::size_t bytes) {
    return note_bytes(bytes), plain.allocator.malloc(context, bytes);
  };
  return checked(PyCapsule_New(&watching, "mem_handler", nullptr));
}

// An update in place allocates nothing, so those operators are watched instead.
template <binaryfunc PyNumberMethods::* slot> void watch_operator() {
  static const binaryfunc plain =
      std::exchange(PyArray_Type.tp_as_number->*slot, [](PyObject* target, PyObject* other) {
        if (PyArray_Check(target)) note_bytes(PyArray_NBYTES(as_ndarray(target)));
        return plain(target, other);
      });
}

}  // namespace

bool CallTimer::enter() noexcept {
  if (!is_timed) return false;
  if (timer().depth == 0) account();
  ++timer().depth;
  return true;
}

void CallTimer::leave() noexcept {
  if (timer().depth == 1) account();
  --timer().depth;
}

void start_line_timer() {
  if (PyThreadState_Get()->c_tracefunc != nullptr || timer().allocator) return;
  watch_operator<&PyNumberMethods::nb_inplace_add>();
  watch_operator<&PyNumberMethods::nb_inplace_subtract>();
  watch_operator<&PyNumberMethods::nb_inplace_multiply>();
  watch_operator<&PyNumberMethods::nb_inplace_true_divide>();
  timer().allocator = checked(PyDataMem_GetHandler());
  if (timer().allocator.is(PyDataMem_DefaultHandler))
    checked(PyDataMem_SetHandler(watching_allocator().ptr()));
  is_timed = true;
  timer().since = trace::now();
  timer().stay = {.line = origin_of(PyEval_GetFrame()), .spans_before = trace::seconds_in_spans()};
  PyEval_SetTrace(line_tracer = trace_event, nullptr);
}

void stop_line_timer() {
  if (!std::exchange(is_timed, false)) return;
  if (PyThreadState_Get()->c_tracefunc == trace_event) PyEval_SetTrace(nullptr, nullptr);
  checked(PyDataMem_SetHandler(std::exchange(timer().allocator, {}).ptr()));
}

nb::list take_line_times() {
  if (is_timed) move_to(timer().stay.line);
  nb::list all;
  for (trace::Origin line = 0; const LineTime& each : std::exchange(timer().lines, {})) {
    if (each.python + each.calls + each.numpy + each.transfers > 0)
      all.append(
          nb::make_tuple(line_of(line), each.hits, each.python, each.calls, each.numpy, each.transfers));
    ++line;
  }
  return all;
}

}  // namespace omnum::binding
