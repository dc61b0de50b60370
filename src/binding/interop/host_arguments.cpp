#include "binding/interop/host_arguments.h"

#include <algorithm>
#include <string_view>

#include "binding/boundary.h"
#include "execute/device_export.h"
#include "execute/kept_pointers.h"

namespace omnum::binding {
namespace {

constexpr int kMaxDepth = 8;
// A sequence of up to so many items is looked at whole. A longer one is taken to be alike throughout, and is judged by a
// few that are evenly spaced. The items of a dict are seldom alike.
constexpr Py_ssize_t kShortSequence = 32;
constexpr Py_ssize_t kSamples = 5;
constexpr Py_ssize_t kMostValues = 64;
// Bounds the look at one argument, whatever its size, to about a microsecond.
constexpr Py_ssize_t kBudget = 256;
// So that `is` holds, what is passed twice is converted once. That is searched for among the first few.
constexpr std::size_t kMostCompared = 16;

bool is_sequence(PyObject* object) { return PyTuple_Check(object) || PyList_Check(object); }
bool is_container(PyObject* object) { return is_sequence(object) || PyDict_Check(object); }
bool is_view(PyObject* object) { return PyArray_CheckExact(object) || PyMemoryView_Check(object); }
bool has_cells(PyObject* object) {
  return PyArray_CheckExact(object) && PyArray_TYPE(as_ndarray(object)) == NPY_OBJECT;
}

// Code that keeps a module's globals, as Numba does, must not cost the program its arrays.
bool is_namespace(PyObject* object) {
  return PyDict_Check(object) && PyDict_GetItemString(object, "__builtins__") != nullptr;
}

// True if `test` holds for one of the numbers under `count` that are sampled.
template <class Test> bool any_sampled(Py_ssize_t count, Py_ssize_t all_up_to, const Test& test) {
  const bool is_short = count <= all_up_to;
  for (Py_ssize_t i = 0; i < (is_short ? count : kSamples); ++i) {
    if (test(is_short ? i : i * (count - 1) / (kSamples - 1))) return true;
  }
  return false;
}

template <class Test> bool any_sampled_item(PyObject* container, const Test& test) {
  if (is_sequence(container)) {
    const std::span items = items_of(container);
    return any_sampled(std::ssize(items), kShortSequence,
                       [&](Py_ssize_t i) { return items[i] != nullptr && test(items[i]); });
  }
  PyObject* value = nullptr;
  for (Py_ssize_t position = 0, seen = 0;
       seen < kMostValues && PyDict_Next(container, &position, nullptr, &value) != 0; ++seen) {
    if (test(value)) return true;
  }
  return false;
}

// The cell of an ndarray of objects that is at this place in C order.
PyObject*& cell_at(PyArrayObject* cells, npy_intp place) {
  char* address = PyArray_BYTES(cells);
  for (int axis = PyArray_NDIM(cells) - 1; axis > 0; place /= PyArray_DIM(cells, axis--))
    address += place % PyArray_DIM(cells, axis) * PyArray_STRIDE(cells, axis);
  return *reinterpret_cast<PyObject**>(address + (place != 0 ? place * PyArray_STRIDE(cells, 0) : 0));
}

bool is_array_cell(PyObject* cell) { return cell != nullptr && is_array(cell); }

bool view_holds_our_memory(PyObject* view) {
  if (!has_cells(view)) return lease_behind(view) != nullptr;
  PyArrayObject* const cells = as_ndarray(view);
  return PyArray_ISALIGNED(cells) && any_sampled(PyArray_SIZE(cells), kSamples, [&](Py_ssize_t place) {
           return is_array_cell(cell_at(cells, place));
         });
}

// A container's own items come before anything in them, so that one large item can't use up the budget.
bool search(PyObject* container, int depth, Py_ssize_t& budget) {
  bool is_nested = false;
  const auto is_ours = [&](PyObject* item) {
    --budget;
    is_nested |= is_container(item);
    return is_array(item) || (is_view(item) && view_holds_our_memory(item));
  };
  if (any_sampled_item(container, is_ours)) return true;
  return is_nested && depth < kMaxDepth &&
         any_sampled_item(
             container,
             [&](PyObject* item) {
               return budget > 0 && is_container(item) && search(item, depth + 1, budget);
             });
}

// True if the result of a call is an address in the lease's memory, which the program may then take anywhere.
bool is_address_in(const Lease& lease, nb::handle result) {
  if (PyLong_CheckExact(result.ptr())) {
    int overflow = 0;
    const auto address = static_cast<std::uintptr_t>(PyLong_AsLongLongAndOverflow(result.ptr(), &overflow));
    const auto bytes = static_cast<std::uintptr_t>(object_of(lease.root).array.buffer->bytes());
    return address - reinterpret_cast<std::uintptr_t>(lease.start) < bytes;
  }
  for (const PyTypeObject* type = Py_TYPE(result.ptr()); type != nullptr; type = type->tp_base) {
    const std::string_view name = type->tp_name;
    if (name == "_ctypes._CData" || name == "_cffi_backend._CDataBase") return true;
  }
  return false;
}

}  // namespace

bool holds_our_memory(PyObject* container) {
  Py_ssize_t budget = kBudget;
  return is_container(container) ? search(container, 0, budget) : view_holds_our_memory(container);
}

HostArguments::~HostArguments() {
  // Undoing a change can neither fail nor run Python code, but a dict must not be asked while an error is set.
  const nb::error_scope pending;
  for (const Change& change : changes_) {
    PyObject* const container = change.container.ptr();
    if (is_kept_ && !is_namespace(container)) continue;
    if (PyDict_Check(container)) {
      if (PyDict_GetItem(container, change.key.ptr()) == change.after.ptr())
        PyDict_SetItem(container, change.key.ptr(), change.before.ptr());
    } else if (const Py_ssize_t i = PyLong_AsSsize_t(change.key.ptr());
               i < PyList_GET_SIZE(container) && PyList_GET_ITEM(container, i) == change.after.ptr()) {
      PyList_SetItem(container, i, change.before.inc_ref().ptr());
    }
  }
}

PyObject* HostArguments::convert(PyObject* argument) {
  // Whatever is made for it is also held by a member.
  return argument != nullptr && involves_our_memory(argument) ? converted(argument, 0).ptr() : argument;
}

nb::object HostArguments::converted(nb::handle value, int depth) {
  PyObject* const raw = value.ptr();
  if (is_array(value)) return view_of(value);
  if (has_cells(raw)) {
    if (view_holds_our_memory(raw)) convert_cells(value);
  } else if (is_view(raw)) {
    note_lent(value);
  } else if (is_container(raw) && depth <= kMaxDepth && holds_our_memory(raw)) {
    const auto compared = std::span(containers_).first(std::min(containers_.size(), kMostCompared));
    for (const Container& earlier : compared) {
      if (earlier.given.is(value)) return earlier.passed;
    }
    if (PyTuple_Check(raw)) return converted_tuple(value, depth);
    convert_in_place(value, depth);
  }
  return nb::borrow(value);
}

nb::object HostArguments::view_of(nb::handle array) {
  for (const View& earlier : std::span(views_).first(std::min(views_.size(), kMostCompared))) {
    if (earlier.array.is(array)) return earlier.view;
  }
  if (schedule::lending_device(*array_of(array).buffer) != nullptr && library_.reads_cards())
    return nb::borrow(array);
  nb::object view =
      library_.intent == Intent::Write ? handed_out_view(array) : host_view(array, Intent::Read);
  note_lent(view);
  return views_.emplace_back(View{nb::borrow(array), std::move(view)}).view;
}

void HostArguments::note_lent(nb::handle view) {
  Lease* const lease = library_.bit != 0 ? lease_behind(view.ptr()) : nullptr;
  if (lease == nullptr || !lease->memory) return;
  lease->memory->hand_out();
  schedule::note_lent(*lease->memory->buffer(), library_.bit);
  leases_.push_back(nb::borrow(&lease->header));
}

nb::object HostArguments::converted_tuple(nb::handle tuple, int depth) {
  const bool is_plain = PyTuple_CheckExact(tuple.ptr());
  if (!is_plain && !nb::hasattr(tuple, "_make")) return nb::borrow(tuple);
  nb::list items;
  for (PyObject* item : items_of(tuple)) items.append(converted(item, depth + 1));
  nb::object copy = nb::borrow(tuple);
  if (!std::ranges::equal(items_of(items), items_of(tuple))) {
    copy = is_plain ? nb::tuple(items) : tuple.attr("_make")(items);
    if (nb::hasattr(tuple, "__dict__")) copy.attr("__dict__").attr("update")(tuple.attr("__dict__"));
  }
  return containers_.emplace_back(Container{nb::borrow(tuple), std::move(copy)}).passed;
}

// Computing an array lets other threads run, so nothing is assumed of the container from one item to the next.
void HostArguments::convert_in_place(nb::handle container, int depth) {
  containers_.push_back({nb::borrow(container), nb::borrow(container)});
  PyObject* const raw = container.ptr();
  const auto change = [&](nb::object key, nb::object before) -> nb::handle {
    nb::object after = converted(before, depth + 1);
    if (after.is(before)) return {};
    return changes_.emplace_back(Change{container, std::move(key), std::move(before), std::move(after)})
        .after;
  };
  if (PyDict_Check(raw)) {
    const nb::object items = checked(PyDict_Items(raw));
    for (PyObject* item : items_of(items)) {
      const nb::handle key = items_of(item)[0];
      if (const nb::handle after = change(nb::borrow(key), nb::borrow(items_of(item)[1])))
        check_status(PyDict_SetItem(raw, key.ptr(), after.ptr()));
    }
    return;
  }
  for (Py_ssize_t i = 0; i < PyList_GET_SIZE(raw); ++i) {
    if (const nb::handle after = change(nb::int_(i), nb::borrow(PyList_GET_ITEM(raw, i))))
      check_status(PyList_SetItem(raw, i, after.inc_ref().ptr()));
  }
}

void HostArguments::convert_cells(nb::handle ndarray) {
  for (npy_intp place = 0; place < PyArray_SIZE(as_ndarray(ndarray)); ++place) {
    const nb::object cell = nb::borrow(cell_at(as_ndarray(ndarray), place));
    if (!is_array_cell(cell.ptr())) continue;
    nb::object view = view_of(cell);
    Py_XSETREF(cell_at(as_ndarray(ndarray), place), view.release().ptr());
  }
}

void HostArguments::begin_call() {
  for (Container& container : containers_) container.references = Py_REFCNT(container.passed.ptr());
}

nb::object HostArguments::as_given(nb::object result) const {
  const auto view = std::ranges::find_if(views_, [&](const View& each) { return each.view.is(result); });
  return view != views_.end() ? view->array : result;
}

PyObject* HostArguments::end_call(PyObject* result) noexcept {
  // It may read them later, as DuckDB does a dict that it has registered.
  is_kept_ = std::ranges::any_of(containers_, [](const Container& container) {
    return Py_REFCNT(container.passed.ptr()) > container.references;
  });
  if (result == nullptr) return nullptr;
  return guarded([&] {
    nb::object given = nb::steal(result);
    for (const nb::object& each : leases_) {
      auto& lease = *reinterpret_cast<Lease*>(each.ptr());
      if (lease.memory && is_address_in(lease, given)) lease.memory->make_permanent();
    }
    // Nobody else has seen a new tuple, so it can be changed in place.
    if (PyTuple_CheckExact(result) && Py_REFCNT(result) == 1 && Py_SIZE(result) <= kShortSequence) {
      for (PyObject*& item : items_of(given)) item = as_given(nb::steal(item)).release().ptr();
    }
    return as_given(std::move(given));
  });
}

}  // namespace omnum::binding
