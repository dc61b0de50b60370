#include "binding/functions/fallback.h"

#include <algorithm>

#include "binding/interop/exports.h"
#include "binding/interop/imports.h"
#include "binding/interop/structured.h"
#include "binding/object/own_objects.h"
#include "runtime/policy.h"
#include "runtime/trace.h"

namespace omnum::binding {
namespace {

// NumPy takes deeper Arrays through the buffer protocol, and a list may hold itself.
constexpr int kMaxDepth = 8;
// An array given twice is lent once, so that `is` holds. A long list of arrays is not searched.
constexpr std::size_t kMostCompared = 8;

// A program may test a smaller ndarray by identity, whatever the thresholds are.
constexpr std::int64_t kLeastAdopted = 1000;

std::int64_t fallbacks = 0, delegated = 0;
nb::handle observer;

// It owns them.
class Arguments : NonCopyable {
 public:
  ~Arguments() override {
    for (PyObject* value : values_) Py_DECREF(value);
  }
  void add(nb::object value) {
    values_.push_back(value.ptr());
    value.release();
  }
  PyObject* const* data() const { return values_.data(); }

 private:
  SmallVector<PyObject*, 8> values_;
};

// The observer gets each argument under its keyword or its position, and the key of the one that was refused.
void report(const Call& call, const Fallback& how) {
  if (observer) {
    nb::dict arguments;
    nb::object refused = nb::none();
    for (std::size_t i = 0; i < call.size(); ++i) {
      const nb::object key =
          i < call.positional ? nb::int_(i) : nb::borrow(call.keywords()[i - call.positional]);
      arguments[key] = nb::handle(call.values[i]);
      if (how.culprit.is(key) || (refused.is_none() && how.culprit.is(call.values[i]))) refused = key;
    }
    observer(how.name, arguments, refused);
  }
  ++fallbacks;
}

// Judged by the first item: a list of a million numbers is not worth a look.
bool may_hold_arrays(nb::handle list) {
  return !items_of(list).empty() && !PyFloat_Check(items_of(list)[0]) && !PyLong_Check(items_of(list)[0]);
}

// True for a value that brings no code of the program's own, and can hold no array but in the open.
bool is_plain(nb::handle value, int depth = 0) {
  PyObject* const raw = value.ptr();
  if (is_list_or_tuple(value)) {
    return depth < kMaxDepth &&
           std::ranges::all_of(items_of(value), [&](PyObject* item) { return is_plain(item, depth + 1); });
  }
  if (PyType_Check(raw)) return PyType_IsSubtype(reinterpret_cast<PyTypeObject*>(raw), &PyArray_Type) == 0;
  return PyLong_CheckExact(raw) || value.is_none() || is_array(value) || PyBool_Check(raw) ||
         PyUnicode_CheckExact(raw) || PyFloat_CheckExact(raw) || PyComplex_CheckExact(raw) ||
         PyArray_CheckExact(raw) || PyArray_DescrCheck(raw) || PyArray_CheckAnyScalarExact(raw) ||
         PyRange_Check(raw);
}

bool is_being_debugged() {
  if (const Py_tracefunc tracer = PyThreadState_Get()->c_tracefunc;
      tracer != nullptr && tracer != line_tracer)
    return true;
  // From Python 3.12 on, a debugger may use sys.monitoring instead, as its tool 0.
  static const nb::handle get_tool =
      nb::getattr(nb::getattr(nb::module_::import_("sys"), "monitoring", nb::none()), "get_tool", nb::none())
          .release();
  return !get_tool.is_none() && !get_tool(0).is_none();
}

// A layout-only view's zeros must be seen by NumPy's own code alone: not by a subclass's methods, nor in a debugger.
bool may_use_layout_only_views(const Call& call) {
  const std::span arguments(call.values, call.size());
  return std::ranges::all_of(arguments, [](PyObject* value) { return is_plain(value); }) &&
         !is_being_debugged();
}

}  // namespace

HostViews::~HostViews() {
  for (const Loan& loan : views_) {
    loan.view.dec_ref();
    loan.array.dec_ref();
  }
}

nb::object HostViews::note(nb::handle array, nb::object view) {
  views_.push_back({array, view});
  array.inc_ref();
  view.inc_ref();
  return view;
}

nb::object HostViews::lend(nb::handle value, Intent intent, int depth) {
  if (is_array(value)) {
    for (std::size_t i = 0; i < std::min(views_.size(), kMostCompared); ++i) {
      if (views_[i].array.is(value) && lease_of(views_[i].view).memory) return nb::borrow(views_[i].view);
    }
    if (array_of(value).buffer->shared_device() != nullptr) return lend_snapshot(value, intent);
    return note(value, host_view(value, intent));
  }
  const bool is_list = PyList_CheckExact(value.ptr()) && intent == Intent::Read && may_hold_arrays(value);
  if (depth == kMaxDepth || !(is_list || PyTuple_CheckExact(value.ptr()))) return nb::borrow(value);
  nb::object copy;
  for (std::size_t i = 0; i < items_of(copy ? copy : value).size(); ++i) {
    const nb::object item = nb::borrow(items_of(copy ? copy : value)[i]);
    const nb::object lent = lend(item, intent, depth + 1);
    if (lent.is(item)) continue;
    if (!copy) copy = checked(PySequence_List(value.ptr()));
    copy[i] = lent;
  }
  if (!copy) return nb::borrow(value);
  return is_list ? copy : checked(PyList_AsTuple(copy.ptr()));
}

// All views of a buffer get one snapshot, so that they still alias.
nb::object HostViews::lend_snapshot(nb::handle array, Intent intent) {
  const Loan* earlier = std::ranges::find_if(views_, [&](const Loan& loan) {
    return lease_of(loan.view).is_snapshot() && array_of(loan.array).buffer == array_of(array).buffer;
  });
  nb::object view =
      earlier != views_.end() ? host_view_beside(earlier->view, array) : host_view(array, intent);
  if (intent == Intent::Write && array_of(array).writeable)
    PyArray_ENABLEFLAGS(as_ndarray(view), NPY_ARRAY_WRITEABLE);
  return note(array, std::move(view));
}

nb::object HostViews::lend_layout(nb::handle array) {
  nb::object view = note(array, host_or_layout_only_view(array));
  has_layout_only_view_ |= !lease_of(view).memory;
  return view;
}

nb::object HostViews::take_back_ndarray(nb::object result, std::span<PyObject* const> given) {
  for (const Loan& loan : views_) {
    if (result.is(loan.view)) return nb::borrow(loan.array);
  }
  const auto names_result = [&](PyObject* argument) {
    return result.is(argument) ||
           (PyTuple_CheckExact(argument) && std::ranges::count(items_of(argument), result.ptr()) > 0);
  };
  const bool is_ours = can_import(result) && std::ranges::none_of(given, names_result);
  for (const Loan& loan : views_) {
    if (!is_ours || PyArray_CHKFLAGS(as_ndarray(result), NPY_ARRAY_OWNDATA)) break;
    if (auto view = locate(result, object_of(loan.array).array.buffer, lease_of(loan.view).start)) {
      // A part of a read-only snapshot, such as `real` gives, stands for the array's own elements.
      if (lease_of(loan.view).is_snapshot() && !PyArray_ISWRITEABLE(as_ndarray(loan.view)))
        view->writeable = object_of(loan.array).array.writeable;
      return wrap(std::move(*view), loan.array);
    }
  }
  if (has_layout_only_view_) return {};
  if (!is_ours) note_if_structured(result);
  return is_ours ? import_ndarray(std::move(result)) : result;
}

nb::object HostViews::take_back(nb::object result, std::span<PyObject* const> given, int depth) {
  PyObject* const raw = result.ptr();
  if (PyArray_Check(raw)) return take_back_ndarray(std::move(result), given);
  if (has_layout_only_view_ && PyArray_IsScalar(raw, Generic)) return {};
  const bool is_container = PyTuple_Check(raw) || (PyList_CheckExact(raw) && may_hold_arrays(result));
  if (!is_container) return !has_layout_only_view_ || is_plain(result) ? result : nb::object();
  if (Py_REFCNT(raw) > 1 || depth == kMaxDepth)
    return !has_layout_only_view_ || items_of(result).empty() ? result : nb::object();
  // Nobody else has seen it, so even a named tuple can be changed in place.
  for (PyObject*& item : items_of(result)) {
    nb::object taken =
        take_back(nb::steal(std::exchange(item, nb::none().release().ptr())), given, depth + 1);
    if (!taken) return {};
    Py_SETREF(item, taken.release().ptr());
  }
  return result;
}

nb::object HostViews::as_given(nb::object result, nb::handle out) const {
  const auto is_out = [&](const Loan& loan) { return loan.array.is(out) && loan.view.is(result); };
  return std::ranges::any_of(views_, is_out) ? nb::borrow(out) : result;
}

void HostViews::close() {
  for (const Loan& loan : views_) {
    Lease& lease = lease_of(loan.view);
    if (lease.memory && lease.is_snapshot() && PyArray_ISWRITEABLE(as_ndarray(loan.view))) {
      lease.memory->write_back();
      PyArray_CLEARFLAGS(as_ndarray(loan.view), NPY_ARRAY_WRITEABLE);
    }
    const bool is_kept = Py_REFCNT(loan.view.ptr()) > 1 || Py_REFCNT(&lease.header) > 1;
    // Hazard: a view that NumPy keeps may be written.
    if (is_kept && lease.memory) lease.memory->hand_out();
  }
}

void HostViews::hand_out() {
  for (const Loan& loan : views_) {
    if (auto& memory = lease_of(loan.view).memory) memory->hand_out();
  }
}

nb::object fall_back(nb::handle function, const Call& call, const Fallback& how) {
  const bool may_write = how.role == Role::Writes || how.role == Role::Lends;
  const bool lends_layouts = how.role == Role::Views && may_use_layout_only_views(call);
  HostViews host_views;
  const auto run = [&] {
    Arguments arguments;
    // Written arguments first: an array is lent once.
    for (std::size_t i = 0; i < call.size(); ++i) {
      const nb::handle value = call.values[i];
      const bool is_leading =
          how.leading == Fallback::kAll || i < std::min(how.leading, call.positional) || call.positional == 0;
      if (lends_layouts && is_leading && i < call.positional && is_array(value) &&
          array_of(value).rank() > 0) {
        arguments.add(host_views.lend_layout(value));
        continue;
      }
      Intent intent = Intent::Read;
      // Hazard: NumPy's write waits for pending readers.
      if (may_write && is_leading) intent = Intent::Write;
      arguments.add(host_views.lend(value, intent));
    }
    const bool does_work = !host_views.empty() && how.role <= Role::Pure && how.refusal != Refusal::NotAsked;
    const bool counts = does_work && how.refusal != Refusal::Declined;
    delegated += does_work && !counts ? 1 : 0;
    // NumPy's own error comes first where it can, but a refused fallback must not have written.
    const bool reports_first = how.role == Role::Writes && how.refusal == Refusal::Unsupported;
    if (counts && reports_first) report(call, how);
    const double start = does_work && trace::is_on ? trace::now() : 0;
    nb::object result = call_python(function, {arguments.data(), call.positional, call.names});
    if (how.error) {
      PyErr_SetObject(how.error.type().ptr(), how.error.ptr());
      throw nb::python_error();
    }
    if (start != 0)
      trace::add(
          {.kind = counts ? "fallback" : "delegated", .name = nb::str(how.name).c_str(), .start = start});
    if (counts && !reports_first) report(call, how);
    return result;
  };
  const auto on_real_elements = [&] {
    return fall_back(function, call, {how.name, Role::Converts, how.refusal, how.gives_ndarrays});
  };
  nb::object result;
  try {
    result = host_views.as_given(run(), how.out);
  } catch (const nb::python_error& error) {
    // Its message and its traceback may show the layout-only view, so NumPy raises it again. If it does not, a signal's handler did.
    if (host_views.has_layout_only_view() && error.matches(PyExc_Exception)) on_real_elements();
    throw;
  }
  if (host_views.has_layout_only_view() || (!how.gives_ndarrays && how.role < Role::Shows)) {
    const bool has_arrays = PyArray_Check(result.ptr()) || PyList_Check(result.ptr()) ||
                            (PyTuple_Check(result.ptr()) && may_hold_arrays(result));
    // A large ndarray that comes back as it was, as from `squeeze`, is worth more as ours than as itself.
    const bool adopts = how.role == Role::Views && PyArray_Check(result.ptr()) &&
                        policy::is_large(PyArray_SIZE(as_ndarray(result))) &&
                        PyArray_SIZE(as_ndarray(result)) >= kLeastAdopted;
    result = how.gives_ndarrays && has_arrays
                 ? nb::object()
                 : host_views.take_back(std::move(result), {call.values, adopts ? 0 : call.size()});
  }
  if (!result) return on_real_elements();
  host_views.close();
  return result;
}

void bind_fallback(nb::module_& module) {
  nb::enum_<Role>(module, "Role")
      .value("WRITES", Role::Writes)
      .value("PURE", Role::Pure)
      .value("CONVERTS", Role::Converts)
      .value("SHOWS", Role::Shows)
      .value("VIEWS", Role::Views)
      .value("LENDS", Role::Lends);
  module.def("fallbacks", [] { return fallbacks; });
  module.def("delegated", [] { return delegated; });
  module.def(
      "observe_fallbacks",
      [](nb::object function) {
        const nb::object previous =
            nb::steal(std::exchange(observer, function.is_none() ? nb::handle() : function.release()));
      },
      nb::arg().none());
}

}  // namespace omnum::binding
