// The heap's items, from Python's objects and back.
#include <algorithm>
#include <bit>
#include <cstring>
#include <string_view>

#include "binding/loops/runtime/heap.h"
#include "binding/object/array_object.h"
#include "binding/object/own_objects.h"
#include "binding/object/scalars.h"
#include "eager/scalars.h"

namespace omnum::binding::loops {
namespace {

// A list's window grows by at least so many items at a time.
constexpr Word kWindowStep = 16;

std::optional<Item> unbox_number(PyObject* object) {
  if (PyFloat_CheckExact(object))
    return Item{number_key(DType::F64, true), std::bit_cast<Word>(PyFloat_AS_DOUBLE(object))};
  if (PyLong_CheckExact(object)) {
    int overflow = 0;
    const Word integer = PyLong_AsLongLongAndOverflow(object, &overflow);
    return overflow == 0 ? std::optional(Item{number_key(DType::I64, true), integer}) : std::nullopt;
  }
  if (PyBool_Check(object)) return Item{number_key(DType::Bool, true), object == Py_True ? 1 : 0};
  const std::optional<array::Operand> number = scalar_operand(object);
  if (!number || number->dtype() == DType::F16) return std::nullopt;
  return item_of(number->scalar, number->weak);
}

nb::object box_number(const Item& item) {
  if (item.key % 2 == 0) return to_numpy(scalar_in(item));
  switch (dtype_in(item.key)) {
    case DType::Bool: return nb::bool_(item.a != 0);
    case DType::I64: return checked(PyLong_FromLongLong(item.a));
    case DType::F64: return checked(PyFloat_FromDouble(std::bit_cast<double>(item.a)));
    default:
      return checked(PyComplex_FromDoubles(std::bit_cast<double>(item.a), std::bit_cast<double>(item.b)));
  }
}

// True for objects that stand for themselves: a loop is compiled for the very one.
bool is_known_by_identity(PyObject* object) {
  if (PyType_Check(object)) {
    auto* const type = reinterpret_cast<PyTypeObject*>(object);
    const std::string_view name = type->tp_name;
    return PyType_HasFeature(type, Py_TPFLAGS_IMMUTABLETYPE) || name == "ndindex" || name == "ndenumerate";
  }
  if (PyCFunction_Check(object)) {
    PyObject* const self = PyCFunction_GET_SELF(object);
    return self == nullptr || PyModule_Check(self);
  }
  return object == Py_None || object == Py_Ellipsis || PyModule_Check(object) || is_function(object) ||
         (PyArray_DescrCheck(object) && dtype_of(reinterpret_cast<PyArray_Descr*>(object))) ||
         std::string_view(Py_TYPE(object)->tp_name) == "numpy.ufunc";
}

nb::object copy_of_temporary(const Descriptor& array) {
  const DType dtype = dtype_in(array.key);
  Dims shape;
  for (std::size_t axis = 0; axis < rank_in(array.key); ++axis) shape.push_back(array.axes[axis].extent);
  const Word bytes = product(shape) * size_of(dtype);
  if (array.is_ndarray != 0) {
    nb::object result =
        checked(PyArray_SimpleNew(static_cast<int>(shape.size()), shape.data(), descr_of(dtype)->type_num));
    std::copy_n(array.data, bytes, static_cast<std::byte*>(PyArray_DATA(as_ndarray(result))));
    return result;
  }
  Array result = dispatch::allocate({}, dtype, c_layout(shape));
  if (bytes > 0) {
    Lock lock;
    std::copy_n(array.data, bytes, execute::reach_on_host(lock, *result.buffer, Intent::Write, Reason::Read));
  }
  return wrap(std::move(result));
}

nb::object view_of(nb::handle whole, const Descriptor& view) {
  const DType dtype = dtype_in(view.key);
  const Word unit = view.is_ndarray != 0 ? 1 : size_of(dtype);
  Layout layout{(view.data - view.owner->data) / unit, {}, {}};
  for (std::size_t axis = 0; axis < rank_in(view.key); ++axis) {
    layout.shape.push_back(view.axes[axis].extent);
    layout.strides.push_back(view.axes[axis].stride / unit);
  }
  if (layout.size() == 0) layout.offset = 0;
  if (view.is_ndarray == 0) {
    const Array& base = object_of(whole).array;
    // It may be a part of a complex array.
    layout.offset += base.layout.offset * size_of(base.dtype) / unit;
    return wrap({{base.buffer, std::move(layout), dtype}, base.writeable}, whole);
  }
  Py_INCREF(descr_of(dtype));
  nb::object result = checked(PyArray_NewFromDescr(
      &PyArray_Type, descr_of(dtype), static_cast<int>(layout.rank()), layout.shape.data(),
      layout.strides.data(), PyArray_BYTES(as_ndarray(whole)) + layout.offset,
      PyArray_FLAGS(as_ndarray(whole)) & NPY_ARRAY_WRITEABLE, nullptr));
  check_status(PyArray_SetBaseObject(as_ndarray(result), whole.inc_ref().ptr()));
  return result;
}

}  // namespace

Item item_of(const Scalar& number, bool is_python) {
  Item item{number_key(number.dtype, is_python)};
  if (!is_inexact(number.dtype)) {
    item.a = (size_of(number.dtype) == 8 ? number : eager::convert(number, DType::I64)).as<Word>();
  } else if (number.dtype == DType::C64) {
    item.a = number.as<Complex<std::uint32_t>>().re;
    item.b = number.as<Complex<std::uint32_t>>().im;
  } else {
    item.a = static_cast<Word>(number.bits[0]);
    item.b = static_cast<Word>(number.bits[1]);
  }
  return item;
}

Scalar scalar_in(const Item& item) {
  const Complex<std::uint32_t> halves{static_cast<std::uint32_t>(item.a), static_cast<std::uint32_t>(item.b)};
  const Complex<Word> words{item.a, item.b};
  const DType dtype = dtype_in(item.key);
  return dtype == DType::C64 ? Scalar::load(dtype, &halves) : Scalar::load(dtype, &words);
}

Item Heap::compound(Word key, std::span<PyObject* const> parts, nb::handle object) {
  Item* const items = allocate<Item>(std::ssize(parts));
  for (std::size_t i = 0; i < parts.size(); ++i) items[i] = unbox(parts[i]);
  return {key, word_of(items), word_of(object ? keep(object) : nullptr)};
}

Item Heap::unbox(nb::handle object) {
  PyObject* const raw = object.ptr();
  if (is_array(object) || PyArray_CheckExact(raw)) return unbox_array(object);
  if (PyList_CheckExact(raw)) return unbox_list(object);
  if (const std::optional<Item> number = unbox_number(raw)) return *number;
  if (PyTuple_CheckExact(raw)) {
    if (PyTuple_GET_SIZE(raw) > kLongestTuple) return unbox_list(object);
    // A chain of pairs would be followed to its end.
    static int depth = 0;
    if (depth == kLongestTuple) return {kOpaque, word_of(keep(object))};
    const auto leave = [](int* counter) { --*counter; };
    const std::unique_ptr<int, decltype(leave)> nesting(&++depth);
    return compound(kTuples + PyTuple_GET_SIZE(raw), items_of(object), object);
  }
  return unbox_other(object);
}

Item Heap::unbox_other(nb::handle object) {
  PyObject* const raw = keep(object);
  if (PyRange_Check(raw) || PySlice_Check(raw)) {
    static const std::array<PyObject*, 3> names{PyUnicode_InternFromString("start"),
                                                PyUnicode_InternFromString("stop"),
                                                PyUnicode_InternFromString("step")};
    const std::array parts{nb::getattr(raw, names[0]), nb::getattr(raw, names[1]),
                           nb::getattr(raw, names[2])};
    return compound(PyRange_Check(raw) ? kRange : kSlice, {{parts[0].ptr(), parts[1].ptr(), parts[2].ptr()}},
                    object);
  }
  if (PyFunction_Check(raw))
    return {word_of(PyFunction_GET_CODE(raw)) | kFunctionWithCode, word_of(raw),
            word_of(PyFunction_GET_GLOBALS(raw))};
  if (const std::optional<Item> draw = streams.draw_by(object)) return *draw;
  if (PyMethod_Check(raw) && PyFunction_Check(PyMethod_GET_FUNCTION(raw)))
    return compound(kMethod, {{PyMethod_GET_FUNCTION(raw), PyMethod_GET_SELF(raw)}}, object);
  if (is_known_by_identity(raw)) return {word_of(raw), word_of(raw)};
  if (PyUnicode_CheckExact(raw)) return PyObject_Hash(raw), Item{kText, word_of(raw)};
  const auto with_cache = [&](Word key) {
    return Item{key, word_of(raw), word_of(new (allocate<CellCache>()) CellCache{})};
  };
  // A module's namespace has its own cells, under the names of its variables.
  if (PyDict_CheckExact(raw) && PyDict_GetItemString(raw, "__builtins__") == nullptr)
    return with_cache(kDict);
  // Hazard: a class that computes its attributes is asked each time.
  if (!PyType_Check(raw) && Py_TYPE(raw)->tp_getattro != PyObject_GenericGetAttr)
    return {kOpaque, word_of(raw)};
  const bool has_attributes = PyType_Check(raw) || streams.has_methods_of(raw) ||
                              Py_TYPE(raw)->tp_dictoffset != 0 ||
                              PyType_HasFeature(Py_TYPE(raw), Py_TPFLAGS_HEAPTYPE);
  return has_attributes ? with_cache(word_of(Py_TYPE(raw)) | kInstanceOfClass) : Item{kOpaque, word_of(raw)};
}

Item Heap::unbox_array(nb::handle object) {
  Descriptor& array = *new (allocate<Descriptor>()) Descriptor;
  array.object = keep(object);
  array.access = kNoAccess;
  array.owner = &array;
  array.identity = 0;
  array.data = nullptr;
  array.is_ndarray = is_array(object) ? 0 : 1;
  const Array* const ours = is_array(object) ? &array_of(object) : nullptr;
  PyArrayObject* const theirs = as_ndarray(object);
  const std::optional<DType> dtype = ours != nullptr ? ours->dtype : dtype_of(PyArray_DESCR(theirs));
  const std::size_t rank = ours != nullptr ? ours->rank() : PyArray_NDIM(theirs);
  const Item opaque{kOpaque, word_of(array.object)};
  if (!dtype || dtype == DType::F16 || rank == 0 || rank > kMostAxes ||
      (ours == nullptr && !PyArray_ISALIGNED(theirs)))
    return opaque;
  for (int axis = 0; std::cmp_less(axis, rank); ++axis) {
    array.axes[axis] =
        ours != nullptr ? Descriptor::Axis{ours->shape()[axis], ours->layout.strides[axis] * size_of(*dtype)}
                        : Descriptor::Axis{PyArray_DIM(theirs, axis), PyArray_STRIDE(theirs, axis)};
    if (array.axes[axis].stride % size_of(*dtype) != 0) return opaque;
  }
  array.key = array_key(*dtype, rank);
  return {array.key, word_of(&array)};
}

Item Heap::unbox_list(nb::handle object) {
  bool is_new = false;

  Item& item = find({Place::Closure, object.ptr(), -1, 0}, is_new)->cell.item;
  // Hazard: a list that is reached by two ways has one copy.
  if (!is_new) return item;
  const Word size = std::ssize(items_of(object));
  List* const list = new (allocate<List>()) List{0, size, size, size, size, 0, keep(object), 0};
  lists_.push_back(list);
  return item = {PyList_CheckExact(object.ptr()) ? kList : kLongTuple, word_of(list)};
}

void Heap::reach(List& list, Word index) {
  const std::span<PyObject*> objects = items_of(list.object);
  const auto load = [&](Word begin, Word end) {
    for (Word i = begin; i < end; ++i)
      list[i] = unbox_number(objects[i]).value_or(Item{kUnresolved, word_of(objects[i])});
  };
  // An empty window can move, unless the list has lost or gained items at its end.
  if (list.before + list.after == list.size && list.size == std::ssize(objects)) {
    list.before = list.floor = list.capacity = index;
    list.after = list.size - index;
  }
  const Word begin = index < list.before ? std::max<Word>(index - kWindowStep, 0) : list.before;
  const Word old_end = list.size - list.after;
  const Word end = index >= old_end ? std::min(index + kWindowStep, list.size) : old_end;
  if (begin < list.floor || end > list.capacity) {
    const Word margin = end - begin + kWindowStep;
    const Word floor = begin < list.floor ? std::max<Word>(begin - margin, 0) : list.floor;
    const Word capacity =
        std::max(end > list.capacity ? std::min(end + margin, list.size + kWindowStep) : end, list.capacity);
    move_window(list, floor, capacity, allocate<Item>(capacity - floor));
  }
  load(begin, std::exchange(list.before, begin));
  list.after = list.size - end;
  load(old_end, end);
}

void move_window(List& list, Word floor, Word capacity, Item* memory) {
  for (Word i = list.before; i < list.size - list.after; ++i) memory[i - floor] = list[i];
  list.items = word_of(memory) - floor * static_cast<Word>(sizeof(Item));
  list.floor = floor;
  list.capacity = capacity;
}

nb::object Heap::box(const Item& item) {
  if (is_number_key(item.key)) return box_number(item);
  if (is_array_key(item.key)) return box_array(*pointer_to<Descriptor>(item.a));
  if (item.key == kList || item.key == kLongTuple) return box_list(*pointer_to<List>(item.a));
  if (is_draw_key(item.key)) return nb::borrow(pointer_to<PyObject>(item.b));
  if (parts_in(item.key) == 0 && item.key != kTuples) return nb::borrow(pointer_to<PyObject>(item.a));
  if (item.b != 0) return nb::borrow(pointer_to<PyObject>(item.b));
  nb::object parts = checked(PyTuple_New(parts_in(item.key)));
  for (Word i = 0; i < parts_in(item.key); ++i)
    PyTuple_SET_ITEM(parts.ptr(), i, box(pointer_to<Item>(item.a)[i]).release().ptr());
  if (is_tuple_key(item.key)) return parts;
  if (item.key == kMethod) return checked(PyMethod_New(items_of(parts)[0], items_of(parts)[1]));
  return checked(PyObject_CallObject(
      reinterpret_cast<PyObject*>(item.key == kRange ? &PyRange_Type : &PySlice_Type), parts.ptr()));
}

nb::object Heap::box_array(Descriptor& array) {
  Descriptor& owner = *array.owner;
  if (owner.object == nullptr) owner.object = keep(copy_of_temporary(owner));
  if (array.identity == 0) return nb::borrow(owner.object);
  bool is_new = false;
  Item& boxed = find({Place::Closure, owner.object, -2, array.identity}, is_new)->cell.item;
  if (is_new) boxed.a = word_of(keep(view_of(owner.object, array)));
  return nb::borrow(pointer_to<PyObject>(boxed.a));
}

nb::object Heap::box_list(List& list) {
  if (list.object == nullptr) {
    list.object = keep(nb::list());
    write_back(list);
  }
  return nb::borrow(list.object);
}

// An item that is replaced stays alive, since another list's copy may still point to it.
void Heap::write_back(const List& list) {
  const Word old_size = PyList_GET_SIZE(list.object);
  for (Word i = list.size; i < old_size; ++i) keep(PyList_GET_ITEM(list.object, i));
  if (list.size < old_size) check_status(PyList_SetSlice(list.object, list.size, old_size, nullptr));
  for (Word i = list.before; i < list.size - list.after; ++i) {
    const Item& item = list[i];
    if (i >= old_size) {
      check_status(PyList_Append(list.object, box(item).ptr()));
      continue;
    }
    PyObject* const old = PyList_GET_ITEM(list.object, i);
    const std::optional<Item> number = unbox_number(old);
    if (number && number->key == item.key && number->a == item.a && kind_of(dtype_in(item.key)) != kComplex)
      continue;
    if (!number) keep(old);
    check_status(PyList_SetItem(list.object, i, box(item).release().ptr()));
  }
}

}  // namespace omnum::binding::loops
