// The heap's cells: where a name or a key leads, as the interpreter would find it.
#include <algorithm>
#include <string_view>

#include "binding/loops/runtime/heap.h"
#include "binding/object/boundary.h"

namespace omnum::binding::loops {
namespace {

constexpr std::size_t kFirstTableSize = 64;

nb::object key_of(Place place, Word a, Word b) {
  if (place == Place::PairedEntry) return nb::make_tuple(a, b);
  return place == Place::NumberedEntry ? nb::int_(a) : nb::borrow(pointer_to<PyObject>(a));
}

nb::object entry_of(PyObject* dict, nb::handle key) {
  PyObject* const value = PyDict_GetItemWithError(dict, key.ptr());
  if (value == nullptr && PyErr_Occurred() != nullptr) throw nb::python_error();
  return nb::borrow(value);
}

// The descriptors of `__slots__` and of a named tuple's fields, which only fetch.
bool is_field(PyObject* descriptor) {
  return Py_IS_TYPE(descriptor, &PyMemberDescr_Type) ||
         std::string_view(Py_TYPE(descriptor)->tp_name).ends_with("collections._tuplegetter");
}

nb::object plain_attribute(PyObject* holder, PyObject* name) {
  PyObject* const value = PyObject_GenericGetAttr(holder, name);
  if (value == nullptr) PyErr_Clear();
  return nb::steal(value);
}

}  // namespace

Heap::Slot* Heap::find(const Address& address, bool& is_new) {
  const auto position_of = [&](const Address& wanted) {
    constexpr std::uint64_t kOdd = 0x9E3779B97F4A7C15;
    const std::uint64_t hash = ((word_of(wanted.holder) * kOdd + wanted.a) * kOdd + wanted.b) * kOdd;
    std::size_t i = hash >> 32U & (table_.size() - 1);
    while (table_[i] != nullptr && table_[i]->address != wanted) i = (i + 1) & (table_.size() - 1);
    return i;
  };
  if (2 * slots_.size() >= table_.size()) {
    table_.assign(std::max(4 * table_.size(), kFirstTableSize), nullptr);
    for (Slot* const each : slots_) table_[position_of(each->address)] = each;
  }
  Slot*& found = table_[position_of(address)];
  is_new = found == nullptr;
  if (is_new) found = slots_.emplace_back(new (allocate<Slot>()) Slot{{{kOpaque}}, address, false});
  return found;
}

Cell* Heap::cell(Place place, PyObject* holder, Word a, Word b, bool writes) {
  bool is_new = false;
  Slot& slot = *find({place, holder, a, b}, is_new);
  if (is_new) fill(slot);
  return writes && !slot.is_writable ? nullptr : &slot.cell;
}

void Heap::fill(Slot& slot) {
  const auto& [place, holder, a, b] = slot.address;
  if (place == Place::Attribute) return fill_attribute(slot);
  nb::object value;
  if (place == Place::Frame) {
    value = frame_.get(pointer_to<PyObject>(a));
  } else if (place == Place::Closure) {
    value = nb::borrow(PyCell_GET(PyTuple_GET_ITEM(PyFunction_GET_CLOSURE(holder), a)));
  } else {
    value = entry_of(holder, key_of(place, a, b));
  }
  // A new entry is left to the interpreter, which adds them in the program's order.
  slot.is_writable = place == Place::Frame || place == Place::Global || (value && place != Place::Closure);
  // `b` is set for a global that may be a built-in, which has a cell of its own.
  if (place == Place::Global && b != 0) {
    static const nb::handle name = checked(PyUnicode_InternFromString("__builtins__")).release();
    const nb::object builtins = value ? nb::object() : entry_of(holder, name);
    PyObject* const dict =
        builtins && PyModule_Check(builtins.ptr()) ? PyModule_GetDict(builtins.ptr()) : builtins.ptr();
    if (dict != nullptr && PyDict_CheckExact(dict)) value = entry_of(dict, pointer_to<PyObject>(a));
  }
  slot.cell.item = value ? unbox(value) : Item{};
}

void Heap::fill_attribute(Slot& slot) {
  PyObject* const holder = slot.address.holder;
  auto* const name = pointer_to<PyObject>(slot.address.a);
  PyTypeObject* const type = Py_TYPE(holder);
  Item& item = slot.cell.item = {};
  if (type == &PyType_Type) {
    PyObject* const found = _PyType_Lookup(reinterpret_cast<PyTypeObject*>(holder), name);
    if (found == nullptr || _PyType_Lookup(type, name) != nullptr) return;
    if (Py_IS_TYPE(found, &PyStaticMethod_Type) || PyFunction_Check(found) ||
        Py_TYPE(found)->tp_descr_get == nullptr)
      item = unbox(checked(PyObject_GetAttr(holder, name)));
    return;
  }
  // A class with a metaclass has its own rules. An instance with such rules is opaque, and has no cells.
  if (PyType_Check(holder)) return;
  PyObject* const descriptor = _PyType_Lookup(type, name);
  if (descriptor != nullptr && Py_IS_TYPE(descriptor, &PyProperty_Type)) {
    const nb::object getter = nb::getattr(descriptor, "fget");
    item = compound(kProperty, {{getter.ptr(), holder}}, {});
    return;
  }
  const bool is_data = descriptor == nullptr || Py_TYPE(descriptor)->tp_descr_get == nullptr;
  const bool binds =
      !is_data && (PyFunction_Check(descriptor) || Py_IS_TYPE(descriptor, &PyStaticMethod_Type) ||
                   streams.has_methods_of(holder));
  if (!is_data && !binds && !is_field(descriptor) && !PyFunction_Check(holder)) return;
  // Our generators make each method in Python when it is first asked for, and then keep it.
  if (binds && std::string_view(Py_TYPE(descriptor)->tp_name) == "_Method" &&
      !entry_of(checked(PyObject_GenericGetDict(holder, nullptr)).ptr(), name)) {
    PyObject* const numpys = _PyType_Lookup(type->tp_base, name);
    item = unbox(checked(Py_TYPE(numpys)->tp_descr_get(numpys, holder, nullptr)));
    item.key += is_draw_key(item.key) ? 1 : 0;
    return;
  }
  const nb::object value = plain_attribute(holder, name);
  if (value) item = unbox(value);
  const bool is_stored =
      descriptor == nullptr || Py_TYPE(descriptor)->tp_descr_set == nullptr
          ? type->tp_dictoffset != 0
          : Py_IS_TYPE(descriptor, &PyMemberDescr_Type) &&
                reinterpret_cast<PyMemberDescrObject*>(descriptor)->d_member->flags == 0 &&
                reinterpret_cast<PyMemberDescrObject*>(descriptor)->d_member->type == T_OBJECT_EX;
  slot.is_writable = value && is_stored;
  // Hazard: a class with `__setattr__` sees each write.
  slot.is_writable &= type->tp_setattro == PyObject_GenericSetAttr;
}

void Heap::store(const Slot& slot, nb::handle value) {
  const auto& [place, holder, a, b] = slot.address;
  if (place == Place::Frame) return frame_.set(pointer_to<PyObject>(a), value);
  check_status(place == Place::Attribute
                   ? PyObject_GenericSetAttr(holder, pointer_to<PyObject>(a), value.ptr())
                   : PyDict_SetItem(holder, key_of(place, a, b).ptr(), value.ptr()));
}

void Heap::write_back() {
  for (const List* const list : lists_) {
    if (list->is_written != 0) write_back(*list);
  }
  // Boxing a view adds a slot, which is never written.
  for (std::size_t i = 0; i < slots_.size(); ++i) {  // NOLINT(modernize-loop-convert)
    if (slots_[i]->cell.is_written != 0) store(*slots_[i], box(slots_[i]->cell.item));
  }
  frame_.close();
}

void Heap::clear() {
  frame_.close();
  streams.clear();
  awaited = {};
  table_.assign(kFirstTableSize, nullptr);
  slots_.clear();
  lists_.clear();
  memory_.release();
  bytes_ = 0;
  or_park([&] { return held_.clear(), true; });
}

}  // namespace omnum::binding::loops
