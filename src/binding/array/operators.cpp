// Python's operators. Where native code refuses, the same operator runs on host views, so that other types
// get the turn that an ndarray would give them.
#include "array/elementwise.h"
#include "array/promotion.h"
#include "array/reductions.h"
#include "array/views.h"
#include "binding/array/slots.h"
#include "binding/functions/function.h"
#include "binding/functions/ufuncs.h"
#include "binding/interop/imports.h"
#include "binding/object/scalars.h"
#include "runtime/policy.h"

namespace omnum::binding {
namespace {

// `name` is the function in the `operator` module. With `in_place`, the first operand is the target.
template <class Run> PyObject* run_operator(const char* name, std::span<PyObject* const> operands,
                                            bool in_place, const Run& run) {
  return guarded([&] {
    Refusal refusal = Refusal::Unsupported;
    caller::StatementPart part(operands, !in_place);
    Reader read(refusal, &part);
    if (nb::object result = attempt(refusal, [&] { return run(read); }))
      return part.finish(std::move(result));
    static const nb::handle operators = nb::module_::import_("operator").release();
    const nb::str text(name);
    return part.finish(fall_back(nb::getattr(operators, text), {operands.data(), operands.size()},
                                 {text, in_place ? Role::Writes : Role::Pure, refusal, false, 1}));
  });
}

PyObject* apply_operator(Op op, const char* name, std::span<PyObject* const> operands, bool in_place) {
  return run_operator(name, operands, in_place, [&](Reader& read) {
    return apply_ufunc(read, op, operands, in_place ? operands[0] : nullptr);
  });
}

template <std::size_t size> struct Name {
  consteval Name(const char (&literal)[size]) { std::copy_n(literal, size, text); }
  char text[size]{};
};

template <Op op, Name name> PyObject* unary(PyObject* a) {
  return apply_operator(op, name.text, {&a, 1}, false);
}

// The name is that of the in-place form, which is the plain one's with an "i" before it.
template <Op op, Name name, bool in_place> PyObject* binary(PyObject* a, PyObject* b) {
  // Hazard: a stand-in for a scalar is not changed in place.
  if (in_place && is_array(a) && object_of(a).is_stand_in) return binary<op, name, false>(a, b);
  return apply_operator(op, in_place ? name.text : name.text + 1, {{a, b}}, in_place);
}
template <Op op, Name name> PyObject* bitwise(PyObject* a, PyObject* b) {
  return apply_operator(op, name.text, {{a, b}}, false);
}

// Of an Array, or of an ndarray whose operator we have taken.
std::optional<DType> dtype_of_array(nb::handle object) {
  if (is_array(object)) return object_of(object).array.dtype;
  return can_import_operand(object) ? dtype_of(PyArray_DESCR(as_ndarray(object))) : std::nullopt;
}

// The operator takes shortcuts that the ufunc has only for real numbers, and its warnings name them.
Op power_operation(nb::handle base, nb::handle exponent) {
  if (!is_inexact(dtype_of_array(base).value_or(DType::Bool))) return Op::Power;
  if (PyFloat_CheckExact(exponent.ptr()))
    return PyFloat_AS_DOUBLE(exponent.ptr()) == 0.5 ? Op::Sqrt : Op::Power;
  const std::int64_t value = PyLong_CheckExact(exponent.ptr()) ? integer_of(exponent).value_or(0) : 0;
  if (value == -1) return Op::Reciprocal;
  return value == 2 ? Op::Square : Op::Power;
}

bool is_large_and_complex(nb::handle base) {
  return is_array(base) && kind_of(object_of(base).array.dtype) == kComplex &&
         policy::is_large(object_of(base).array.size());
}

template <bool in_place> PyObject* power(PyObject* a, PyObject* b, PyObject* modulus) {
  if (modulus != Py_None) Py_RETURN_NOTIMPLEMENTED;
  const std::array operands{a, b};
  // Complex powers are composed, so the ufunc's wrapper has them.
  if (!in_place && is_large_and_complex(a) && (is_array(b) || PyArray_CheckExact(b) || scalar_operand(b)) &&
      power_operation(a, b) == Op::Power)
    return guarded([&] { return call_python(wrapper_named("power"), {operands.data(), operands.size()}); });
  return run_operator(in_place ? "ipow" : "pow", operands, in_place, [&](Reader& read) {
    // The dtype of a boolean's square differs between NumPy's versions.
    read.require(dtype_of_array(a) != DType::Bool || integer_of(b) != 2);
    const Op op = power_operation(a, b);
    return apply_ufunc(read, op, std::span(operands).first(info(op).arity), in_place ? a : nullptr);
  });
}

template <bool in_place> PyObject* matmul(PyObject* a, PyObject* b) {
  static const Native multiply = find_native("matmul");
  const std::array operands{a, b, a};
  return run_operator(in_place ? "imatmul" : "matmul", std::span(operands).first(2), in_place,
                      [&](Reader& read) { return multiply(read, {operands.data(), in_place ? 3U : 2U}); });
}

PyObject* compare(PyObject* a, PyObject* b, int how) {
  constexpr std::pair<Op, const char*> kComparisons[] = {{Op::Less, "lt"},    {Op::LessEqual, "le"},
                                                         {Op::Equal, "eq"},   {Op::NotEqual, "ne"},
                                                         {Op::Greater, "gt"}, {Op::GreaterEqual, "ge"}};
  static_assert(Py_LT == 0 && Py_GE == 5);
  return apply_operator(kComparisons[how].first, kComparisons[how].second, {{a, b}}, false);
}

// `value in a` is `(a == value).any()`.
int contains(PyObject* self, PyObject* value) {
  const nb::object found = nb::steal(run_operator("contains", {{self, value}}, false, [&](Reader& read) {
    const std::array operands{array::Operand(array_of(self)), read.operand(value)};
    const Context* const given = read.context();
    const std::optional<DType> dtype =
        given != nullptr ? array::loop_dtype(Op::Equal, operands) : std::nullopt;
    if (!dtype) return nb::object();
    Context context = *given;
    context.is_read_at_once = true;
    const Array equal = array::apply(context, Op::Equal, *dtype, operands);
    return nb::object(
        nb::bool_(array::item(array::any(context, equal, {all_axes(equal.rank())})).as<bool>()));
  }));
  return found ? PyObject_IsTrue(found.ptr()) : -1;
}

}  // namespace

Slots operator_slots() {
  return {
      slot(Py_nb_negative, unary<Op::Negative, "neg">),
      slot(Py_nb_positive, unary<Op::Positive, "pos">),
      slot(Py_nb_absolute, unary<Op::Absolute, "abs">),
      slot(Py_nb_invert, unary<Op::Invert, "invert">),
      slot(Py_nb_add, binary<Op::Add, "iadd", false>),
      slot(Py_nb_inplace_add, binary<Op::Add, "iadd", true>),
      slot(Py_nb_subtract, binary<Op::Subtract, "isub", false>),
      slot(Py_nb_inplace_subtract, binary<Op::Subtract, "isub", true>),
      slot(Py_nb_multiply, binary<Op::Multiply, "imul", false>),
      slot(Py_nb_inplace_multiply, binary<Op::Multiply, "imul", true>),
      slot(Py_nb_true_divide, binary<Op::Divide, "itruediv", false>),
      slot(Py_nb_inplace_true_divide, binary<Op::Divide, "itruediv", true>),
      slot(Py_nb_floor_divide, binary<Op::FloorDivide, "ifloordiv", false>),
      slot(Py_nb_inplace_floor_divide, binary<Op::FloorDivide, "ifloordiv", true>),
      slot(Py_nb_remainder, binary<Op::Remainder, "imod", false>),
      slot(Py_nb_inplace_remainder, binary<Op::Remainder, "imod", true>),
      slot(Py_nb_lshift, binary<Op::LeftShift, "ilshift", false>),
      slot(Py_nb_inplace_lshift, binary<Op::LeftShift, "ilshift", true>),
      slot(Py_nb_rshift, binary<Op::RightShift, "irshift", false>),
      slot(Py_nb_inplace_rshift, binary<Op::RightShift, "irshift", true>),
      slot(Py_nb_xor, binary<Op::BitwiseXor, "ixor", false>),
      slot(Py_nb_inplace_xor, binary<Op::BitwiseXor, "ixor", true>),
      slot(Py_nb_and, bitwise<Op::BitwiseAnd, "and_">),
      slot(Py_nb_inplace_and, binary<Op::BitwiseAnd, "iand", true>),
      slot(Py_nb_or, bitwise<Op::BitwiseOr, "or_">),
      slot(Py_nb_inplace_or, binary<Op::BitwiseOr, "ior", true>),
      slot(Py_nb_power, power<false>),
      slot(Py_nb_inplace_power, power<true>),
      slot(Py_nb_matrix_multiply, matmul<false>),
      slot(Py_nb_inplace_matrix_multiply, matmul<true>),
      slot(Py_tp_richcompare, compare),
      slot(Py_sq_contains, contains),
  };
}

}  // namespace omnum::binding
