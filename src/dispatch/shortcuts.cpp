#include "array/eager.h"

#include <algorithm>
#include <array>

#include "array/promotion.h"
#include "backends/cpu/lines.h"
#include "backends/cpu/loops.h"
#include "backends/cpu/routines/matrix_product.h"
#include "dispatch/call.h"
#include "runtime/faults.h"
#include "runtime/policy.h"

namespace omnum::array::eager {
namespace {

using Operands = std::span<const Operand>;
using dispatch::Call;
using policy::Fusion;

// So many booleans are scanned in the time that a few kernels take to start, if they are dense and if not.
constexpr std::int64_t kDenseGlance = 1 << 20;
constexpr std::int64_t kStridedGlance = 1 << 14;
// A search goes through so many bytes in the time that other work takes for an element.
constexpr std::int64_t kSearchedBytes = 32;
// Up to here, walking strided elements beats packing them.
constexpr std::int64_t kFewToWalk = 256;
// Past this many positions, the general path's loops repay its start.
constexpr std::int64_t kFewPositions = 1024;

// True for the very strides of a new array, in C order or Fortran's.
bool is_as_new(const Layout& layout, bool in_c_order) {
  std::int64_t count = 1;
  for (std::size_t i = 0; i < layout.rank(); ++i) {
    const std::size_t axis = in_c_order ? layout.rank() - 1 - i : i;
    if (layout.strides[axis] != count || (!in_c_order && layout.shape[axis] == 1)) return false;
    count *= layout.shape[axis];
  }
  return true;
}

bool is_line(const Layout& layout) {
  return layout.rank() == 1 || is_as_new(layout, true) || is_as_new(layout, false) || layout.size() == 1;
}

bool are_alike(const Layout& a, const Layout& b) {
  return a.shape == b.shape && (a.rank() == 1 || a.strides == b.strides || a.size() == 1);
}

cpu::Line line_of(Call& call, const Array& array, Intent intent = Intent::Read) {
  return {call.on_host(array, array.layout.strides, intent).data,
          array.rank() == 1 ? array.layout.strides[0] : 1};
}

// The operands of one loop along `model`.
class Lines {
 public:
  Lines(const dispatch::Formula& formula, Operands operands, const Layout& model)
      : formula_(formula), operands_(operands), size_(model.size()) {
    fits_ = size_ > 0 && formula.dtype != DType::F16 && formula.op != Op::Where && is_line(model);
    for (const Operand& operand : operands) {
      if (operand.array == nullptr) continue;
      fits_ = fits_ && (formula.op == Op::Cast || operand.array->dtype == formula.dtype) &&
              (&operand.array->layout == &model || are_alike(operand.array->layout, model));
    }
    fits_ = fits_ && info(formula.op).typing != Typing::Scale && policy::is_small(size_);
  }

  bool fit() const { return fits_; }
  std::int64_t size() const { return size_; }

  // False if one is not ready.
  bool reach(const Context& context, Call& call) {
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      if (operands_[i].array != nullptr) {
        lines_[i] = line_of(call, *operands_[i].array);
      } else {
        constants_[i] = constant_of(context, operands_[i], formula_.dtype);
        lines_[i] = {static_cast<std::byte*>(constants_[i].data()), 0};
      }
    }
    return call.is_eager();
  }

  bool run(const Context& context, cpu::Line out) const {
    const DType from = operands_[0].array != nullptr ? operands_[0].array->dtype : formula_.dtype;
    return cpu::apply_to_lines(formula_.op, from, result_dtype(formula_.op, formula_.dtype),
                               {lines_.data(), operands_.size()}, out, size_,
                               {context.faults, formula_.name});
  }

 private:
  const dispatch::Formula& formula_;
  Operands operands_;
  std::int64_t size_;
  bool fits_;
  std::array<cpu::Line, 2> lines_;
  std::array<Scalar, 2> constants_;
};

bool may_share_memory(const Array& a, const Array& b) {
  return a.buffer == b.buffer || (a.buffer->is_shared() && b.buffer->is_shared());
}

bool may_clobber(const Array& target, const Array& source) {
  if (target.buffer != source.buffer) return may_share_memory(target, source);
  return source.dtype != target.dtype ||
         (!same_elements(source.layout, target.layout) && may_overlap(source.layout, target.layout));
}

// Calls `visit` with each element of a vector or a matrix that the mask picks.
template <class Visit>
void for_each_picked(const Array& array, const std::byte* values, const Array& mask, const std::byte* chosen,
                     const Visit& visit) {
  const std::int64_t bytes = size_of(array.dtype);
  const std::int64_t rows = array.rank() == 2 ? array.shape()[0] : 1;
  for (std::int64_t r = 0; r < rows; ++r) {
    for (std::int64_t c = 0; c < array.shape().back(); ++c) {
      const auto offset = [&](const Array& each) {
        return r * each.layout.strides[0] + c * each.layout.strides.back();
      };
      if (chosen[offset(mask)] != std::byte{0}) visit(values + offset(array) * bytes);
    }
  }
}

std::optional<Array> pick(const Context& context, const Array& array, const Array& mask) {
  if (mask.shape() != array.shape()) return std::nullopt;
  const bool is_dense = is_c_contiguous(mask.layout) && is_c_contiguous(array.layout);
  if (!is_dense && (mask.rank() > 2 || mask.size() > kFewToWalk)) return std::nullopt;
  std::optional<Array> result(dispatch::new_view(array.dtype, {0, {0}, {1}}));
  Call call(context, mask.size(), Fusion::Impossible);
  const std::byte* const values = line_of(call, array).data;
  const std::byte* const chosen = line_of(call, mask).data;
  if (!call.is_eager()) return std::nullopt;
  std::int64_t& count = result->layout.shape[0];
  if (is_dense) {
    cpu::loops().fold(Reduction::Sum, DType::Bool, DType::I64)(&count, chosen, 1, mask.size(), false);
  } else {
    for_each_picked(array, values, mask, chosen, [&](const std::byte* /*element*/) { ++count; });
  }
  if (count == 0) result->layout.strides[0] = 0;
  std::byte* out = call.allocate(*result).data;
  if (count == 0) return result;
  if (is_dense) {
    cpu::loops().compress(array.dtype, false)(out, count, values, 0, reinterpret_cast<const Boolean*>(chosen),
                                              mask.size());
  } else {
    const std::byte* const end = out + count * size_of(array.dtype);
    // Another thread may be writing a shared mask.
    for_each_picked(array, values, mask, chosen, [&](const std::byte* element) {
      if (out != end) out = std::copy_n(element, size_of(array.dtype), out);
    });
  }
  return result;
}

using Offsets = std::array<std::int64_t, kFewPositions>;

template <class Index> bool convert(Offsets& offsets, std::int64_t count, cpu::Line indices,
                                    std::int64_t extent, std::int64_t stride) {
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t index = reinterpret_cast<const Index*>(indices.data)[i * indices.stride];
    if (index < -extent || index >= extent) return false;
    offsets[i] = (index + (extent & index >> 63)) * stride;
  }
  return true;
}

bool are_usual_indices(const Array& indices) {
  return (indices.dtype == DType::I64 || indices.dtype == DType::I32 || indices.dtype == DType::U32) &&
         indices.rank() == 1 && indices.size() <= kFewPositions;
}

// Along the first axis of `layout`. False if they are not ready, or one is out of range.
bool find_offsets(Call& call, Offsets& offsets, const Array& indices, const Layout& layout) {
  const cpu::Line line = line_of(call, indices);
  auto* of_dtype = convert<std::int64_t>;
  if (indices.dtype == DType::I32) of_dtype = convert<std::int32_t>;
  if (indices.dtype == DType::U32) of_dtype = convert<std::uint32_t>;
  return call.is_eager() && of_dtype(offsets, indices.size(), line, layout.shape[0], layout.strides[0]);
}

std::optional<Array> take_rows(const Context& context, const Array& array, const Array& indices) {
  const bool has_rows = array.rank() == 2;
  if (!are_usual_indices(indices) || array.rank() > 2 || (has_rows && !is_as_new(array.layout, true)))
    return std::nullopt;
  const std::int64_t count = indices.size();
  const std::int64_t width = has_rows ? array.shape()[1] : 1;
  std::optional<Array> result(dispatch::new_view(
      array.dtype, has_rows ? Layout{0, {count, width}, {width, 1}} : Layout{0, {count}, {1}}));
  Call call(context, count * width, Fusion::PaysLittle);
  const std::byte* const table = line_of(call, array).data;
  Offsets offsets;
  if (!find_offsets(call, offsets, indices, array.layout)) return std::nullopt;
  cpu::loops().lookup(array.dtype)(call.allocate(*result).data, table,
                                   has_rows ? cpu::Block{count, width, 0, 1} : cpu::Block{1, count, 0, 0},
                                   offsets.data(),
                                   has_rows ? cpu::Block{count, width, 1, 0} : cpu::Block{1, count, 0, 1});
  return result;
}

}  // namespace

std::optional<Array> compute(const Context& context, const dispatch::Formula& formula, Operands operands) {
  std::optional<Array> result;
  const Array* const model =
      operands.front().array != nullptr ? operands.front().array : operands.back().array;
  if (model == nullptr || operands.size() > 2) return result;
  Lines lines(formula, operands, model->layout);
  if (!lines.fit()) return result;
  result.emplace().dtype = result_dtype(formula.op, formula.dtype);
  result->layout.shape = model->shape();
  result->layout.strides = model->layout.strides;
  if (model->rank() == 1 || lines.size() == 1) std::ranges::fill(result->layout.strides, 1);
  const auto run = [&] {
    Call call(context, lines.size());
    return lines.reach(context, call) && lines.run(context, {call.allocate(*result).data, 1});
  };
  if (!run()) result.reset();
  return result;
}

bool compute_into(const Context& context, const dispatch::Formula& formula, Operands operands,
                  const Array& target) {
  if (operands.size() > 2 || result_dtype(formula.op, formula.dtype) != target.dtype) return false;
  Lines lines(formula, operands, target.layout);
  if (!lines.fit() || (target.rank() == 1 && target.layout.strides[0] == 0)) return false;
  for (const Operand& operand : operands) {
    // Hazard: an eager line does not overtake its own reads.
    if (operand.array != nullptr && may_clobber(target, *operand.array)) return false;
  }
  Call call(context, lines.size());
  if (!lines.reach(context, call)) return false;
  const cpu::Line out = line_of(call, target, Intent::Write);
  return call.is_eager() && lines.run(context, out);
}

std::optional<Array> full(const Context& context, const Layout& layout, const Scalar& value) {
  std::optional<Array> result(dispatch::new_view(value.dtype, layout));
  Call call(context, layout.size(), dispatch::leaves_on_cpu(context) ? Fusion::PaysLittle : Fusion::Pays);
  if (!call.is_eager()) return std::nullopt;
  cpu::loops().gather(value.dtype)(call.allocate(*result).data, value.data(), {1, layout.size(), 0, 0});
  return result;
}

std::optional<Array> range(const Context& context, std::int64_t first, std::int64_t step,
                           std::int64_t count) {
  std::optional<Array> result(dispatch::new_view(DType::I64, {0, {count}, {1}}));
  Call call(context, count);
  if (!call.is_eager()) return std::nullopt;
  auto* const out = reinterpret_cast<std::int64_t*>(call.allocate(*result).data);
  for (std::int64_t i = 0; i < count; ++i, first += step) out[i] = first;
  return result;
}

std::optional<Array> multiply(const Context& context, const Array& a, const Array& b, const char* name) {
  // Other strides may be worth a copy, for the BLAS.
  const auto suits = [&](const Array& operand) {
    return operand.dtype == a.dtype && operand.size() > 0 &&
           (operand.rank() == 1 ||
            (operand.rank() == 2 && (a.rank() + b.rank() == 3 || is_line(operand.layout))));
  };
  const auto is_long_and_reversed = [](const Array& operand) {
    return operand.rank() == 1 && operand.layout.strides[0] < 0 && operand.size() > kFewToWalk;
  };
  if (is_long_and_reversed(a) || is_long_and_reversed(b)) return std::nullopt;
  if (!is_inexact(a.dtype) || a.dtype == DType::F16 || !suits(a) || !suits(b) ||
      a.shape().back() != b.shape()[0])
    return std::nullopt;
  const std::int64_t m = a.rank() == 2 ? a.shape()[0] : 1;
  const std::int64_t n = b.rank() == 2 ? b.shape()[1] : 1;
  const std::int64_t k = b.shape()[0];
  // A column times a row is elementwise work, which a BLAS has no quick way for.
  if (std::max({m, n, k}) >= std::int64_t{1} << 20 || (k == 1 && m * n > kFewToWalk)) return std::nullopt;
  std::optional<Array> result(dispatch::new_view(a.dtype, {}));
  if (a.rank() + b.rank() == 3) result->layout = {0, {m * n}, {1}};
  if (a.rank() + b.rank() == 4) result->layout = {0, {m, n}, {n, 1}};
  Call call(context, m * n * k / kProductSpeed, Fusion::Impossible);
  const Dims& along_a = a.layout.strides;
  const Dims& along_b = b.layout.strides;
  const cpu::Matrices left{line_of(call, a).data, 0, a.rank() == 2 ? along_a[0] : k * along_a[0],
                           along_a.back()};
  const cpu::Matrices right{line_of(call, b).data, 0, along_b[0], b.rank() == 2 ? along_b[1] : 1};
  if (!call.is_eager()) return std::nullopt;
  set_raised_faults(0);
  cpu::multiply_matrices({a.dtype, 1, m, k, n, left, right, {call.allocate(*result).data, 0, n, 1}});
  if (const unsigned faults = take_raised_faults()) report_faults({context.faults, name}, faults);
  return result;
}

std::optional<Array> search(const Context& context, Reduction reduction, const Array& array) {
  if (array.dtype == DType::F16 || array.size() == 0 || !is_c_contiguous(array.layout)) return std::nullopt;
  std::optional<Array> result(dispatch::new_view(DType::I64, {}));
  if (array.dtype == DType::Bool) {
    Call call(context, 1);
    call.leave_operands_pending();
    const std::byte* const first = line_of(call, array).data;
    const std::int64_t seen = std::min(array.size(), kDenseGlance);
    const std::int64_t found =
        call.is_eager() ? cpu::find(first, seen, reduction == Reduction::ArgMax) : seen;
    if (found < seen) {
      Scalar::of(found).store(call.allocate(*result).data);
      return result;
    }
  }
  // A search is the quickest of reductions, and its result is read at once.
  Call call(context, array.size() * size_of(array.dtype) / kSearchedBytes, Fusion::PaysLittle);
  call.leave_operands_pending();
  const cpu::HostArray in = call.on_host(array, array.layout.strides, Intent::Read);
  if (!call.is_eager()) return std::nullopt;
  cpu::reduce_eagerly(reduction, in, call.allocate(*result), 1, array.size(), {});
  return result;
}

std::optional<bool> contains(const Context& context, const Array& mask, bool wanted) {
  const std::int64_t size = mask.size();
  if (mask.dtype != DType::Bool || size == 0 || mask.rank() == 0) return std::nullopt;
  const bool is_whole = is_line(mask.layout);
  Call call(context, 1);
  call.leave_operands_pending();
  const cpu::Line line{line_of(call, mask).data,
                       is_whole && mask.rank() > 1 ? 1 : mask.layout.strides.back()};
  if (!call.is_eager()) return std::nullopt;
  const std::int64_t seen =
      std::min(is_whole ? size : mask.shape().back(), line.stride == 1 ? kDenseGlance : kStridedGlance);
  if (cpu::contains(line, seen, wanted)) return true;
  return seen == size ? std::optional(false) : std::nullopt;
}

std::optional<Array> gather(const Context& context, const Array& array, const Array& index) {
  if (array.rank() == 0 || array.size() == 0 || index.size() == 0) return std::nullopt;
  return index.dtype == DType::Bool ? pick(context, array, index) : take_rows(context, array, index);
}

bool assign_at(const Context& context, const Array& target, const Array& index, const Operand& values) {
  const bool is_mask = index.dtype == DType::Bool && index.rank() > 0 && index.size() <= kFewPositions &&
                       index.shape() == target.shape() && is_c_contiguous(index.layout) &&
                       is_c_contiguous(target.layout);
  if (!(is_mask || (target.rank() == 1 && are_usual_indices(index))) || index.size() == 0 ||
      values.dtype() != target.dtype)
    return false;
  if (values.array != nullptr && (values.array->rank() != 1 || values.array->size() == 0)) return false;
  // Hazard: an eager scatter does not overtake its own reads.
  if (values.array != nullptr && may_share_memory(target, *values.array)) return false;
  Call call(context, index.size(), Fusion::PaysLittle);
  Offsets offsets;
  std::int64_t count = index.size();
  if (is_mask) {
    const std::byte* const chosen = line_of(call, index).data;
    count = 0;
    for (std::int64_t i = 0, size = call.is_eager() ? index.size() : 0; i < size; ++i) {
      offsets[count] = i;
      count += chosen[i] != std::byte{0} ? 1 : 0;
    }
  } else if (!find_offsets(call, offsets, index, target.layout)) {
    return false;
  }
  Scalar constant = values.scalar;
  if (values.array != nullptr && values.array->size() != count) return false;
  const cpu::Line from = values.array != nullptr ? line_of(call, *values.array)
                                                 : cpu::Line{static_cast<std::byte*>(constant.data()), 0};
  std::byte* const to = line_of(call, target, Intent::Write).data;
  if (!call.is_eager()) return false;
  cpu::loops().replacement(target.dtype)(to, 1, offsets.data(), from.data, {count, 1, from.stride, 0});
  return true;
}

}  // namespace omnum::array::eager
