#include "binding/array/flags.h"

#include <array>

#include "binding/object/array_object.h"

namespace omnum::binding {
namespace {

struct FlagsObject {
  PyObject header;
  PyObject* array;
};

// The reference is never dropped.
PyTypeObject* flags_class = nullptr;

PyObject*& owner_of(PyObject* self) { return reinterpret_cast<FlagsObject*>(self)->array; }

void deallocate(PyObject* self) {
  Py_XDECREF(owner_of(self));
  free_instance(self);
}

template <bool (*test)(const Layout&)> PyObject* of_layout(PyObject* self, void* /*closure*/) {
  return PyBool_FromLong(test(object_of(owner_of(self)).array.layout));
}
PyObject* is_writeable(PyObject* self, void* /*closure*/) {
  return PyBool_FromLong(object_of(owner_of(self)).array.writeable);
}
PyObject* owner(PyObject* self, void* /*closure*/) { return Py_NewRef(owner_of(self)); }

}  // namespace

nb::object flags(nb::handle array) {
  nb::object self = checked(flags_class->tp_alloc(flags_class, 0));
  owner_of(self.ptr()) = array.inc_ref().ptr();
  return self;
}

void bind_flags(nb::module_& module) {
  static PyGetSetDef attributes[] = {{"c_contiguous", of_layout<is_c_contiguous>},
                                     {"contiguous", of_layout<is_c_contiguous>},
                                     {"f_contiguous", of_layout<is_f_contiguous>},
                                     {"writeable", is_writeable},
                                     {"_array", owner},
                                     {}};
  std::array slots{slot(Py_tp_dealloc, deallocate), slot(Py_tp_getset, attributes), PyType_Slot{}};
  flags_class = make_type("omnum._native.Flags", sizeof(FlagsObject),
                          Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots.data());
  module.attr("Flags") = nb::handle(reinterpret_cast<PyObject*>(flags_class));
  module.def("set_flags_class", [](const nb::type_object& subclass) {
    flags_class = reinterpret_cast<PyTypeObject*>(subclass.inc_ref().ptr());
  });
}

}  // namespace omnum::binding
