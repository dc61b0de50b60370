#include "binding/interop/container_search.h"

#include <algorithm>
#include <unordered_set>

#include "binding/interop/entry_points.h"
#include "ir/small_vector.h"
#include "runtime/trace.h"

namespace omnum::binding {
namespace {

// Among more items than this, functions and other objects are data, and no providers.
constexpr std::size_t kFewItems = 64;
// A search of so many items is worth remembering.
constexpr std::size_t kManyItems = 512;
// No function can go through the items at this pace. One that takes less time has only glanced at them.
constexpr double kGlanceSecondsEach = 0.25e-9, kLeastGlanceSeconds = 1e-6;

// Until NumPy is known to tell us, any cell may.
bool cells_may_hold_arrays = true;

class Search {
 public:
  bool run(PyObject* root) {
    if (look_at(root)) return true;
    while (!open_.empty() && (census.count > 0 || items_ <= kFewItems)) {
      PyObject* const container = open_.back();
      open_.pop_back();
      if (is_new(container) && look_into(container)) return true;
    }
    return false;
  }

  std::size_t items() const { return items_; }

 private:
  bool look_at(PyObject* item) {
    if (is_array(item)) return true;
    if (is_container(item) || has_cells_to_search(item)) return open_.push_back(item), false;
    if (PyArray_CheckExact(item) || PyMemoryView_Check(item)) return lease_behind(item) != nullptr;
    return items_ <= kFewItems && needs_watching(item);
  }

  // Most searches are over before a cycle could matter. And a cycle has a container with two references.
  bool is_new(PyObject* container) {
    if (items_ <= kFewItems || Py_REFCNT(container) == 1) return true;
    if (!seen_) seen_.emplace();
    return seen_->insert(container).second;
  }

  bool look_into(PyObject* container) {
    const auto finds = [&](PyObject* item) {
      return item != nullptr && may_need_converting(item) && look_at(item);
    };
    const auto is_worth = [&](Py_ssize_t count) {
      return (items_ += count) <= kFewItems || census.count > 0;
    };
    if (PyDict_Check(container)) {
      PyObject* value = nullptr;
      for (Py_ssize_t next = is_worth(PyDict_GET_SIZE(container)) ? 0 : -1;
           PyDict_Next(container, &next, nullptr, &value) != 0;) {
        if (finds(value)) return true;
      }
      return false;
    }
    if (is_container(container))
      return is_worth(Py_SIZE(container)) && std::ranges::any_of(items_of(container), finds);
    PyArrayObject* const cells = as_ndarray(container);
    for (npy_intp place = is_worth(PyArray_SIZE(cells)) ? PyArray_SIZE(cells) : 0; place-- > 0;) {
      if (finds(cell_at(cells, place))) return true;
    }
    return false;
  }

  SmallVector<PyObject*, 16> open_;
  std::optional<std::unordered_set<const PyObject*>> seen_;
  std::size_t items_ = 0;
};

// A long search that found nothing. It holds no reference: a new container at the same address can have an array only if
// the census has changed.
struct Finding {
  const void *function = nullptr, *container = nullptr;
  std::size_t items = 0;
  std::uint64_t census = 0;
  bool function_glances = false;
};
std::array<Finding, 16> findings;
std::size_t findings_made = 0;

// Each slice of a column is a new ndarray.
const void* identity_of(PyObject* container) {
  return is_container(container) ? container : PyArray_DATA(as_ndarray(container));
}

PyArray_SetItemFunc* plain_set_cell = nullptr;

int set_cell(PyObject* value, void* cell, void* ndarray) {
  if (!cells_may_hold_arrays && census.count > 0)
    cells_may_hold_arrays = is_array(value) || (is_container(value) && needs_converting(value));
  return plain_set_cell(value, cell, ndarray);
}

}  // namespace

bool has_cells_to_search(PyObject* object) {
  if (!PyArray_CheckExact(object)) return false;
  PyArrayObject* const cells = as_ndarray(object);
  if (PyArray_TYPE(cells) != NPY_OBJECT || !PyArray_ISALIGNED(cells) || PyArray_SIZE(cells) == 0)
    return false;
  // An operation on objects writes its results itself, and those are alike.
  return cells_may_hold_arrays || (cell_at(cells, 0) != nullptr && is_array(cell_at(cells, 0)));
}

PyObject*& cell_at(PyArrayObject* cells, npy_intp place) {
  char* address = PyArray_BYTES(cells);
  for (int axis = PyArray_NDIM(cells) - 1; axis > 0; place /= PyArray_DIM(cells, axis--))
    address += place % PyArray_DIM(cells, axis) * PyArray_STRIDE(cells, axis);
  return *reinterpret_cast<PyObject**>(address + (place != 0 ? place * PyArray_STRIDE(cells, 0) : 0));
}

void watch_cells() {
  if (plain_set_cell != nullptr) return;
  const nb::module_ numpy = nb::module_::import_("numpy");
  const nb::object cells = numpy.attr("empty")(1, "O");
  plain_set_cell = std::exchange(PyDataType_GetArrFuncs(PyArray_DESCR(as_ndarray(cells)))->setitem, set_cell);
  cells_may_hold_arrays = false;
  cells[0] = wrap(schedule::allocate({}, DType::Bool, c_layout({1})));
  cells_may_hold_arrays = !cells_may_hold_arrays;
  // Its ufuncs, which `vectorize` uses, write whatever a Python function gives.
  static const nb::handle maker = nb::getattr(numpy, "frompyfunc").release();
  if (!PyCFunction_Check(maker.ptr())) return void(cells_may_hold_arrays = true);
  static const vectorcallfunc plain = reinterpret_cast<PyCFunctionObject*>(maker.ptr())->vectorcall;
  redirect_builtin(maker, [](PyObject* builtin, PyObject* const* values, std::size_t count, PyObject* names) {
    cells_may_hold_arrays = true;
    return (plain != nullptr ? plain : call_with_tuple)(builtin, values, count, names);
  });
}

bool needs_converting(PyObject* object) { return Search().run(object); }

bool ArgumentSearch::needs_converting(PyObject* argument) {
  // The tuple of a call's arguments and the dict of its keywords are new each time.
  const auto finds = [&](PyObject* each) {
    return each != nullptr && may_need_converting(each) && search_unless_known(each);
  };
  if (PyTuple_CheckExact(argument) && std::cmp_less_equal(Py_SIZE(argument), kFewItems))
    return std::ranges::any_of(items_of(argument), finds);
  if (!PyDict_CheckExact(argument) || std::cmp_greater(PyDict_GET_SIZE(argument), kFewItems))
    return finds(argument);
  PyObject* value = nullptr;
  for (Py_ssize_t next = 0; PyDict_Next(argument, &next, nullptr, &value) != 0;) {
    if (finds(value)) return true;
  }
  return false;
}

bool ArgumentSearch::search_unless_known(PyObject* object) {
  Finding* known = nullptr;
  if (findings_made > 0 && (is_container(object) || has_cells_to_search(object))) {
    auto* const found =
        std::ranges::find_if(findings, [&, identity = identity_of(object)](const Finding& each) {
          return each.container == identity && each.function == function_;
        });
    if (found != findings.end()) known = found;
  }
  if (known != nullptr && known->function_glances && census.count < known->items &&
      known->census == census.fingerprint())
    return has_long_argument_ = true, false;
  Search search;
  const bool has_found = search.run(object);
  if (known != nullptr) *known = {};
  if (has_found || search.items() < kManyItems || census.count == 0 || census.count >= search.items())
    return has_found;
  *(known != nullptr ? known : &findings[findings_made++ % findings.size()]) = {
      function_, identity_of(object), search.items(), census.fingerprint()};
  has_long_argument_ = true;
  return false;
}

void ArgumentSearch::begin_call() {
  if (has_long_argument_) start_ = trace::now();
}

void ArgumentSearch::end_call() const {
  if (!has_long_argument_) return;
  const double seconds = trace::now() - start_;
  for (Finding& each : findings) {
    if (each.function == function_)
      each.function_glances =
          seconds < std::max(kLeastGlanceSeconds, kGlanceSecondsEach * static_cast<double>(each.items));
  }
}

}  // namespace omnum::binding
