#include "binding/loops/runtime/frame.h"

#include <frameobject.h>

#include <algorithm>
#include <utility>

namespace omnum::binding::loops {

nb::handle FrameVariables::mapping() {
#if PY_VERSION_HEX >= 0x030B0000
  if (!mapping_) mapping_ = checked(PyFrame_GetLocals(PyEval_GetFrame()));
#else
  if (!mapping_) mapping_ = checked(Py_XNewRef(PyEval_GetLocals()));
#endif
  return mapping_;
}

nb::object FrameVariables::get(nb::handle name) {
  if (PyDict_CheckExact(mapping().ptr())) return nb::borrow(PyDict_GetItem(mapping_.ptr(), name.ptr()));
  return PySequence_Contains(mapping_.ptr(), name.ptr()) == 1 ? nb::object(mapping_[name]) : nb::object();
}

void FrameVariables::set(nb::handle name, nb::handle value) {
  check_status(PyObject_SetItem(mapping().ptr(), name.ptr(), value.ptr()));
  is_changed_ = true;
}

void FrameVariables::close() {
  [[maybe_unused]] const nb::object mapping = std::move(mapping_);
  [[maybe_unused]] const bool is_changed = std::exchange(is_changed_, false);
#if PY_VERSION_HEX < 0x030D0000
  if (!mapping) return;
  if (is_changed) PyFrame_LocalsToFast(PyEval_GetFrame(), 0);
  // The frame keeps its snapshot, which would keep alive each array that a variable now has. A function that uses the
  // snapshot itself may have put more in it.
  const nb::object code = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetCode(PyEval_GetFrame())));
  const auto uses_snapshot = [](PyObject* name) {
    return PyUnicode_GET_LENGTH(name) <= 6 &&
           (equals(name, "locals") || equals(name, "exec") || equals(name, "vars"));
  };
  if (Py_REFCNT(mapping.ptr()) == 2 &&
      std::ranges::none_of(items_of(reinterpret_cast<PyCodeObject*>(code.ptr())->co_names), uses_snapshot))
    PyDict_Clear(mapping.ptr());
#endif
}

}  // namespace omnum::binding::loops
