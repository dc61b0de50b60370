// numpy.linalg on one small matrix or vector. NumPy's inner loops do it, so the bits are NumPy's, without the Python around
// them that takes most of the time.
#include <array>

#include "array/elementwise.h"
#include "array/products.h"
#include "array/reductions.h"
#include "binding/functions/arguments.h"
#include "binding/functions/numpy_loops.h"
#include "runtime/faults.h"
#include "runtime/policy.h"

namespace omnum::binding {
namespace {

enum Loop : std::uint8_t { kSolve, kSolveOne, kInvert, kDeterminant, kCholesky };
constexpr std::array kLoopNames{"solve", "solve1", "inv", "det", "cholesky_lo"};
// On more elements the GIL would be held for long, and the Python counts for little.
constexpr std::int64_t kMostElements = 1024;

// The call's arrays, if they are all that it has, and are small, ready and of one dtype.
std::span<PyObject* const> small_operands(const Call& call, std::size_t count) {
  const std::span operands(call.values, call.size());
  const auto is_small = [&](PyObject* each) {
    return is_array(each) && array_of(each).dtype == array_of(operands[0]).dtype &&
           array_of(each).size() > 0 && array_of(each).size() <= kMostElements &&
           policy::is_small(array_of(each).size()) && is_on_host(*array_of(each).buffer);
  };
  if (call.positional != count || call.size() != count || !std::ranges::all_of(operands, is_small)) return {};
  const Context context = current_context(true);
  return context.strict || context.force_deferred ? operands.first(0) : operands;
}

// For float64 or complex128.
const cpu::BorrowedLoop& loop_for(Loop loop, DType dtype) {
  static std::array<std::array<cpu::BorrowedLoop, 2>, kLoopNames.size()> all;
  cpu::BorrowedLoop& found = all[loop][dtype == DType::F64 ? 0 : 1];
  if (found.function == nullptr)
    found = inner_loop(nb::module_::import_("numpy.linalg._umath_linalg").attr(kLoopNames[loop]), dtype);
  return found;
}

// Null if the loop raises a flag, which is how it tells of a singular matrix. NumPy then raises its error.
nb::object run(Loop loop, std::span<PyObject* const> operands, const Dims& shape) {
  const DType dtype = array_of(operands[0]).dtype;
  const cpu::BorrowedLoop& inner = loop_for(loop, dtype);
  if (inner.function == nullptr) return {};
  Array result = dispatch::allocate({}, dtype, c_layout(shape));
  {
    std::array<std::optional<execute::Export>, 3> memory;
    SmallVector<const void*, 3> starts;
    SmallVector<npy_intp, 9> strides(operands.size() + 1);
    for (std::size_t i = 0; i <= operands.size(); ++i) {
      const Array& each = i < operands.size() ? array_of(operands[i]) : result;
      const execute::Export& exported =
          memory[i].emplace(each.buffer, i < operands.size() ? Intent::Read : Intent::Write);
      starts.push_back(exported.address() + each.layout.offset * size_of(dtype));
      for (const std::int64_t stride : each.layout.strides) strides.push_back(stride * size_of(dtype));
    }
    const std::array<npy_intp, 3> extents{1, array_of(operands[0]).shape()[0],
                                          shape.empty() ? 0 : shape.back()};
    set_raised_faults(0);
    inner(starts.data(), extents.data(), strides.data());
    if (PyErr_Occurred() != nullptr) throw nb::python_error();
    if (std::fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW) != 0)
      return std::feclearexcept(FE_ALL_EXCEPT), nb::object();
  }
  return wrap_result(std::move(result));
}

template <Loop loop> nb::object factorise(Reader& /*read*/, const Call& call) {
  const auto operands = small_operands(call, loop == kSolve ? 2 : 1);
  if (operands.empty()) return {};
  const Array& a = array_of(operands[0]);
  const Array& last = array_of(operands.back());
  if (real_of(a.dtype) != DType::F64 || a.rank() != 2 || a.shape()[0] != a.shape()[1] || last.rank() == 0 ||
      last.rank() > 2 || last.shape()[0] != a.shape()[0])
    return {};
  return run(last.rank() == 1 ? kSolveOne : loop, operands, loop == kDeterminant ? Dims{} : last.shape());
}

// The lengths of the rows or columns of an array of any size, by NumPy's own formula.
nb::object lengths(Reader& read, const Call& call) {
  const Parameters given(read, call, {"x", "ord", "axis", "keepdims"});
  if (!given[0] || !is_array(given[0]) || !given[2] || !PyLong_CheckExact(given[2].ptr()) ||
      (is_given(given[1]) && integer_of(given[1]) != 2))
    return {};
  const Array& x = array_of(given[0]);
  if (x.rank() == 0 || (x.dtype != DType::F32 && x.dtype != DType::F64)) return {};
  const array::Over over = read.over(given[2], given[3], x);
  const Context* const context = read.context();
  if (context == nullptr) return {};
  const Array sums =
      array::reduce(*context, Reduction::Sum, array::apply(*context, Op::Multiply, {x, x}), over);
  return wrap_result(*context, array::apply(*context, Op::Sqrt, {sums}));
}

nb::object norm(Reader& read, const Call& call) {
  if (call.size() > 1) return lengths(read, call);
  if (call.positional != 1 || !is_array(call.values[0])) return {};
  const Array& x = array_of(call.values[0]);
  if (x.size() == 0 || !is_c_contiguous(x.layout) || (x.dtype != DType::F32 && x.dtype != DType::F64))
    return {};
  const Context* const context = read.context();
  return context != nullptr
             ? wrap_result(*context, array::apply(*context, Op::Sqrt, {array::sum_of_squares(*context, x)}))
             : nb::object();
}

constexpr NamedNative kNatives[] = {
    {"linalg.solve", factorise<kSolve>},
    {"linalg.inv", factorise<kInvert>},
    {"linalg.det", factorise<kDeterminant>},
    {"linalg.cholesky", factorise<kCholesky>},
    {"linalg.norm", norm},
};

}  // namespace

std::span<const NamedNative> small_matrix_natives() { return kNatives; }

}  // namespace omnum::binding
