// The type omnum.Array: its attributes and its exports. The Python package adds ndarray's other methods.
#include "array/views.h"
#include "binding/array/flags.h"
#include "binding/array/slots.h"
#include "binding/functions/function.h"
#include "binding/interop/exports.h"
#include "binding/interop/imports.h"
#include "binding/object/scalars.h"

namespace omnum::binding {
namespace {

nb::object tuple_of(const Dims& values, std::int64_t factor) {
  nb::object result = checked(PyTuple_New(static_cast<Py_ssize_t>(values.size())));
  for (std::size_t i = 0; i < values.size(); ++i)
    items_of(result)[i] = nb::int_(values[i] * factor).release().ptr();
  return result;
}

nb::object shape(nb::handle self) { return tuple_of(array_of(self).shape(), 1); }
nb::object strides(nb::handle self) {
  return tuple_of(array_of(self).layout.strides, size_of(array_of(self).dtype));
}
nb::object dtype(nb::handle self) {
  return nb::borrow(reinterpret_cast<PyObject*>(descr_of(array_of(self).dtype)));
}
nb::object ndim(nb::handle self) { return nb::int_(array_of(self).rank()); }
nb::object size(nb::handle self) { return nb::int_(array_of(self).size()); }
nb::object itemsize(nb::handle self) { return nb::int_(size_of(array_of(self).dtype)); }
nb::object nbytes(nb::handle self) { return nb::int_(array_of(self).size() * size_of(array_of(self).dtype)); }
nb::object transpose(nb::handle self) {
  return wrap(array_of(self).viewed_as(array::transposed(array_of(self).layout)), self);
}
nb::object apparent_class(nb::handle /*self*/) {
  return nb::borrow(reinterpret_cast<PyObject*>(&PyArray_Type));
}

// Null if the array owns its memory.
nb::handle owner_of(nb::handle self) {
  const ArrayObject& object = object_of(self);
  return object.foreign ? PyArray_BASE(as_ndarray(object.foreign)) : object.root.ptr();
}
nb::object base(nb::handle self) { return owner_of(self) ? nb::borrow(owner_of(self)) : nb::none(); }

// NumPy's flags, as a snapshot.
nb::object flags_of(nb::handle self) {
  static std::max_align_t nowhere;
  const nb::object outline = describe(array_of(self), reinterpret_cast<std::byte*>(&nowhere));
  if (!owner_of(self)) PyArray_ENABLEFLAGS(as_ndarray(outline), NPY_ARRAY_OWNDATA);
  PyObject* const flags = PyObject_GetAttrString(outline.ptr(), "flags");
  PyArray_CLEARFLAGS(as_ndarray(outline), NPY_ARRAY_OWNDATA);
  return checked(flags);
}

void set_writeable(nb::handle self, bool writeable) {
  const ArrayObject& root = object_of(root_of(self));
  if (writeable && !array_of(self).writeable) {
    if (root.foreign && owner_of(root_of(self))) root.foreign.attr("view")().attr("setflags")(true);
    if (object_of(self).root && !root.array.writeable)
      raise(PyExc_ValueError, "cannot set WRITEABLE flag to True of this array");
  }
  array_of(self).writeable = writeable;
}

// NumPy sets it on a view, with its own checks, and we take the layout that results.
int set_layout(PyObject* self, PyObject* value, void* name) {
  return guarded_status([&] {
    const nb::object view = host_or_layout_only_view(self);
    check_status(PyObject_SetAttrString(view.ptr(), static_cast<const char*>(name), value));
    std::optional<Array> changed =
        can_import(view) ? locate(view, array_of(self).buffer, lease_of(view).start) : std::nullopt;
    if (!changed)
      raise(PyExc_TypeError,
            "an omnum array can't take that layout in place: use .view() or numpy.asarray()");
    array_of(self) = std::move(*changed);
  });
}

// For `resize` and `__setstate__`. A view of the array gives it only its layout.
void replace_contents(nb::handle self, nb::handle other) {
  if (!is_array(self) || !is_array(other))
    raise(PyExc_TypeError, "an omnum array can't take that dtype in place");
  if (array_of(other).buffer == array_of(self).buffer) {
    array_of(self).layout = array_of(other).layout;
    return;
  }
  if (owner_of(self) || object_of(self).foreign)
    raise(PyExc_ValueError, "cannot resize this array: it does not own its data");
  if (array_of(self).buffer.use_count() > 1) {
    raise(PyExc_ValueError,
          "cannot resize an array that references or is referenced by another array in this way");
  }
  ensure(!array_of(other).buffer->is_shared(), "new contents are shared");
  array_of(self) = array_of(other);
}

// When a buffer is refused, NumPy drops the error and asks for `__array_struct__`, which raises it again.
// Else Ctrl-C during `numpy.asarray(x)` would be lost.
thread_local PyObject* dropped_error = nullptr;

// That is how `ndarray(buffer=x)` and the `frombuffer` of NumPy and of PyTorch ask. They release the buffer at once, and
// go on using it. A memoryview asks for the format too, and a consumer that only copies does not ask to write.
bool is_for_bare_bytes(int flags) { return (flags & (PyBUF_WRITABLE | PyBUF_FORMAT)) == PyBUF_WRITABLE; }

int get_buffer(PyObject* self, Py_buffer* view, int flags) {
  view->obj = nullptr;
  Py_CLEAR(dropped_error);
  nb::object host;
  const int status = guarded_status([&] {
    try {
      host = handed_out_view(self);
      auto& memory = lease_of(host).memory;
      // Hazard: a consumer of bare bytes may keep their address.
      if (is_for_bare_bytes(flags) && memory && !memory->is_snapshot()) memory->make_permanent();
    } catch (const nb::python_error& error) {
      dropped_error = error.value().inc_ref().ptr();
      throw;
    }
  });
  return status < 0 ? status : PyObject_GetBuffer(host.ptr(), view, flags);
}

// These hand out an address, whose users can't be counted. The host view's hook then shares the buffer for good: see
// interop/hooks.cpp.
PyObject* get_raw_pointer(PyObject* self, void* name) {
  return guarded([&] {
    const auto* const text = static_cast<const char*>(name);
    if (const nb::object error = nb::steal(std::exchange(dropped_error, nullptr));
        error && text == std::string_view("__array_struct__")) {
      PyErr_SetObject(error.type().ptr(), error.ptr());
      throw nb::python_error();
    }
    return nb::getattr(host_view(self, Intent::Write), text);
  });
}

template <auto getter> PyGetSetDef attribute(const char* name, setter set = nullptr) {
  const auto get = [](PyObject* self, void* /*name*/) { return guarded([&] { return getter(self); }); };
  return {name, get, set, nullptr, const_cast<char*>(name)};
}
PyGetSetDef raw_pointer(const char* name) {
  return {name, get_raw_pointer, nullptr, nullptr, const_cast<char*>(name)};
}

Slots own_slots() {
  static PyGetSetDef attributes[] = {
      attribute<shape>("shape", set_layout),
      attribute<strides>("strides", set_layout),
      attribute<dtype>("dtype", set_layout),
      attribute<ndim>("ndim"),
      attribute<size>("size"),
      attribute<itemsize>("itemsize"),
      attribute<nbytes>("nbytes"),
      attribute<transpose>("T"),
      attribute<base>("base"),
      attribute<flags>("flags"),
      attribute<apparent_class>("__class__"),
      raw_pointer("ctypes"),
      raw_pointer("__array_interface__"),
      raw_pointer("__array_struct__"),
      {},
  };
  static PyMethodDef methods[] = {
      {"__array_ufunc__", as_method(array_ufunc), METH_FASTCALL | METH_KEYWORDS, nullptr},
      {"__array_function__", as_method(array_function), METH_FASTCALL, nullptr},
      {},
  };
  static PyMemberDef members[] = {{"__weaklistoffset__", T_PYSSIZET, sizeof(PyObject), READONLY, nullptr},
                                  {}};
  static char doc[] = "An array with NumPy's meaning, whose operations may be deferred and fused.";
  return {slot(Py_tp_dealloc, deallocate_array),
          slot(Py_tp_getset, attributes),
          slot(Py_tp_methods, methods),
          slot(Py_tp_members, members),
          slot(Py_bf_getbuffer, get_buffer),
          slot(Py_tp_hash, PyObject_HashNotImplemented),
          slot(Py_tp_doc, doc)};
}

// The base of Array's metaclass. It is compiled, since one call of `numpy.isscalar` compares the type thirty times.
nb::object make_base_of_metaclass() {
  const auto compare = [](PyObject* type, PyObject* other, int op) -> PyObject* {
    const bool is_alike = other == type || other == reinterpret_cast<PyObject*>(&PyArray_Type);
    return is_alike && (op == Py_EQ || op == Py_NE) ? PyBool_FromLong(op == Py_EQ)
                                                    : Py_NewRef(Py_NotImplemented);
  };
  const auto hash = [](PyObject* /*type*/) {
    return PyObject_Hash(reinterpret_cast<PyObject*>(&PyArray_Type));
  };
  std::array slots{slot(Py_tp_richcompare, +compare), slot(Py_tp_hash, +hash), PyType_Slot{}};
  PyType_Spec spec{"omnum._native.EqualToNdarray", 0, 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
                   slots.data()};
  return checked(PyType_FromSpecWithBases(&spec, reinterpret_cast<PyObject*>(&PyType_Type)));
}

}  // namespace

void bind_array(nb::module_& module) {
  Slots slots;
  for (const Slots& group : {own_slots(), operator_slots(), indexing_slots()})
    slots.insert(slots.end(), group.begin(), group.end());
  slots.push_back({});
  array_type = make_type("omnum.Array", sizeof(ArrayObject), Py_TPFLAGS_DEFAULT, slots.data());
  create_lease_type();
  bind_flags(module);
  module.attr("Array") = nb::handle(reinterpret_cast<PyObject*>(array_type));
  module.attr("EqualToNdarray") = make_base_of_metaclass();
  // The metaclass adds no field, so the type can take it afterwards. Python 3.12 is the first that could make it with one.
  module.def("set_metaclass", [](const nb::type_object& metaclass) {
    Py_SET_TYPE(array_type, reinterpret_cast<PyTypeObject*>(metaclass.inc_ref().ptr()));
  });
  module.def("flags_of", [](nb::handle array) { return flags_of(checked_array(array)); });
  module.def("set_writeable",
             [](nb::handle array, bool writeable) { set_writeable(checked_array(array), writeable); });
  module.def("replace_contents", replace_contents);
}

}  // namespace omnum::binding
