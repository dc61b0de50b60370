#include "binding/functions/numpy_loops.h"

#include <algorithm>
#include <array>

#include "backends/cpu/routines/matrix_product.h"
#include "backends/cpu/routines/sort.h"
#include "binding/functions/ufuncs.h"
#include "binding/object/scalars.h"

#define NO_IMPORT_UFUNC
#include <numpy/ufuncobject.h>

namespace omnum::binding {
namespace {

// The inner loops of numpy.matmul. They pick the BLAS routine for a shape, and need no GIL.
std::array<cpu::BorrowedLoop, kDTypeCount> loops;

void multiply(const cpu::ProductCall& call) {
  const std::array<const void*, 3> operands{call.a.data, call.b.data, call.out.data};
  const std::array<npy_intp, 4> extents{call.count, call.m, call.k, call.n};
  std::array<npy_intp, 9> strides{call.a.stack_stride, call.b.stack_stride, call.out.stack_stride,
                                  call.a.row_stride,   call.a.col_stride,   call.b.row_stride,
                                  call.b.col_stride,   call.out.row_stride, call.out.col_stride};
  for (npy_intp& stride : strides) stride *= size_of(call.dtype);
  loops[index_of(call.dtype)](operands.data(), extents.data(), strides.data());
}

// For numbers they need no GIL, and no array.
bool sort_row(DType dtype, bool is_stable, std::byte* keys, std::int64_t* positions, std::int64_t length) {
  const PyArray_ArrFuncs& functions = *PyDataType_GetArrFuncs(descr_of(dtype));
  const NPY_SORTKIND kind = is_stable ? NPY_STABLESORT : NPY_QUICKSORT;
  if (length < 2) return true;
  if (positions == nullptr) return functions.sort[kind](keys, length, nullptr) == 0;
  return functions.argsort[kind](keys, reinterpret_cast<npy_intp*>(positions), length, nullptr) == 0;
}

// The width of NumPy's loop, for the instruction set that it has chosen, or 0 if that is the C library's scalar code.
// Where it is vectorised, it is about as quick as SLEEF's 1-ULP form or up to three times quicker.
int numpys_vector_bytes(Op op, DType dtype, std::string_view target) {
  const bool is_wave = op == Op::Sin || op == Op::Cos;
  if (target == "X86_V4" || target.starts_with("AVX512")) {
    if (is_wave && dtype == DType::F64) return 0;
    return 64;
  }
  const bool is_common = is_wave || op == Op::Exp || op == Op::Log || op == Op::Tanh;
  const bool is_avx2 = target == "X86_V3" || target.find("AVX2") != std::string_view::npos;
  return is_avx2 && is_common && dtype == DType::F32 ? 32 : 0;
}

}  // namespace

cpu::BorrowedLoop inner_loop(nb::handle ufunc, DType dtype, int position) {
  if (!ufunc.type().is(nb::module_::import_("numpy").attr("ufunc"))) return {};
  const auto& raw = *reinterpret_cast<PyUFuncObject*>(ufunc.ptr());
  for (std::ptrdiff_t i = 0; i < raw.ntypes; ++i) {
    if (raw.types[raw.nargs * i + position] == descr_of(dtype)->type_num)
      return {raw.functions[i], raw.data != nullptr ? raw.data[i] : nullptr};
  }
  return {};
}

cpu::BorrowedLoop inner_loop_of_one_dtype(nb::handle ufunc, DType dtype, int inputs) {
  if (!ufunc.type().is(nb::module_::import_("numpy").attr("ufunc"))) return {};
  const auto& raw = *reinterpret_cast<PyUFuncObject*>(ufunc.ptr());
  const auto has_it = [&](char type) { return type == descr_of(dtype)->type_num; };
  for (std::ptrdiff_t i = 0; i < raw.ntypes && raw.nin == inputs && raw.nout == 1; ++i) {
    if (std::ranges::all_of(std::span(raw.types + raw.nargs * i, raw.nargs), has_it))
      return {raw.functions[i], raw.data != nullptr ? raw.data[i] : nullptr};
  }
  return {};
}

void register_numpy_sort() {
  for (std::size_t i = 0; i < kDTypeCount; ++i) {
    const PyArray_ArrFuncs& functions = *PyDataType_GetArrFuncs(descr_of(static_cast<DType>(i)));
    for (const NPY_SORTKIND kind : {NPY_QUICKSORT, NPY_STABLESORT}) {
      if (functions.sort[kind] == nullptr || functions.argsort[kind] == nullptr) return;
    }
  }
  cpu::register_sort(sort_row);
}

void register_numpy_math() {
  const nb::module_ numpy = nb::module_::import_("numpy");
  const nb::object targets =
      nb::getattr(nb::module_::import_("numpy._core._multiarray_umath"), "__cpu_targets_info__", nb::dict());
  const auto entry = [](nb::handle table, const char* key) { return table.attr("get")(key, nb::dict()); };
  for (auto op = Op::Cast; op <= Op::Arctanh; op = static_cast<Op>(static_cast<int>(op) + 1)) {
    if (!is_transcendental(op)) continue;
    for (const DType dtype : {DType::F32, DType::F64}) {
      const std::string types(info(op).arity + 1, descr_of(dtype)->type);
      const nb::str target(entry(entry(entry(targets, info(op).name), types.c_str()), "current"));
      cpu::BorrowedLoop& loop = cpu::borrowed_loop(op, dtype) = inner_loop(numpy.attr(info(op).name), dtype);
      loop.vector_bytes = numpys_vector_bytes(op, dtype, target.c_str());
    }
  }
}

bool register_numpy_blas() {
  for (const DType dtype : {DType::F32, DType::F64, DType::C64, DType::C128}) {
    loops[index_of(dtype)] = inner_loop(nb::module_::import_("numpy").attr("matmul"), dtype);
    if (loops[index_of(dtype)].function == nullptr) return false;
  }
  cpu::register_blas(multiply);
  return true;
}

}  // namespace omnum::binding
