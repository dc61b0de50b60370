#include "binding/loops/runtime/grid.h"

#include <array>

#include "binding/object/array_object.h"
#include "binding/object/boundary.h"

namespace omnum::binding::loops {
namespace {

Grid& grid_in(PyObject* object) { return *reinterpret_cast<Grid*>(object); }

PyObject* next_point(PyObject* self) {
  Grid& grid = grid_in(self);
  if (grid.index == grid.count) return nullptr;
  return guarded([&] {
    const std::span<PyObject*> axes = items_of(grid.axes);
    nb::object point = checked(PyTuple_New(std::ssize(axes)));
    Word rest = grid.index++;
    for (Word axis = std::ssize(axes); axis-- > 0;) {
      const Word length = PySequence_Size(axes[axis]);
      PyTuple_SET_ITEM(point.ptr(), axis,
                       checked(PySequence_GetItem(axes[axis], rest % length)).release().ptr());
      rest /= length;
    }
    return grid.array == Py_None ? point
                                 : nb::make_tuple(point, checked(PyObject_GetItem(grid.array, point.ptr())));
  });
}

void free_grid(PyObject* self) {
  Py_DECREF(grid_in(self).axes);
  Py_DECREF(grid_in(self).array);
  free_instance(self);
}

PyTypeObject* grid_type() {
  static std::array slots{slot(Py_tp_iter, PyObject_SelfIter), slot(Py_tp_iternext, next_point),
                          slot(Py_tp_dealloc, free_grid), PyType_Slot{}};
  static PyTypeObject* const type =
      make_type("omnum._native.Grid", sizeof(Grid), Py_TPFLAGS_IMMUTABLETYPE, slots.data());
  return type;
}

nb::object make_grid(const nb::list& axes, nb::handle array) {
  Word count = 1;
  for (const nb::handle axis : axes) {
    const Word length = PySequence_Size(axis.ptr());
    if (length < 0) PyErr_Clear();
    if (length < 0 || __builtin_mul_overflow(count, length, &count)) return {};
  }
  if (axes.empty() || axes.size() > kMostAxes) return {};
  nb::object all = checked(PyList_AsTuple(axes.ptr()));
  nb::object result = checked(grid_type()->tp_alloc(grid_type(), 0));
  grid_in(result.ptr()) = {grid_in(result.ptr()).header, all.release().ptr(), array.inc_ref().ptr(), 0,
                           count};
  return result;
}

nb::object grid_of_shape(std::span<PyObject* const> extents, nb::handle array) {
  nb::list axes;
  for (PyObject* const extent : extents) {
    if (!PyLong_CheckExact(extent) || nb::handle(extent) < nb::int_(0)) return {};
    axes.append(nb::handle(reinterpret_cast<PyObject*>(&PyRange_Type))(nb::handle(extent)));
  }
  return make_grid(axes, array);
}

nb::object grid_of_product(const Call& call) {
  Word repeat = 1;
  if (call.size() > call.positional &&
      (call.keywords().size() > 1 || !equals(call.keywords()[0], "repeat") ||
       !nb::try_cast(nb::handle(call.values[call.positional]), repeat, false) || repeat > kMostAxes))
    return {};
  nb::list axes;
  for (Word i = 0; i < repeat; ++i) {
    for (PyObject* const axis : std::span(call.values, call.positional)) {
      if (!PyRange_Check(axis) && !is_list_or_tuple(axis) && !is_array(axis) && !PyArray_CheckExact(axis))
        return {};
      axes.append(PyRange_Check(axis) ? nb::borrow(axis) : checked(PySequence_Tuple(axis)));
    }
  }
  return make_grid(axes, Py_None);
}

}  // namespace

bool is_grid(nb::handle object) { return Py_IS_TYPE(object.ptr(), grid_type()); }

nb::object grid_for(nb::handle function, const Call& call) {
  const auto find = [](const char* module, const char* name) {
    return nb::getattr(nb::module_::import_(module), name).release();
  };
  static const std::array known{find("itertools", "product"), find("numpy", "ndindex"),
                                find("numpy", "ndenumerate")};
  if (function.is(known[0])) return grid_of_product(call);
  if (call.names != nullptr || call.positional == 0) return {};
  const std::span arguments(call.values, call.positional);
  const bool is_alone = arguments.size() == 1;
  if (function.is(known[1]))
    return grid_of_shape(is_alone && PyTuple_CheckExact(arguments[0]) ? items_of(arguments[0]) : arguments,
                         Py_None);
  if (!function.is(known[2]) || !is_alone || (!is_array(arguments[0]) && !PyArray_CheckExact(arguments[0])))
    return {};
  const nb::object shape = nb::getattr(arguments[0], "shape");
  return grid_of_shape(items_of(shape), arguments[0]);
}

}  // namespace omnum::binding::loops
