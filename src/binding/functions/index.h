// Reads what stands between square brackets.
#pragma once

#include "array/selection.h"
#include "binding/functions/arguments.h"

namespace omnum::binding {

inline std::span<PyObject* const> entries_of(PyObject* const& index) {
  if (PyTuple_CheckExact(index)) return items_of(index);
  return {&index, 1};
}

// Nothing unless the index is basic.
std::optional<Layout> view_at(const Layout& layout, PyObject* index);

// The call is refused unless the index has an array, or a list or tuple of numbers.
class AdvancedIndex {
 public:
  AdvancedIndex(Reader& read, PyObject* index);
  array::Index get() const { return {{entries_.data(), entries_.size()}, arrays_}; }

 private:
  SmallVector<array::Subscript, 4> entries_;
  std::vector<Array> arrays_;
};

}  // namespace omnum::binding
