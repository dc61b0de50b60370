#include "binding/interop/hooks.h"

#include <algorithm>
#include <array>
#include <utility>

#include "binding/interop/entry_points.h"
#include "binding/interop/exports.h"
#include "binding/interop/foreign_caller.h"
#include "binding/interop/imports.h"
#include "binding/interop/structured.h"
#include "binding/object/boundary.h"
#include "runtime/policy.h"

namespace omnum::binding {
namespace {

// `as_strided` keeps the array whose address it takes, and masked arrays only compare two. NumPy's other Python code may
// pass one on.
bool is_asked_harmlessly() {
  PyObject* const globals = PyEval_GetGlobals();
  const nb::handle name = globals != nullptr ? PyDict_GetItemString(globals, "__name__") : nullptr;
  return name && (equals(name, "numpy.lib._stride_tricks_impl") || equals(name, "numpy.ma.core"));
}

PyObject* get_address(PyObject* ndarray, void* closure) {
  Lease* const lease = lease_behind(ndarray);
  const auto share = [&] {
    // Hazard: strides that are given to a host view may lead past its own bytes.
    if (lease->memory) lease->memory->widen();
    // Hazard: an address that is taken through a host view lasts as long as the buffer.
    if (lease->memory && !is_asked_harmlessly()) lease->memory->make_permanent();
  };
  if (lease != nullptr && guarded_status(share) < 0) return nullptr;
  const auto& original = *static_cast<const PyGetSetDef*>(closure);
  return original.get(ndarray, original.closure);
}

binaryfunc plain_subscript = nullptr;

PyObject* field_of(PyObject* records, PyObject* name) {
  return guarded([&] {
    nb::object field = checked(plain_subscript(records, name));
    return can_import(field) ? import_ndarray(std::move(field)) : field;
  });
}

PyObject* subscript(PyObject* table, PyObject* index) {
  if (PyUnicode_CheckExact(index) && is_our_field(table, index) && !is_called_by_foreign_code())
    return field_of(table, index);
  // NumPy would fetch a large index from its device, and its result would go back there. The table is less to move.
  constexpr std::int64_t kLeastIndex = 100'000;
  const Array* const positions = is_array(index) ? &array_of(index) : nullptr;
  if (positions == nullptr || kind_of(positions->dtype) != kInteger || positions->size() < kLeastIndex ||
      !can_import(table) || PyArray_SIZE(as_ndarray(table)) > positions->size())
    return plain_subscript(table, index);
  return guarded([&] {
    // Nobody can change a copy, so the lookup may wait and fuse.
    const nb::object copy = import_ndarray(checked(PyArray_NewCopy(as_ndarray(table), NPY_KEEPORDER)));
    return checked(PyObject_GetItem(copy.ptr(), index));
  });
}

using FastMethod = PyObject* (*)(PyObject*, PyObject* const*, Py_ssize_t, PyObject*);
FastMethod plain_dot = nullptr;

PyObject* dot(PyObject* self, PyObject* const* values, Py_ssize_t count, PyObject* names) {
  if (count != 1 || names != nullptr || !is_array(values[0]) ||
      !policy::is_large(array_of(values[0]).size()) || !can_import(self))
    return plain_dot(self, values, count, names);
  return guarded([&] { return import_ndarray(nb::borrow(self)).attr("dot")(nb::handle(values[0])); });
}

FastMethod plain_view = nullptr;

PyObject* view(PyObject* self, PyObject* const* values, Py_ssize_t count, PyObject* names) {
  const std::span given(values, Call{values, static_cast<std::size_t>(count), names}.size());
  std::array<PyObject*, 2> changed{};
  if (given.size() > changed.size()) return plain_view(self, values, count, names);
  std::ranges::replace_copy(given, changed.begin(), reinterpret_cast<PyObject*>(array_type),
                            reinterpret_cast<PyObject*>(&PyArray_Type));
  return plain_view(self, changed.data(), count, names);
}

// `numpy.asarray(x)` holds a memoryview, which NumPy takes for read-only unless it is contiguous. Its lease knows better.
bool hold_lease_itself(PyObject* ndarray) {
  while (PyArray_BASE(as_ndarray(ndarray)) != nullptr && PyArray_Check(PyArray_BASE(as_ndarray(ndarray))))
    ndarray = PyArray_BASE(as_ndarray(ndarray));
  PyObject*& base = reinterpret_cast<PyArrayObject_fields*>(ndarray)->base;
  Lease* const lease = base != nullptr && PyMemoryView_Check(base) ? lease_behind(base) : nullptr;
  if (lease == nullptr) return false;
  const nb::object memoryview = nb::steal(std::exchange(base, Py_NewRef(&lease->header)));
  return true;
}

PyCFunctionWithKeywords plain_setflags = nullptr;

PyObject* setflags(PyObject* self, PyObject* values, PyObject* keywords) {
  PyObject* const result = plain_setflags(self, values, keywords);
  if (result != nullptr || PyErr_ExceptionMatches(PyExc_ValueError) == 0) return result;
  nb::python_error refusal;
  if (hold_lease_itself(self)) return plain_setflags(self, values, keywords);
  return refusal.restore(), nullptr;
}

// Gives the method that it replaces, or null if this NumPy's has another form.
template <class Method> Method replace_ndarray_method(const char* name, Method method) {
  constexpr int kForm = (std::is_same_v<Method, FastMethod> ? METH_FASTCALL : METH_VARARGS) | METH_KEYWORDS;
  PyObject* const found = PyDict_GetItemString(PyArray_Type.tp_dict, name);
  if (found == nullptr || !Py_IS_TYPE(found, &PyMethodDescr_Type)) return nullptr;
  PyMethodDef*& definition = reinterpret_cast<PyMethodDescrObject*>(found)->d_method;
  if (definition->ml_flags != kForm) return nullptr;
  definition = new PyMethodDef(*definition);
  return reinterpret_cast<Method>(
      reinterpret_cast<void (*)()>(std::exchange(definition->ml_meth, as_method(method))));
}

vectorcallfunc plain_issubclass = nullptr;

PyObject* is_subclass(PyObject* builtin, PyObject* const* values, std::size_t flagged_count,
                      PyObject* names) {
  PyObject* const answer = plain_issubclass(builtin, values, flagged_count, names);
  if (answer != Py_False || values[0] != reinterpret_cast<PyObject*>(array_type)) return answer;
  Py_DECREF(answer);
  const std::array changed{reinterpret_cast<PyObject*>(&PyArray_Type), values[1]};
  return plain_issubclass(builtin, changed.data(), changed.size(), nullptr);
}

// These references are never dropped.
nb::handle watched_names, adapt_class;
vectorcallfunc plain_build_class = nullptr;

// It runs no Python code of its own around the class's body, so a metaclass finds the frames that it expects.
PyObject* build_class(PyObject* builtin, PyObject* const* values, std::size_t flagged_count,
                      PyObject* names) {
  PyObject* const made = plain_build_class(builtin, values, flagged_count, names);
  if (made == nullptr || !PyType_Check(made) || reinterpret_cast<PyTypeObject*>(made)->tp_dict == nullptr)
    return made;
  return guarded([&] {
    nb::object type = nb::steal(made);
    const auto members = nb::borrow<nb::dict>(reinterpret_cast<PyTypeObject*>(made)->tp_dict);
    // SWIG's proxy classes make new builtins for their methods.
    for (const nb::list all = members.values(); PyObject* member : items_of(all)) {
      if (PyInstanceMethod_Check(member)) intercept(member);
    }
    if (std::ranges::any_of(items_of(watched_names),
                            [&](PyObject* name) { return members.contains(nb::handle(name)); }))
      adapt_class(type);
    return type;
  });
}

template <int type_number, binaryfunc PyNumberMethods::* slot> void leave_to_our_operator() {
  PyNumberMethods* const methods = PyArray_DescrFromType(type_number)->typeobj->tp_as_number;
  static const binaryfunc plain = std::exchange(methods->*slot, [](PyObject* left, PyObject* right) {
    return is_array(right) ? Py_NewRef(Py_NotImplemented) : plain(left, right);
  });
}

// The same for an ndarray and a matrix, but for no other subclass, which may want its turn.
template <binaryfunc PyNumberMethods::* slot> void leave_arrays_to_our_operator() {
  static auto* const matrix =
      reinterpret_cast<PyTypeObject*>(nb::getattr(nb::module_::import_("numpy"), "matrix").ptr());
  static const binaryfunc plain = PyArray_Type.tp_as_number->*slot;
  const binaryfunc shortened = [](PyObject* left, PyObject* right) {
    const bool is_ours = is_array(right) && (PyArray_CheckExact(left) || Py_IS_TYPE(left, matrix));
    return is_ours ? Py_NewRef(Py_NotImplemented) : plain(left, right);
  };
  for (PyTypeObject* type : {&PyArray_Type, matrix}) {
    if (type->tp_as_number->*slot == plain) type->tp_as_number->*slot = shortened;
  }
}

template <binaryfunc PyNumberMethods::*... slots> void leave_to_our_operators() {
  (leave_to_our_operator<NPY_FLOAT64, slots>(), ...);
  (leave_to_our_operator<NPY_FLOAT32, slots>(), ...);
  (leave_to_our_operator<NPY_INT64, slots>(), ...);
  (leave_to_our_operator<NPY_COMPLEX128, slots>(), ...);
  (leave_arrays_to_our_operator<slots>(), ...);
}

}  // namespace

void watch_ndarray_addresses() {
  if (plain_setflags == nullptr) plain_setflags = replace_ndarray_method("setflags", setflags);
  for (const char* name : {"ctypes", "__array_interface__", "__array_struct__"}) {
    PyObject* const found = PyDict_GetItemString(PyArray_Type.tp_dict, name);
    if (found == nullptr || !Py_IS_TYPE(found, &PyGetSetDescr_Type)) continue;
    PyGetSetDef*& definition = reinterpret_cast<PyGetSetDescrObject*>(found)->d_getset;
    if (definition->get != get_address)
      definition =
          new PyGetSetDef{definition->name, get_address, definition->set, definition->doc, definition};
  }
}

void convert_ndarray_indices() {
  static const Library* numpy = nullptr;
  if (numpy != nullptr) return;
  numpy = new Library{.intent = Intent::Read};
  for (PyTypeObject* type : {&PyArray_Type, &PyArrayIter_Type}) intercept_subscripts(type, *numpy);
  plain_subscript = std::exchange(PyArray_Type.tp_as_mapping->mp_subscript, subscript);
}

void take_ndarray_products() {
  if (plain_dot == nullptr) plain_dot = replace_ndarray_method("dot", dot);
}

void let_type_pass_for_ndarray() {
  if (plain_view == nullptr) plain_view = replace_ndarray_method("view", view);
  const nb::object builtin = nb::module_::import_("builtins").attr("issubclass");
  if (plain_issubclass != nullptr || !PyCFunction_Check(builtin.ptr())) return;
  plain_issubclass = reinterpret_cast<PyCFunctionObject*>(builtin.ptr())->vectorcall;
  if (plain_issubclass != nullptr) redirect_builtin(builtin, is_subclass);
}

void shorten_arithmetic() {
  leave_to_our_operators<&PyNumberMethods::nb_add, &PyNumberMethods::nb_subtract,
                         &PyNumberMethods::nb_multiply, &PyNumberMethods::nb_true_divide>();
}

void watch_new_classes(nb::tuple names, nb::callable adapt) {
  watched_names = names.release();
  adapt_class = adapt.release();
  const nb::object builtin = nb::module_::import_("builtins").attr("__build_class__");
  if (plain_build_class != nullptr || !PyCFunction_Check(builtin.ptr())) return;
  plain_build_class = reinterpret_cast<PyCFunctionObject*>(builtin.ptr())->vectorcall;
  if (plain_build_class != nullptr) redirect_builtin(builtin, build_class);
}

}  // namespace omnum::binding
