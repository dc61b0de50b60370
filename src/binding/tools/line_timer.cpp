#include "binding/tools/line_timer.h"

#include <frameobject.h>

#include <algorithm>
#include <atomic>
#include <map>

#include "binding/interop/foreign_caller.h"
#include "binding/object/boundary.h"
#include "binding/object/own_objects.h"
#include "binding/tools/places.h"
#include "runtime/stats.h"

namespace omnum::binding {
namespace {

// NumPy's work is large if it makes or updates so many bytes.
constexpr std::size_t kLargeBytes = 64 << 10;

struct LineTime {
  std::int64_t hits = 0;
  double python = 0, calls = 0, large_calls = 0, on_ndarrays = 0, transfers = 0, imports = 0;
  std::map<std::string, double> callees;
};

// A call from one owner's code into another's.
struct Crossing {
  const void* frame = nullptr;  // or a compiled library
  Owner owner = Owner::Program;
  std::string callee;  // a library's function, or the path of a compiled library
};

// One stay on a line, within one crossing.
struct Stay {
  trace::Origin line = 0;
  double outside = 0, inside = 0;  // of our calls
  double spans_before = 0;
  std::int64_t moved_before = 0;
};

struct Timer {
  std::vector<LineTime> lines;  // by origin
  Stay stay;
  std::vector<Crossing> crossings{1};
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
  const Crossing& within = timer().crossings.back();
  if (within.owner == Owner::Importer) return void(time.imports += inside + outside);
  double& of_calls = is_large ? time.large_calls : time.calls;
  (moved != stay.moved_before ? time.transfers : of_calls) += inside;
  if (within.owner == Owner::Library) {
    time.callees[within.callee] += outside;
  } else if (within.owner == Owner::Omnum) {
    of_calls += outside;
  } else {
    (is_large ? time.on_ndarrays : time.python) += outside;
  }
}

void cross(Crossing crossing) {
  move_to(timer().stay.line);
  timer().crossings.push_back(std::move(crossing));
}

bool is_in_program() { return timer().crossings.back().owner == Owner::Program && timer().depth == 0; }

// What a package does as it is imported is a part of the import.
bool has_its_lines_timed(Owner owner) {
  return owner == Owner::Program ||
         (owner == Owner::Package && timer().crossings.back().owner != Owner::Importer);
}

void enter_frame(PyFrameObject* frame, Owner owner) {
  const Owner within = timer().crossings.back().owner;
  if (has_its_lines_timed(owner)) {
    if (within != Owner::Program) cross({frame, Owner::Program, ""});
    return;
  }
  if (owner == Owner::Importer ? within != owner : is_in_program())
    cross({frame, owner, owner == Owner::Library ? function_of(frame) : ""});
  nb::handle(reinterpret_cast<PyObject*>(frame)).attr("f_trace_lines") = false;
}

void leave_frame(PyFrameObject* frame, Owner owner) {
  if (has_its_lines_timed(owner)) {
    const nb::object caller = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetBack(frame)));
    move_to(origin_of(reinterpret_cast<PyFrameObject*>(caller.ptr())));
  }
  end_timed_call(frame);
}

int trace_event(PyObject* /*self*/, PyFrameObject* frame, int event, PyObject* /*argument*/) try {
  const Owner owner = owner_of(frame);
  if (event == PyTrace_CALL) {
    enter_frame(frame, owner);
  } else if (event == PyTrace_RETURN) {
    leave_frame(frame, owner);
  } else if (event == PyTrace_LINE && has_its_lines_timed(owner)) {
    move_to(origin_of(frame));
    ++time_of(timer().stay.line).hits;
  }
  return 0;
} catch (...) {
  return translate_exception(), -1;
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

bool begin_timed_call(const Library& library) noexcept {
  if (!is_timed || !is_in_program()) return false;
  cross({&library, Owner::Library, library.path});
  return true;
}

void end_timed_call(const void* callee) noexcept {
  if (!is_timed || timer().crossings.back().frame != callee) return;
  move_to(timer().stay.line);
  timer().crossings.pop_back();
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
  timer().crossings.resize(1);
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
    nb::dict callees;
    for (const auto& [name, seconds] : each.callees)
      callees[checked(PyUnicode_DecodeFSDefault(name.c_str()))] = seconds;
    const double own =
        each.python + each.calls + each.large_calls + each.on_ndarrays + each.transfers + each.imports;
    if (own > 0 || !each.callees.empty())
      all.append(nb::make_tuple(line_of(line), each.hits, each.python, each.calls, each.large_calls,
                                each.on_ndarrays, each.transfers, each.imports, callees));
    ++line;
  }
  return all;
}

}  // namespace omnum::binding
