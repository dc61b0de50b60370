#include "binding/interop/host_arguments.h"

#include <algorithm>
#include <string_view>

#include "binding/interop/container_search.h"
#include "binding/object/boundary.h"
#include "execute/device_export.h"
#include "execute/kept_pointers.h"

namespace omnum::binding {
namespace {

// Among so many parts, a search is quicker than a table.
constexpr std::size_t kFewParts = 16;
// A container of up to so many items may have been given an array in the place of another item.
constexpr Py_ssize_t kShort = 64;
// Bounds the look for addresses in a result.
constexpr int kMostAddressDepth = 4;

// Code that keeps a module's globals, as Numba does, must not cost the program its arrays.
bool is_namespace(PyObject* object) {
  return PyDict_Check(object) && PyDict_GetItemString(object, "__builtins__") != nullptr;
}

bool is_mutable(PyObject* object) { return PyList_Check(object) || PyDict_Check(object); }

// Gives each item of a container to `replacement`, and stores what that gives, unless it is the same. That may run Python
// code or let other threads run, so nothing is assumed of the container from one item to the next.
template <class Replacement> bool replace_items(PyObject* container, const Replacement& replacement) {
  bool has_changed = false;
  const auto replace = [&](PyObject* item, const auto& store) {
    if (item == nullptr || !(may_need_converting(item) || PyArray_CheckExact(item))) return;
    const nb::object before = nb::borrow(item);
    if (const nb::handle after = replacement(item); !after.is(before)) has_changed = (store(after), true);
  };
  if (PyDict_Check(container)) {
    PyObject* key = nullptr;
    PyObject* value = nullptr;
    for (Py_ssize_t next = 0; PyDict_Next(container, &next, &key, &value) != 0;)
      replace(value, [&, held = nb::borrow(key)](nb::handle after) {
        check_status(PyDict_SetItem(container, held.ptr(), after.ptr()));
      });
  } else if (is_container(container)) {
    for (Py_ssize_t i = 0; i < Py_SIZE(container); ++i) {
      replace(items_of(container)[i], [&](nb::handle after) {
        if (i < Py_SIZE(container)) Py_SETREF(items_of(container)[i], after.inc_ref().ptr());
      });
    }
  } else {
    for (npy_intp place = 0; place < PyArray_SIZE(as_ndarray(container)); ++place) {
      replace(cell_at(as_ndarray(container), place), [&](nb::handle after) {
        Py_XSETREF(cell_at(as_ndarray(container), place), after.inc_ref().ptr());
      });
    }
  }
  return has_changed;
}

// Calls `use` with each address that the result of a call may give the program, which may then take it anywhere. A pointer
// of ctypes or cffi is given as 0, and stands for any.
template <class Use> void each_address(PyObject* result, int depth, const Use& use) {
  if (PyLong_CheckExact(result)) {
    int overflow = 0;
    if (const long long value = PyLong_AsLongLongAndOverflow(result, &overflow); value > 0) use(value);
  } else if (PyArray_IsScalar(result, Integer)) {
    each_address(checked(PyNumber_Index(result)).ptr(), depth, use);
  } else if (PyCapsule_CheckExact(result)) {
    use(reinterpret_cast<std::uintptr_t>(PyCapsule_GetPointer(result, PyCapsule_GetName(result))));
  } else if (is_container(result)) {
    if (depth == kMostAddressDepth) return;
    const nb::object items = PyDict_Check(result) ? checked(PyDict_Values(result)) : nb::borrow(result);
    for (PyObject* item : items_of(items)) {
      if (!PyFloat_CheckExact(item)) each_address(item, depth + 1, use);
    }
  } else if (PyArray_CheckExact(result)) {
    // A table of addresses has one for each of a few arrays.
    PyArrayObject* const table = as_ndarray(result);
    if (PyArray_ISINTEGER(table) && PyArray_ITEMSIZE(table) == sizeof(void*) &&
        PyArray_SIZE(table) <= kShort && lease_behind(result) == nullptr)
      each_address(nb::handle(result).attr("tolist")().ptr(), depth, use);
  } else {
    for (const PyTypeObject* type = Py_TYPE(result); type != nullptr; type = type->tp_base) {
      const std::string_view name = type->tp_name;
      if (name == "_ctypes._CData" || name == "_cffi_backend._CDataBase") use(0);
    }
  }
}

}  // namespace

std::size_t HostArguments::Index::find(const std::vector<Part>& parts, nb::object Part::* key,
                                       PyObject* object) {
  if (parts.size() <= kFewParts) {
    const auto found =
        std::ranges::find_if(parts, [&](const Part& part) { return (part.*key).ptr() == object; });
    return found != parts.end() ? found - parts.begin() : kNone;
  }
  for (; indexed_ < parts.size(); ++indexed_) table_.try_emplace((parts[indexed_].*key).ptr(), indexed_);
  const auto found = table_.find(object);
  return found != table_.end() ? found->second : kNone;
}

HostArguments::~HostArguments() {
  // A dict must not be asked while an error is set.
  const nb::error_scope pending;
  for (Part& part : parts_) {
    if (part.watch && part.is_kept) part.watch->make_permanent();
    PyObject* const container = part.given.ptr();
    if (!is_mutable(container) || (part.is_kept && !is_namespace(container))) continue;
    if (part.is_changed || length_of(container) <= kShort || length_of(container) != part.size)
      change_back(container);
  }
}

nb::handle HostArguments::as_given(PyObject* passed) {
  const std::size_t part = by_passed_.find(parts_, &Part::passed, passed);
  return part != kNone ? nb::handle(parts_[part].given) : passed;
}

void HostArguments::change_back(PyObject* container) try {
  replace_items(container, [&](PyObject* item) { return as_given(item); });
} catch (const std::exception&) {
  return;  // The views that are left are on the same memory.
}

PyObject* HostArguments::convert(PyObject* argument, bool needs_converting) {
  if (!needs_converting) {
    // The callee may put one of the other arguments into it.
    if (argument != nullptr && is_mutable(argument)) add(argument, nb::borrow(argument), kNone);
    return argument;
  }
  PyObject* const passed = converted(argument, kNone).ptr();
  while (!unconverted_.empty()) {
    const std::size_t part = unconverted_.back();
    unconverted_.pop_back();
    convert_in_place(part);
  }
  return passed;
}

std::size_t HostArguments::add(nb::handle given, nb::object passed, std::size_t holder) {
  parts_.push_back({nb::borrow(given), std::move(passed), holder});
  return parts_.size() - 1;
}

// Whatever is made is held by its part. So that `is` holds, what is passed twice is converted once.
nb::handle HostArguments::converted(nb::handle value, std::size_t holder) {
  PyObject* const raw = value.ptr();
  const bool has_items = is_container(raw) || has_cells(raw);
  if (!has_items && (PyArray_CheckExact(raw) || PyMemoryView_Check(raw))) return note_lent(value), value;
  if (!has_items && !is_array(value) &&
      (!needs_watching(raw) || (holder != kNone && is_namespace(parts_[holder].given.ptr()))))
    return value;
  // One watch serves all the instances in a list.
  if (!has_items && !is_array(value) && holder != kNone && !PyCallable_Check(raw) &&
      std::exchange(last_watched_, Py_TYPE(raw)) == Py_TYPE(raw))
    return value;
  if (const std::size_t earlier = by_given_.find(parts_, &Part::given, raw); earlier != kNone)
    return parts_[earlier].passed;
  if (PyTuple_Check(raw)) return converted_tuple(value, holder);
  const std::size_t part = add(value, is_array(value) ? view_of(value) : nb::borrow(value), holder);
  if (has_items) {
    unconverted_.push_back(part);
  } else if (!is_array(value)) {
    parts_[part].watch.emplace(value);
  }
  return parts_[part].passed;
}

nb::object HostArguments::view_of(nb::handle array) {
  if (execute::lending_device(*array_of(array).buffer) != nullptr && library_.reads_cards())
    return nb::borrow(array);
  nb::object view =
      library_.intent == Intent::Write ? handed_out_view(array) : host_view(array, Intent::Read);
  note_lent(view);
  return view;
}

void HostArguments::note_lent(nb::handle view) {
  Lease* const lease = library_.bit != 0 ? lease_behind(view.ptr()) : nullptr;
  if (lease == nullptr || !lease->memory) return;
  lease->memory->hand_out();
  execute::note_lent(*lease->memory->buffer(), library_.bit);
  leases_.push_back(nb::borrow(&lease->header));
}

nb::handle HostArguments::converted_tuple(nb::handle tuple, std::size_t holder) {
  const bool is_plain = PyTuple_CheckExact(tuple.ptr());
  const auto may_need = [](PyObject* item) { return item != nullptr && may_need_converting(item); };
  if (std::ranges::none_of(items_of(tuple), may_need) || (!is_plain && !nb::hasattr(tuple, "_make")))
    return tuple;
  if (Py_EnterRecursiveCall(" while looking for arrays in nested tuples") != 0) throw nb::python_error();
  const std::unique_ptr<PyObject, void (*)(PyObject*)> leaves(tuple.ptr(),
                                                              [](PyObject*) { Py_LeaveRecursiveCall(); });
  const std::size_t part = add(tuple, nb::borrow(tuple), holder);
  const nb::object items = checked(PyList_New(0));
  for (PyObject* item : items_of(tuple)) check_status(PyList_Append(items.ptr(), item));
  if (!replace_items(items.ptr(), [&](PyObject* item) { return converted(item, part); })) return tuple;
  nb::object copy = is_plain ? checked(PyList_AsTuple(items.ptr())) : tuple.attr("_make")(items);
  if (!is_plain && nb::hasattr(tuple, "__dict__"))
    copy.attr("__dict__").attr("update")(tuple.attr("__dict__"));
  return parts_[part].passed = std::move(copy);
}

void HostArguments::convert_in_place(std::size_t part) {
  // Set beforehand, since a conversion may fail midway.
  parts_[part].is_changed = true;
  const bool is_changed =
      replace_items(parts_[part].given.ptr(), [&](PyObject* item) { return converted(item, part); });
  parts_[part].is_changed = is_changed;
}

bool HostArguments::has_changes() const {
  // A container that nobody else holds, beside its part and the caller, is soon gone.
  return std::ranges::any_of(parts_, [](const Part& part) {
    return (part.watch && part.watch->is_temporary()) ||
           (part.is_changed && is_mutable(part.given.ptr()) && Py_REFCNT(part.given.ptr()) > 3);
  });
}

void HostArguments::keep_changes() {
  for (Part& part : parts_) part.is_kept = true;
}

void HostArguments::begin_call() {
  for (Part& part : parts_) {
    part.references = Py_REFCNT(part.passed.ptr());
    if (is_mutable(part.given.ptr())) part.size = length_of(part.given.ptr());
  }
}

// What the callee has only put into its result is the program's, and is searched again when it is next passed.
void HostArguments::discount_references_from(PyObject* result, int depth) {
  const std::size_t part = by_passed_.find(parts_, &Part::passed, result);
  if (part != kNone) {
    ++parts_[part].references;
  } else if (depth < 2 && Py_REFCNT(result) <= 1 + depth && (is_container(result) || has_cells(result))) {
    replace_items(
        result, [&](PyObject* item) { return discount_references_from(item, depth + 1), nb::handle(item); });
  }
}

bool HostArguments::has_grown(const Part& part) {
  return !is_array(part.given) && Py_REFCNT(part.passed.ptr()) > part.references;
}

// The callee may read them later, as DuckDB does a dict that it has registered. A holder comes before its items.
void HostArguments::mark_kept_parts() {
  for (Part& part : parts_) {
    const Part* const holder = part.holder != kNone ? &parts_[part.holder] : nullptr;
    // What is in a cell is the program's, wherever the callee has stored it.
    const bool is_in_cell = holder != nullptr && has_cells(holder->given.ptr());
    part.is_kept = !is_in_cell && (has_grown(part) || (holder != nullptr && holder->is_kept));
  }
}

PyObject* HostArguments::end_call(PyObject* result) noexcept {
  if (result == nullptr) return mark_kept_parts(), nullptr;
  return guarded([&] {
    const nb::object given = nb::steal(result);
    if (std::ranges::any_of(parts_, has_grown)) discount_references_from(result, 0);
    mark_kept_parts();
    const auto share = [&](std::uintptr_t address) {
      for (const nb::object& each : leases_) {
        auto& lease = *reinterpret_cast<Lease*>(each.ptr());
        const auto bytes = static_cast<std::uintptr_t>(object_of(lease.root).array.buffer->bytes());
        if (lease.memory && (address == 0 || address - reinterpret_cast<std::uintptr_t>(lease.start) < bytes))
          lease.memory->make_permanent();
      }
    };
    // Small integers are by far the commonest.
    constexpr std::uintptr_t kLeastAddress = 1 << 20;
    if (!leases_.empty())
      each_address(result, 0, [&](std::uintptr_t address) {
        if (address == 0 || address >= kLeastAddress) share(address);
      });
    // Nobody else has seen a new container, so even a tuple can be changed in place.
    if (is_container(result) && Py_REFCNT(result) == 1) change_back(result);
    return nb::borrow(as_given(result));
  });
}

}  // namespace omnum::binding
