#include "dispatch/shortcuts.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "backends/cpu/routines/matrix_product.h"
#include "dispatch/call.h"
#include "dispatch/overlap.h"
#include "runtime/faults.h"

namespace omnum::dispatch::shortcuts {
namespace {

// A mask is counted in less time than a kernel takes to start, up to so many times the size of small work.
constexpr std::int64_t kQuickToCount = 32;
// So many booleans are scanned in the time that a few kernels take to start, if they are dense and if not.
constexpr std::int64_t kDenseGlance = 1 << 20;
constexpr std::int64_t kStridedGlance = 1 << 14;
// A search goes through so many bytes in the time that other work takes for an element.
constexpr std::int64_t kSearchedBytes = 32;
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

// The stride counts elements. A scalar has none.
struct Line {
  std::byte* data = nullptr;
  std::int64_t stride = 0;
};

Line line_of(Call& call, const View& array, Intent intent = Intent::Read) {
  return {call.on_host(array, array.layout.strides, intent).data,
          array.rank() == 1 ? array.layout.strides[0] : 1};
}

// The first of `n` dense booleans that is `wanted`, or else `n`, by words of eight. Any byte but 0 is true.
std::int64_t find_nearby(const std::byte* booleans, std::int64_t n, bool wanted) {
  static_assert(std::endian::native == std::endian::little);
  constexpr std::uint64_t kOnes = 0x0101010101010101;
  std::int64_t done = 0;
  for (std::uint64_t word = 0; done + 8 <= n; done += 8) {
    std::memcpy(&word, booleans + done, sizeof word);
    // Taking 1 from each byte borrows first at the lowest one that is 0.
    const std::uint64_t marks = wanted ? word : (word - kOnes) & ~word & (kOnes << 7U);
    if (marks != 0) return done + std::countr_zero(marks) / 8;
  }
  while (done < n && (booleans[done] != std::byte{0}) != wanted) ++done;
  return done;
}

// The same for any stride and length. It stops soon after that one.
std::int64_t find(Line booleans, std::int64_t n, bool wanted) {
  constexpr std::int64_t kNearby = 256;
  constexpr std::int64_t kLongestBlock = 16 << 10;
  const auto is_wanted = [&](std::byte each) { return (each != std::byte{0}) == wanted; };
  std::int64_t done = 0;
  if (booleans.stride != 1) {
    while (done < n && !is_wanted(booleans.data[done * booleans.stride])) ++done;
    return done;
  }
  done = find_nearby(booleans.data, std::min(n, kNearby), wanted);
  if (done < kNearby) return done;
  const cpu::Fold fold =
      cpu::loops().fold(wanted ? Reduction::Max : Reduction::Min, DType::Bool, DType::Bool);
  // The blocks grow until one has it, and then shrink around it.
  for (std::int64_t block = 4 * kNearby, longest = kLongestBlock; n - done > kNearby && block > kNearby;) {
    std::byte found{};
    fold(&found, booleans.data + done, 1, std::min(block, n - done), false);
    if (is_wanted(found)) longest = block / 4;
    if (!is_wanted(found)) done = std::min(done + block, n);
    block = std::min(2 * block, longest);
  }
  return done + find_nearby(booleans.data + done, n - done, wanted);
}

// Calls `visit` with each element of a vector or a matrix that the mask picks.
template <class Visit>
void for_each_picked(const View& array, const std::byte* values, const View& mask, const std::byte* chosen,
                     const Visit& visit) {
  const std::int64_t bytes = size_of(array.dtype);
  const std::int64_t rows = array.rank() == 2 ? array.shape()[0] : 1;
  for (std::int64_t r = 0; r < rows; ++r) {
    for (std::int64_t c = 0; c < array.shape().back(); ++c) {
      const auto offset = [&](const View& each) {
        return r * each.layout.strides[0] + c * each.layout.strides.back();
      };
      if (chosen[offset(mask)] != std::byte{0}) visit(values + offset(array) * bytes);
    }
  }
}

std::optional<View> pick(const Context& context, const View& array, const View& mask) {
  if (mask.shape() != array.shape()) return std::nullopt;
  const bool is_dense = is_c_contiguous(mask.layout) && is_c_contiguous(array.layout);
  if (!is_dense && (mask.rank() > 2 || mask.size() > kFewToWalk)) return std::nullopt;
  std::optional<View> result(new_view(array.dtype, {0, {0}, {1}}));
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

template <class Index> bool convert(Offsets& offsets, std::int64_t count, Line indices, std::int64_t extent,
                                    std::int64_t stride) {
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t index = reinterpret_cast<const Index*>(indices.data)[i * indices.stride];
    if (index < -extent || index >= extent) return false;
    offsets[i] = (index + (extent & index >> 63)) * stride;
  }
  return true;
}

bool are_usual_indices(const View& indices) {
  return (indices.dtype == DType::I64 || indices.dtype == DType::I32 || indices.dtype == DType::U32) &&
         indices.rank() == 1 && indices.size() <= kFewPositions;
}

// Along the first axis of `layout`. False if they are not ready, or one is out of range.
bool find_offsets(Call& call, Offsets& offsets, const View& indices, const Layout& layout) {
  const Line line = line_of(call, indices);
  auto* of_dtype = convert<std::int64_t>;
  if (indices.dtype == DType::I32) of_dtype = convert<std::int32_t>;
  if (indices.dtype == DType::U32) of_dtype = convert<std::uint32_t>;
  return call.is_eager() && of_dtype(offsets, indices.size(), line, layout.shape[0], layout.strides[0]);
}

std::optional<View> take_rows(const Context& context, const View& array, const View& indices) {
  const bool has_rows = array.rank() == 2;
  if (!are_usual_indices(indices) || array.rank() > 2 || (has_rows && !is_as_new(array.layout, true)))
    return std::nullopt;
  const std::int64_t count = indices.size();
  const std::int64_t width = has_rows ? array.shape()[1] : 1;
  std::optional<View> result(
      new_view(array.dtype, has_rows ? Layout{0, {count, width}, {width, 1}} : Layout{0, {count}, {1}}));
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

std::optional<View> full(const Context& context, const Layout& layout, const Scalar& value) {
  std::optional<View> result(new_view(value.dtype, layout));
  Call call(context, layout.size(), leaves_on_cpu(context) ? Fusion::PaysLittle : Fusion::Pays);
  if (!call.is_eager()) return std::nullopt;
  cpu::loops().gather(value.dtype)(call.allocate(*result).data, value.data(), {1, layout.size(), 0, 0});
  return result;
}

std::optional<View> range(const Context& context, std::int64_t first, std::int64_t step, std::int64_t count) {
  std::optional<View> result(new_view(DType::I64, {0, {count}, {1}}));
  Call call(context, count);
  if (!call.is_eager()) return std::nullopt;
  auto* const out = reinterpret_cast<std::int64_t*>(call.allocate(*result).data);
  for (std::int64_t i = 0; i < count; ++i, first += step) out[i] = first;
  return result;
}

std::optional<View> multiply(const Context& context, const View& a, const View& b, const char* name) {
  // Other strides may be worth a copy, for the BLAS.
  const auto suits = [&](const View& operand) {
    return operand.dtype == a.dtype && operand.size() > 0 &&
           (operand.rank() == 1 ||
            (operand.rank() == 2 && (a.rank() + b.rank() == 3 || is_line(operand.layout))));
  };
  const auto is_long_and_reversed = [](const View& operand) {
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
  std::optional<View> result(new_view(a.dtype, {}));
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

std::optional<View> sum_of_products(const Context& context, const View& a, const View& b) {
  // It holds the graph's lock for a millisecond at most. Past that size, memory sets a kernel's pace too.
  constexpr std::int64_t kTimesLarge = 128;
  if (a.dtype != b.dtype || !is_c_contiguous(a.layout) || !is_c_contiguous(b.layout) ||
      likely_gpu(context) != nullptr)
    return std::nullopt;
  std::optional<View> result(new_view(a.dtype, {}));
  Call call(context, a.size() / kTimesLarge, Fusion::PaysLittle);
  call.leave_operands_pending();
  const cpu::HostArray left = call.on_host(a, a.layout.strides, Intent::Read);
  const cpu::HostArray right = call.on_host(b, b.layout.strides, Intent::Read);
  if (!call.is_eager()) return std::nullopt;
  const Scalar sum = cpu::sum_of_products(left, right, a.size());
  // Each fault leaves a sum that is not finite, and the kernel then gives its warning.
  if (!std::isfinite(cpu::convert(sum, DType::F64).as<double>())) return std::nullopt;
  sum.store(call.allocate(*result).data);
  return result;
}

std::optional<View> search(const Context& context, Reduction reduction, const View& array) {
  if (array.dtype == DType::F16 || array.size() == 0 || !is_c_contiguous(array.layout)) return std::nullopt;
  std::optional<View> result(new_view(DType::I64, {}));
  if (array.dtype == DType::Bool) {
    Call call(context, 1);
    call.leave_operands_pending();
    std::byte* const first = line_of(call, array).data;
    const std::int64_t seen = std::min(array.size(), kDenseGlance);
    const std::int64_t found =
        call.is_eager() ? find({first, 1}, seen, reduction == Reduction::ArgMax) : seen;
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

std::optional<bool> contains(const Context& context, const View& mask, bool wanted) {
  const std::int64_t size = mask.size();
  if (mask.dtype != DType::Bool || size == 0 || mask.rank() == 0) return std::nullopt;
  const bool is_whole = is_line(mask.layout);
  Call call(context, 1);
  call.leave_operands_pending();
  const Line line{line_of(call, mask).data, is_whole && mask.rank() > 1 ? 1 : mask.layout.strides.back()};
  if (!call.is_eager()) return std::nullopt;
  const std::int64_t seen =
      std::min(is_whole ? size : mask.shape().back(), line.stride == 1 ? kDenseGlance : kStridedGlance);
  if (find(line, seen, wanted) < seen) return true;
  return seen == size ? std::optional(false) : std::nullopt;
}

std::optional<View> reduce_mask(const Context& context, Reduction reduction, const View& mask, Axes axes,
                                const Layout& layout) {
  // A kernel goes through narrower rows several at a time, and shares more rows among threads.
  constexpr std::int64_t kNarrowest = 32;
  constexpr std::int64_t kMostRows = 1 << 16;
  // So many booleans are scanned in the time that a kernel takes to start.
  constexpr std::int64_t kAlwaysScanned = 1 << 17;
  const std::int64_t rows = layout.size();
  if (mask.dtype != DType::Bool || rows == 0 || rows > kMostRows || mask.size() < rows * kNarrowest ||
      (axes & all_axes(layout.rank())) != 0 || !is_c_contiguous(mask.layout))
    return std::nullopt;
  const std::int64_t width = mask.size() / rows;
  const bool wanted = reduction == Reduction::Max || reduction == Reduction::ArgMax;
  const bool gives_positions = reduction == Reduction::ArgMax || reduction == Reduction::ArgMin;
  std::optional<View> result(new_view(gives_positions ? DType::I64 : DType::Bool, layout));
  Call call(context, 1);
  call.leave_operands_pending();
  std::byte* const first = line_of(call, mask).data;
  if (!call.is_eager()) return std::nullopt;
  std::byte* const out = call.allocate(*result).data;
  // Each row adds an eighth of its width to what may be scanned, so a large mask is left to the kernel unless its rows are
  // settled early.
  std::int64_t allowed = mask.size() <= kAlwaysScanned ? mask.size() : kAlwaysScanned / 16;
  for (std::int64_t row = 0; row < rows; ++row) {
    allowed += width / 8;
    const std::int64_t seen = std::min(width, allowed);
    const std::int64_t found = find({first + row * width, 1}, seen, wanted);
    if (found == seen && seen < width) return std::nullopt;
    allowed -= found;
    if (gives_positions) {
      reinterpret_cast<std::int64_t*>(out)[row] = found < width ? found : 0;
    } else {
      out[row] = static_cast<std::byte>((found < width) == wanted);
    }
  }
  return result;
}

std::optional<std::int64_t> count(const View& mask) {
  const Context anywhere;
  Call call(anywhere, mask.size() / kQuickToCount, Fusion::PaysLittle);
  call.leave_operands_pending();
  const std::byte* const first = line_of(call, mask).data;
  if (!call.is_eager() || mask.size() == 0) return std::nullopt;
  std::int64_t total = 0;
  cpu::loops().fold(Reduction::Sum, DType::Bool, DType::I64)(&total, first, 1, mask.size(), false);
  return total;
}

std::optional<View> gather(const Context& context, const View& array, const View& index) {
  if (array.rank() == 0 || array.size() == 0 || index.size() == 0) return std::nullopt;
  return index.dtype == DType::Bool ? pick(context, array, index) : take_rows(context, array, index);
}

bool assign_at(const Context& context, const View& target, const View& index, const Source& values) {
  const bool is_mask = index.dtype == DType::Bool && index.rank() > 0 && index.size() <= kFewPositions &&
                       index.shape() == target.shape() && is_c_contiguous(index.layout) &&
                       is_c_contiguous(target.layout);
  if (!(is_mask || (target.rank() == 1 && are_usual_indices(index))) || index.size() == 0 ||
      (values.view != nullptr ? values.view->dtype : values.constant.dtype) != target.dtype)
    return false;
  if (values.view != nullptr && (values.view->rank() != 1 || values.view->size() == 0)) return false;
  // Hazard: an eager scatter does not overtake its own reads.
  if (values.view != nullptr && may_share_memory(target, *values.view)) return false;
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
  Scalar constant = values.constant;
  if (values.view != nullptr && values.view->size() != count) return false;
  const Line from = values.view != nullptr ? line_of(call, *values.view)
                                           : Line{static_cast<std::byte*>(constant.data()), 0};
  std::byte* const to = line_of(call, target, Intent::Write).data;
  if (!call.is_eager()) return false;
  cpu::loops().replacement(target.dtype)(to, 1, offsets.data(), from.data, {count, 1, from.stride, 0});
  return true;
}

}  // namespace omnum::dispatch::shortcuts
