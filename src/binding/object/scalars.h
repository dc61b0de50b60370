// Dtypes and scalars, to and from NumPy's and Python's.
#pragma once

#include <optional>

#include "array/array.h"
#include "binding/object/python.h"

namespace omnum::binding {

// C's `long`, which has 32 bits on Windows. The legacy random functions give it.
inline constexpr DType kLong = sizeof(long) == 8 ? DType::I64 : DType::I32;

void load_dtypes();

// Borrowed.
PyArray_Descr* descr_of(DType dtype);
// Nothing unless it is ours in every respect: not swapped, with no metadata, and the C type that NumPy names by that size.
std::optional<DType> dtype_of(PyArray_Descr* descr);

// Python's float or NumPy's float64. PyFloat_AS_DOUBLE reads either.
inline bool is_double(PyObject* object) {
  return PyFloat_CheckExact(object) || Py_IS_TYPE(object, &PyDoubleArrType_Type);
}

nb::object to_numpy(const Scalar& scalar);

// A NumPy scalar of one of our dtypes, or a Python number whose integer part fits 64 bits.
std::optional<array::Operand> scalar_operand(nb::handle object);

// Converts a number as `array[i] = number` does, with the same errors and warnings.
Scalar pack(nb::handle number, DType dtype);

}  // namespace omnum::binding
