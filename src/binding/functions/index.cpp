#include "binding/functions/index.h"

#include <array>

#include "ir/error.h"

namespace omnum::binding {
namespace {

using array::Subscript;

[[gnu::always_inline]] inline Subscript subscript_of(PyObject* entry) {
  if (PySlice_Check(entry)) {
    std::array<Py_ssize_t, 3> bounds{};
    if (PySlice_Unpack(entry, bounds.data(), &bounds[1], &bounds[2]) < 0) {
      PyErr_Clear();
      throw InvalidArgument("a slice is not made of integers");
    }
    return {Subscript::Slice, bounds[0], bounds[1], bounds[2]};
  }
  if (entry == Py_None || entry == Py_Ellipsis)
    return {entry == Py_None ? Subscript::NewAxis : Subscript::Ellipsis};
  if (const std::optional<std::int64_t> i = integer_of(entry)) return {Subscript::Integer, *i};
  return {Subscript::Advanced};
}

}  // namespace

std::optional<Layout> view_at(const Layout& layout, PyObject* index) {
  SmallVector<Subscript, 4> subscripts;
  for (PyObject* entry : entries_of(index)) {
    subscripts.push_back(subscript_of(entry));
    if (subscripts.back().kind == Subscript::Advanced) return std::nullopt;
  }
  return array::subscript(layout, {subscripts.data(), subscripts.size()});
}

AdvancedIndex::AdvancedIndex(Reader& read, PyObject* index) {
  for (PyObject* entry : entries_of(index)) {
    entries_.push_back(subscript_of(entry));
    if (entries_.back().kind != Subscript::Advanced) continue;
    Array& array = arrays_.emplace_back(read.array(entry));
    // An empty list has no dtype of its own.
    if (is_list_or_tuple(entry) && array.size() == 0) array.dtype = DType::I64;
  }
  read.require(!arrays_.empty());
}

}  // namespace omnum::binding
