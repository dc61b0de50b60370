#include "binding/loops/runtime/cursor.h"

#include <algorithm>

#include "binding/loops/runtime/grid.h"
#include "binding/object/array_object.h"

namespace omnum::binding::loops {
namespace {

constexpr std::size_t kMostLeaves = 9;

// `enumerate` can be pickled, but has no way to set its state. This is how its object starts.
struct Enumeration {
  PyObject header;
  Py_ssize_t index;
};

bool is_one_of(nb::handle object, std::initializer_list<PyTypeObject*> types) {
  return std::ranges::count(types, Py_TYPE(object.ptr())) > 0;
}

// From Python 3.11 on, ASCII strings have an iterator of their own, whose type has no public name.
iternextfunc ascii_iteration() {
  static const iternextfunc next = Py_TYPE(nb::iter(nb::str("a")).ptr())->tp_iternext;
  return next;
}

bool runs_forward(nb::handle iterator) {
  return is_one_of(iterator, {&PyRangeIter_Type, &PyListIter_Type, &PyTupleIter_Type, &PySeqIter_Type,
                              &PyUnicodeIter_Type}) ||
         Py_TYPE(iterator.ptr())->tp_iternext == ascii_iteration();
}
bool runs_backward(nb::handle iterator) {
  return is_one_of(iterator, {&PyListRevIter_Type, &PyReversed_Type});
}

}  // namespace

bool may_have_cursor(nb::handle iterable) {
  return is_grid(iterable) || runs_forward(iterable) || runs_backward(iterable) ||
         is_one_of(iterable, {&PyRange_Type, array_type, &PyList_Type, &PyTuple_Type, &PyUnicode_Type,
                              &PyArray_Type, &PyEnum_Type, &PyZip_Type});
}

bool Cursor::read(Heap& heap, nb::handle iterator) {
  shape_.clear();
  items_.clear();
  leaves_.clear();
  return !iterator || read_part(heap, iterator);
}

// Each of these iterators tells of itself as (function, arguments, index), for pickling.
bool Cursor::read_part(Heap& heap, nb::handle iterator) {
  static const nb::handle reduce = checked(PyUnicode_InternFromString("__reduce__")).release();
  const auto is_this = [&](const Leaf& leaf) { return leaf.iterator.is(iterator); };
  // Hazard: an iterator that is zipped with itself moves twice in a step.
  if (std::ranges::any_of(leaves_, is_this)) return false;
  if (!may_have_cursor(iterator) || leaves_.size() == kMostLeaves) return false;
  if (is_grid(iterator)) {
    const Grid& grid = *reinterpret_cast<Grid*>(iterator.ptr());
    shape_ += kGrid;
    items_.insert(
        items_.end(),
        {heap.unbox(grid.axes), heap.unbox(grid.array), {number_key(DType::I64, true), grid.index}});
    leaves_.push_back({nb::borrow(iterator), grid.index, 0});
    return true;
  }
  const nb::object told = checked(PyObject_CallMethodNoArgs(iterator.ptr(), reduce.ptr()));
  const std::span<PyObject*> arguments = items_of(items_of(told)[1]);
  if (is_one_of(iterator, {&PyZip_Type})) {
    if (arguments.empty() || arguments.size() > kMostLeaves) return false;
    shape_ += {kZip, static_cast<char>(arguments.size())};
    return std::ranges::all_of(arguments, [&](PyObject* part) { return read_part(heap, part); });
  }
  if (is_one_of(iterator, {&PyEnum_Type})) {
    const Item& next = items_.emplace_back(heap.unbox(arguments[1]));
    if (next.key != number_key(DType::I64, true) ||
        next.a != reinterpret_cast<Enumeration*>(iterator.ptr())->index)
      return false;
    shape_ += kEnumerate;
    leaves_.push_back({nb::borrow(iterator), next.a, 0});
    return read_part(heap, arguments[0]);
  }
  if (items_of(told).size() < 3) return false;
  const Word index = items_of(told)[2] == Py_None ? 0 : nb::cast<Word>(nb::handle(items_of(told)[2]));
  shape_ += runs_forward(iterator) ? kForward : kBackward;
  items_.push_back(heap.unbox(arguments[0]));
  items_.push_back({number_key(DType::I64, true), index});
  leaves_.push_back({nb::borrow(iterator), index, runs_forward(iterator) ? 1 : -1});
  return true;
}

void Cursor::advance(Word count) const {
  static const nb::handle set_state = checked(PyUnicode_InternFromString("__setstate__")).release();
  for (const Leaf& leaf : leaves_) {
    if (is_grid(leaf.iterator)) {
      reinterpret_cast<Grid*>(leaf.iterator.ptr())->index = leaf.index + count;
    } else if (leaf.step == 0) {
      reinterpret_cast<Enumeration*>(leaf.iterator.ptr())->index = leaf.index + count;
    } else {
      leaf.iterator.attr(set_state)(leaf.index + count * leaf.step);
    }
  }
}

}  // namespace omnum::binding::loops
