#include "binding/object/scalars.h"

#include <numpy/arrayscalars.h>

#include <array>

namespace omnum::binding {
namespace {

constexpr std::array<int, kDTypeCount> kTypeNumbers{
    NPY_BOOL,  NPY_INT8,   NPY_UINT8,   NPY_INT16,   NPY_UINT16,  NPY_INT32,     NPY_UINT32,
    NPY_INT64, NPY_UINT64, NPY_FLOAT16, NPY_FLOAT32, NPY_FLOAT64, NPY_COMPLEX64, NPY_COMPLEX128};
std::array<PyArray_Descr*, kDTypeCount> descrs;

// Each of these scalar types has its value in the same place.
void* value_in(nb::handle scalar) { return &PyArrayScalar_VAL(scalar.ptr(), Double); }

std::optional<array::Operand> integer_operand(nb::handle object) {
  int overflow = 0;
  const std::int64_t value = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
  if (overflow == 0) return array::Operand(Scalar::of(value), true);
  const std::uint64_t large = PyLong_AsUnsignedLongLong(object.ptr());
  if (PyErr_Occurred() == nullptr) return array::Operand(Scalar::of(large), true);
  PyErr_Clear();
  return std::nullopt;
}

}  // namespace

void load_dtypes() {
  for (std::size_t i = 0; i < kDTypeCount; ++i) descrs[i] = PyArray_DescrFromType(kTypeNumbers[i]);
}

PyArray_Descr* descr_of(DType dtype) { return descrs[index_of(dtype)]; }

std::optional<DType> dtype_of(PyArray_Descr* descr) {
  for (std::size_t i = kDTypeCount; i-- > 0;) {
    if (descr->type_num != kTypeNumbers[i]) continue;
    const bool is_plain =
        descr == descrs[i] || (PyArray_ISNBO(descr->byteorder) && PyDataType_METADATA(descr) == nullptr &&
                               !PyDataType_HASFIELDS(descr));
    if (is_plain) return static_cast<DType>(i);
  }
  return std::nullopt;
}

nb::object to_numpy(const Scalar& scalar) {
  if (scalar.dtype == DType::Bool)
    return nb::borrow(scalar.all_bits_zero() ? PyArrayScalar_False : PyArrayScalar_True);
  PyTypeObject* type = descr_of(scalar.dtype)->typeobj;
  nb::object result = checked(type->tp_alloc(type, 0));
  scalar.store(value_in(result));
  return result;
}

std::optional<array::Operand> scalar_operand(nb::handle object) {
  PyObject* const raw = object.ptr();
  if (PyFloat_CheckExact(raw)) return array::Operand(Scalar::of(PyFloat_AS_DOUBLE(raw)), true);
  if (PyLong_CheckExact(raw)) return integer_operand(object);
  if (PyBool_Check(raw)) return Scalar::of(raw == Py_True);
  for (std::size_t i = kDTypeCount; i-- > 0;) {
    if (Py_TYPE(raw) == descrs[i]->typeobj) return Scalar::load(static_cast<DType>(i), value_in(object));
  }
  if (!PyComplex_CheckExact(raw)) return std::nullopt;
  return array::Operand(Scalar::of(Complex<double>{PyComplex_RealAsDouble(raw), PyComplex_ImagAsDouble(raw)}),
                        true);
}

Scalar pack(nb::handle number, DType dtype) {
  Scalar result{{}, dtype};
  check_status(PyArray_Pack(descr_of(dtype), result.data(), number.ptr()));
  return result;
}

}  // namespace omnum::binding
