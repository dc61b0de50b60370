#include "binding/numpy_loops.h"

#include <array>

#include "backends/cpu/borrowed_math.h"
#include "backends/cpu/matrix_product.h"
#include "backends/cpu/sort.h"
#include "binding/scalars.h"

#define NO_IMPORT_UFUNC
#include <numpy/ufuncobject.h>

namespace omnum::binding {
namespace {

// The inner loops of numpy.matmul. They pick the BLAS routine for a shape, and need no GIL.
struct InnerLoop {
  PyUFuncGenericFunction function = nullptr;
  void* data = nullptr;
};
std::array<InnerLoop, kDTypeCount> loops;

void multiply(const cpu::ProductCall& call) {
  const auto bytes = [](const cpu::Matrices& matrices) { return reinterpret_cast<char*>(matrices.data); };
  std::array operands{bytes(call.a), bytes(call.b), bytes(call.out)};
  const std::array<npy_intp, 4> extents{call.count, call.m, call.k, call.n};
  std::array<npy_intp, 9> strides{call.a.stack_stride, call.b.stack_stride, call.out.stack_stride,
                                  call.a.row_stride,   call.a.col_stride,   call.b.row_stride,
                                  call.b.col_stride,   call.out.row_stride, call.out.col_stride};
  for (npy_intp& stride : strides) stride *= size_of(call.dtype);
  const InnerLoop& loop = loops[index_of(call.dtype)];
  loop.function(operands.data(), extents.data(), strides.data(), loop.data);
}

// For numbers they need no GIL, and no array.
bool sort_row(DType dtype, bool is_stable, std::byte* keys, std::int64_t* positions, std::int64_t length) {
  const PyArray_ArrFuncs& functions = *PyDataType_GetArrFuncs(descr_of(dtype));
  const NPY_SORTKIND kind = is_stable ? NPY_STABLESORT : NPY_QUICKSORT;
  if (length < 2) return true;
  if (positions == nullptr) return functions.sort[kind](keys, length, nullptr) == 0;
  return functions.argsort[kind](keys, reinterpret_cast<npy_intp*>(positions), length, nullptr) == 0;
}

}  // namespace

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
  // With AVX-512 these are Intel's SVML, and were 1.1 to 3.6 times as quick as SLEEF's.
  for (const Op op : {Op::Power, Op::Cbrt, Op::Exp2, Op::Expm1, Op::Log2, Op::Log10, Op::Log1p, Op::Sinh,
                      Op::Cosh, Op::Tanh, Op::Arcsinh, Op::Arccosh, Op::Arctanh}) {
    const nb::object function = numpy.attr(info(op).name);
    if (!function.type().is(numpy.attr("ufunc"))) continue;
    const auto& ufunc = *reinterpret_cast<PyUFuncObject*>(function.ptr());
    for (const DType dtype : {DType::F32, DType::F64}) {
      const std::string types(ufunc.nargs, descr_of(dtype)->type);
      const auto entry = [](nb::handle table, const char* key) { return table.attr("get")(key, nb::dict()); };
      const std::string target =
          nb::str(entry(entry(entry(targets, info(op).name), types.c_str()), "current")).c_str();
      if (target != "X86_V4" && !target.starts_with("AVX512")) continue;
      // The first of that dtype is the one that NumPy runs.
      for (std::ptrdiff_t i = ufunc.ntypes; i-- > 0;) {
        if (ufunc.types[ufunc.nargs * i] == descr_of(dtype)->type_num)
          cpu::borrowed_loop(op, dtype) = {ufunc.functions[i],
                                           ufunc.data != nullptr ? ufunc.data[i] : nullptr};
      }
    }
  }
}

bool register_numpy_blas() {
  const nb::module_ numpy = nb::module_::import_("numpy");
  const nb::object matmul = numpy.attr("matmul");
  if (!matmul.type().is(numpy.attr("ufunc"))) return false;
  const auto& ufunc = *reinterpret_cast<PyUFuncObject*>(matmul.ptr());
  for (const DType dtype : {DType::F32, DType::F64, DType::C64, DType::C128}) {
    InnerLoop& loop = loops[index_of(dtype)];
    for (std::ptrdiff_t i = 0; i < ufunc.ntypes; ++i) {
      if (ufunc.types[3 * i] == descr_of(dtype)->type_num)
        loop = {ufunc.functions[i], ufunc.data != nullptr ? ufunc.data[i] : nullptr};
    }
    if (loop.function == nullptr) return false;
  }
  cpu::register_blas(multiply);
  return true;
}

}  // namespace omnum::binding
