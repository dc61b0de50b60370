// The ufuncs of scipy.special as operations of ours: see ir/lent_ops.def.
//
// Each stays the object that it was. Only its `vectorcall` is ours, which gives all that it does not take to NumPy's.
#include <algorithm>
#include <unordered_map>

#include "binding/caller/bytecode.h"
#include "binding/functions/numpy_loops.h"
#include "binding/functions/ufuncs.h"
#include "binding/interop/foreign_caller.h"
#include "binding/object/parts.h"
#include "runtime/policy.h"

#define NO_IMPORT_UFUNC
#include <numpy/ufuncobject.h>

namespace omnum::binding {
namespace {

struct Lent {
  Op op;
  vectorcallfunc plain;
  // Its loop for float64 is listed first, so NumPy picks that wherever an operand is a Python number.
  bool widens_numbers;
};

std::unordered_map<PyObject*, Lent>& lent_ufuncs() {
  static auto& all = *new std::unordered_map<PyObject*, Lent>;
  return all;
}

// False while SciPy reports errors, for which its loops call into Python.
bool are_silent = true;

bool is_large_ndarray(PyObject* value) {
  return PyArray_CheckExact(value) && policy::is_large(PyArray_SIZE(as_ndarray(value)));
}

// NotImplemented if it is NumPy's.
nb::object apply(const Lent& lent, Call call, bool has_arrays) {
  if (!has_arrays && !caller::is_users_code()) return nb::borrow(Py_NotImplemented);
  const Op op = lent.op;
  std::vector<nb::object> widened;
  std::vector<PyObject*> values;
  for (std::size_t i = 0; lent.widens_numbers && i < std::min<std::size_t>(call.positional, info(op).arity);
       ++i) {
    if (!PyFloat_CheckExact(call.values[i]) && !PyLong_CheckExact(call.values[i])) continue;
    if (values.empty()) values.assign(call.values, call.values + call.size());
    values[i] = widened
                    .emplace_back(
                        nb::handle(reinterpret_cast<PyObject*>(&PyDoubleArrType_Type))(nb::handle(values[i])))
                    .ptr();
    call.values = values.data();
  }
  caller::StatementPart part({call.values, call.size()}, call.size() == info(op).arity);
  Refusal refusal = Refusal::Unsupported;
  Reader read(refusal, &part);
  nb::object result = attempt(refusal, [&] { return call_ufunc(read, op, call); });
  return result ? part.finish(std::move(result)) : nb::borrow(Py_NotImplemented);
}

PyObject* call_lent(PyObject* ufunc, PyObject* const* values, std::size_t flagged_count, PyObject* names) {
  const Lent& lent = lent_ufuncs().find(ufunc)->second;
  const Call call{values, static_cast<std::size_t>(PyVectorcall_NARGS(flagged_count)), names};
  const std::span inputs(values, std::min<std::size_t>(call.positional, info(lent.op).arity));
  const bool has_arrays = std::ranges::any_of(inputs, [](PyObject* value) { return is_array(value); });
  if (are_silent && (has_arrays || std::ranges::any_of(inputs, is_large_ndarray))) {
    PyObject* const result = guarded([&] { return apply(lent, call, has_arrays); });
    if (result != Py_NotImplemented) return for_caller(result);
    Py_DECREF(result);
  }
  return lent.plain(ufunc, values, flagged_count, names);
}

// False if this SciPy has no such ufunc, or one with other loops.
bool borrow(Op op, nb::handle ufunc) {
  for (const DType dtype : {DType::F32, DType::F64}) {
    const cpu::BorrowedLoop loop = inner_loop_of_one_dtype(ufunc, dtype, info(op).arity);
    if (loop.function == nullptr) return false;
    cpu::borrowed_loop(op, dtype) = loop;
  }
  vectorcallfunc& call = reinterpret_cast<PyUFuncObject*>(ufunc.ptr())->vectorcall;
  const auto place_of = [&](char type) {
    return nb::cast<int>(
        ufunc.attr("types").attr("index")((std::string(info(op).arity, type) + "->" + type).c_str()));
  };
  if (call != call_lent)
    lent_ufuncs()[ufunc.inc_ref().ptr()] = {op, std::exchange(call, call_lent),
                                            place_of('d') < place_of('f')};
  return true;
}

nb::dict borrow_ufuncs(const nb::dict& by_name) {
  nb::dict is_on_gpus;
  for (auto op = kFirstLentOp; is_lent(op); op = static_cast<Op>(static_cast<int>(op) + 1)) {
    const char* const name = info(op).name + kLentPrefix.size();
    if (by_name.contains(name) && borrow(op, by_name[name])) is_on_gpus[name] = !is_only_for_cpu(op);
  }
  return is_on_gpus;
}

}  // namespace

void bind_lent_ufuncs(nb::module_& module) {
  module.def("borrow_ufuncs", borrow_ufuncs);
  module.def("set_lent_ufuncs_silent", [](bool are) { are_silent = are; });
}

}  // namespace omnum::binding
