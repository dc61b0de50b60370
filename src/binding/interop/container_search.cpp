#include "binding/interop/container_search.h"

#include <algorithm>
#include <unordered_set>

#include "ir/small_vector.h"
#include "runtime/trace.h"

namespace omnum::binding {
namespace {

// Providers are looked for among so many items even where no array lives, or the callee only glances.
constexpr std::size_t kFewItems = 64;
// A search of so many items is worth remembering.
constexpr std::size_t kManyItems = 512;
// No function can go through the items at this pace. One that takes less time has only glanced at them.
constexpr double kGlanceSecondsEach = 0.25e-9, kLeastGlanceSeconds = 1e-6;

bool is_glance(double seconds, std::size_t items) {
  return seconds < std::max(kLeastGlanceSeconds, kGlanceSecondsEach * static_cast<double>(items));
}

class Search {
 public:
  explicit Search(bool is_for_glance) : wants_all_providers_(!is_for_glance) {}

  bool run(PyObject* root) {
    if (look_at(root)) return true;
    while (!open_.empty()) {
      PyObject* const container = open_.back();
      open_.pop_back();
      if (!is_new(container)) continue;
      items_ += length_of(container);
      if (items_ > kFewItems && census.count == 0) return false;
      if (look_into(container)) return true;
    }
    return false;
  }

  std::size_t items() const { return items_; }

 private:
  bool look_at(PyObject* item) {
    if (is_array(item)) return true;
    if (is_container(item) || has_cells(item)) return open_.push_back(item), false;
    if (PyArray_CheckExact(item) || PyMemoryView_Check(item)) return lease_behind(item) != nullptr;
    return (wants_all_providers_ || items_ <= kFewItems) && needs_watching(item);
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
    if (PyDict_Check(container)) {
      PyObject* value = nullptr;
      for (Py_ssize_t next = 0; PyDict_Next(container, &next, nullptr, &value) != 0;) {
        if (finds(value)) return true;
      }
      return false;
    }
    if (is_container(container)) return std::ranges::any_of(items_of(container), finds);
    PyArrayObject* const cells = as_ndarray(container);
    if (PyArray_ISONESEGMENT(cells))
      return std::ranges::any_of(
          std::span(static_cast<PyObject**>(PyArray_DATA(cells)), length_of(container)), finds);
    for (npy_intp place = length_of(container); place-- > 0;) {
      if (finds(cell_at(cells, place))) return true;
    }
    return false;
  }

  bool wants_all_providers_;
  SmallVector<PyObject*, 16> open_;
  std::optional<std::unordered_set<const PyObject*>> seen_;
  std::size_t items_ = 0;
};

// The time that searches for glances may take.
class Allowance {
 public:
  bool is_left(double now) {
    seconds_ = std::min(seconds_ + kShare * (now - std::exchange(last_, now)), kMostSaved);
    return seconds_ > 0;
  }
  void charge_since(double start) { seconds_ -= trace::now() - start; }

 private:
  static constexpr double kShare = 0.05, kMostSaved = 0.01;
  double seconds_ = kMostSaved, last_ = 0;
};
constinit Allowance allowance;

// A long search that found nothing. It holds no reference: a new container at the same address can have an array only if
// the census has changed.
struct Finding {
  const void* container = nullptr;
  std::size_t items = 0;
  std::uint64_t census = 0;
  double last_fetched = 0;
};
std::array<Finding, 16> findings;
std::size_t findings_made = 0;

// Each view of a column is a new ndarray.
const void* identity_of(PyObject* holder) {
  return is_container(holder) ? holder : PyArray_DATA(as_ndarray(holder));
}

Finding* finding_for(PyObject* holder) {
  auto* const found = findings_made > 0
                          ? std::ranges::find(findings, identity_of(holder), &Finding::container)
                          : findings.end();
  return found != findings.end() ? found : nullptr;
}

// Gives whether something was found, and sets how many items the holder has in all, as far as that is known.
bool search_holder(PyObject* holder, bool is_for_glance, std::size_t& items) {
  Finding* finding = finding_for(holder);
  items = std::max<std::size_t>(length_of(holder), finding != nullptr ? finding->items : 0);
  const double start = is_for_glance && items >= kManyItems ? trace::now() : 0;
  if (start != 0 && !allowance.is_left(start)) return false;
  // To visit all arrays may take longer than to visit the items.
  const auto fingerprint = [&] { return census.count < items ? census.fingerprint() : 0; };
  if (start != 0 && finding != nullptr && census.count < items && finding->census == fingerprint()) {
    if (census.count > kFewItems) allowance.charge_since(start);
    return false;
  }
  Search search(is_for_glance);
  const bool has_found = search.run(holder);
  items = search.items();
  if (finding != nullptr) *finding = {};
  if (!has_found && items >= kManyItems && census.count > 0)
    *(finding != nullptr ? finding : &findings[findings_made++ % findings.size()]) = {
        identity_of(holder), items, fingerprint(), trace::now()};
  if (start != 0 && !has_found) allowance.charge_since(start);
  return has_found;
}

// By their last calls with a long argument.
std::unordered_set<const void*>& glancing_functions() {
  static auto* const all = new std::unordered_set<const void*>;
  return *all;
}

}  // namespace

PyObject*& cell_at(PyArrayObject* cells, npy_intp place) {
  char* address = PyArray_BYTES(cells);
  for (int axis = PyArray_NDIM(cells) - 1; axis > 0; place /= PyArray_DIM(cells, axis--))
    address += place % PyArray_DIM(cells, axis) * PyArray_STRIDE(cells, axis);
  return *reinterpret_cast<PyObject**>(address + (place != 0 ? place * PyArray_STRIDE(cells, 0) : 0));
}

Py_ssize_t length_of(PyObject* holder) {
  if (PyDict_Check(holder)) return PyDict_GET_SIZE(holder);
  return is_container(holder) ? Py_SIZE(holder) : PyArray_SIZE(as_ndarray(holder));
}

bool result_needs_converting(PyObject* result) {
  if (!is_container(result) && !has_cells(result)) return Search(false).run(result);
  bool is_for_glance = false;
  if (Finding* const finding = finding_for(result)) {
    const double now = trace::now();
    is_for_glance = is_glance(now - std::exchange(finding->last_fetched, now), finding->items);
  }
  std::size_t items = 0;
  return search_holder(result, is_for_glance, items);
}

bool ArgumentSearch::needs_converting(PyObject* argument) {
  // The tuple of a call's arguments and the dict of its keywords are new each time.
  const auto finds = [&](PyObject* each) {
    return each != nullptr && may_need_converting(each) && search(each);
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

bool ArgumentSearch::search(PyObject* object) {
  if (!is_container(object) && !has_cells(object)) return Search(false).run(object);
  std::size_t items = 0;
  const bool has_found = search_holder(object, glancing_functions().contains(function_), items);
  most_items_ = std::max(most_items_, items);
  return has_found;
}

void ArgumentSearch::begin_call() {
  if (most_items_ >= kManyItems) start_ = trace::now();
}

void ArgumentSearch::end_call() const {
  if (most_items_ < kManyItems) return;
  if (is_glance(trace::now() - start_, most_items_)) {
    glancing_functions().insert(function_);
  } else {
    glancing_functions().erase(function_);
  }
}

}  // namespace omnum::binding
