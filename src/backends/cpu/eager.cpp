#include "backends/cpu/eager.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <functional>

#include "backends/cpu/interpreter/reducer.h"
#include "backends/cpu/thread_pool.h"
#include "runtime/faults.h"
#include "runtime/host_allocator.h"

namespace omnum::cpu {
namespace {

constexpr std::int64_t kTile = 256;
// Shorter rows are packed several to a tile.
constexpr std::int64_t kLongRow = 24;
// The same for the cheapest operations, if nothing has to be cast.
constexpr std::int64_t kLeastDirectRow = 12;
// Rows that are reduced together, in the L1 cache.
constexpr std::int64_t kBandBytes = 24 << 10;
constexpr std::size_t kOut = kMaxArity;

struct alignas(64) Tile {
  std::byte bytes[kTile * sizeof(Complex<double>)];
};

using Axis = EagerAxis;
using Nest = SmallVector<Axis, 3>;

// The axes in the output's memory order, innermost first, merged where they can be; at least two.
Nest nest_for(std::span<const HostArray> operands, const HostArray& out, const Dims& shape) {
  Nest nest;
  for (std::size_t a = shape.size(); a-- > 0;) {
    if (shape[a] == 1) continue;
    Axis axis{shape[a], {}};
    axis.strides[kOut] = (*out.strides)[a];
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (operands[i].strides != nullptr) axis.strides[i] = (*operands[i].strides)[a];
    }
    nest.push_back(axis);
    for (std::size_t i = nest.size() - 1;
         i > 0 && std::abs(nest[i - 1].strides[kOut]) > std::abs(axis.strides[kOut]); --i) {
      std::swap(nest[i - 1], nest[i]);
    }
  }
  for (std::size_t a = nest.size(); a-- > 1;) {
    Axis& inner = nest[a - 1];
    if (!std::ranges::equal(nest[a].strides, inner.strides,
                            [&](auto outer, auto step) { return outer == step * inner.extent; }))
      continue;
    inner.extent *= nest[a].extent;
    nest.erase(a);
  }
  while (nest.size() < 2) nest.push_back({1, {}});
  return nest;
}

bool is_packed(const Block& block) {
  return (block.cols == 1 || block.col_stride == 1) && (block.rows == 1 || block.row_stride == block.cols);
}

// Runs a loop, and gives the faults that it raised if they count.
unsigned run_watched(Loop loop, bool counts, void* out, const std::array<const void*, kMaxArity>& in,
                     std::int64_t n) {
  if (counts) set_raised_faults(0);
  loop(out, in[0], in[1], in[2], n);
  return counts ? take_raised_faults() : 0;
}

Block block_of(const Nest& nest, std::size_t operand) {
  return {nest[1].extent, nest[0].extent, nest[1].strides[operand], nest[0].strides[operand]};
}

// For an operation that costs less than packing its operands would.
template <class T, class Function>
void strided(std::byte* out, const std::byte* a, const std::byte* b, const Axis& axis) {
  const auto [n, strides] = axis;
  auto* to = reinterpret_cast<T*>(out);
  const auto* left = reinterpret_cast<const T*>(a);
  const auto* right = reinterpret_cast<const T*>(b);
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < n; ++i, to += strides[kOut], left += strides[0], right += strides[1]) {
    *to = Function{}(*left, *right);
    asm("" : "+r"(left));  // Keeps the loop scalar.
  }
}

struct First {
  template <class T> T operator()(T first, T /*second*/) const { return first; }
};

template <class T> auto find_strided(Op op) -> decltype(&strided<T, First>) {
  switch (op) {
    case Op::Cast: return strided<T, First>;
    case Op::Add: return strided<T, std::plus<>>;
    case Op::Subtract: return strided<T, std::minus<>>;
    case Op::Multiply: return strided<T, std::multiplies<>>;
    default: return nullptr;
  }
}

class EagerRun {
 public:
  EagerRun(Op op, DType dtype, std::span<const HostArray> operands, const HostArray& out, const Nest& nest,
           bool watched)
      : op_(op), dtype_(dtype), operands_(operands), out_(out), nest_(nest), watched_(watched) {
    const std::int64_t cols = nest_[0].extent;
    result_ = result_dtype(op, dtype);
    rows_ = cols < kLongRow ? std::min(nest_[1].extent, kTile / cols) : 1;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (cols > 1 && nest_[0].strides[i] == 0 && (rows_ == 1 || nest_[1].strides[i] == 0))
        uniform_ |= 1U << i;
    }
    if (op != Op::Cast) loop_ = loops().elementwise(op, dtype, uniform_);
    if (loop_ == nullptr) {
      uniform_ = 0;
      loop_ = op == Op::Cast ? loops().cast(operands[0].dtype, dtype) : loops().elementwise(op, dtype, 0);
    }
    // With nothing to pack or cast, a row of any length is one call.
    cols_ = cols <= 1 || (nest_[0].strides[kOut] == 1 && result_ == out.dtype) ? cols : kTile;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (!is_uniform(i) && (nest_[0].strides[i] != 1 || needs_cast(i))) cols_ = kTile;
    }
  }

  unsigned run() {
    walk(nest_.size() - 1, {});
    return faults_;
  }

 private:
  using Offsets = std::array<std::int64_t, kMaxArity + 1>;

  bool is_uniform(std::size_t i) const { return (uniform_ >> i & 1U) != 0; }
  bool needs_cast(std::size_t i) const {
    return op_ != Op::Cast && operands_[i].dtype != operand_dtype(op_, dtype_, i);
  }
  static void step(Offsets& offsets, const Axis& axis, std::int64_t count) {
    for (std::size_t i = 0; i < offsets.size(); ++i) offsets[i] += axis.strides[i] * count;
  }

  void walk(std::size_t level, Offsets offsets) {
    const Axis& axis = nest_[level];
    for (std::int64_t i = 0; level > 1 && i < axis.extent; ++i, step(offsets, axis, 1))
      walk(level - 1, offsets);
    for (std::int64_t r = 0; level == 1 && r < axis.extent; r += rows_, step(offsets, axis, rows_)) {
      Offsets at = offsets;
      for (std::int64_t c = 0; c < nest_[0].extent; c += cols_, step(at, nest_[0], cols_)) {
        run_tile(at, std::min(rows_, axis.extent - r), std::min(cols_, nest_[0].extent - c));
      }
    }
  }

  void run_tile(const Offsets& offsets, std::int64_t rows, std::int64_t cols) {
    const auto tile_of = [&](std::size_t i) {
      return is_uniform(i) ? Block{1, 1, 0, 0} : Block{rows, cols, nest_[1].strides[i], nest_[0].strides[i]};
    };
    const Block block = tile_of(kOut);
    std::byte* const out = out_.data + offsets[kOut] * size_of(out_.dtype);
    if (op_ == Op::Cast && operands_[0].dtype == out_.dtype && result_ == out_.dtype && is_packed(block)) {
      return loops().gather(dtype_)(out, operands_[0].data + offsets[0] * size_of(dtype_), tile_of(0));
    }
    std::array<Tile, kMaxArity> inputs;
    Tile spare;
    std::array<const void*, kMaxArity> in{};
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      const DType from = operands_[i].dtype;
      const Block source = tile_of(i);
      in[i] = operands_[i].data + offsets[i] * size_of(from);
      if (!is_packed(source)) {
        Tile* packed = needs_cast(i) ? &spare : &inputs[i];
        loops().gather(from)(packed, in[i], source);
        in[i] = packed;
      }
      if (needs_cast(i)) {
        const DType to = operand_dtype(op_, dtype_, i);
        faults_ |= run_watched(loops().cast(from, to), watched_ && cast_can_fault(from, to), &inputs[i],
                               {in[i]}, source.rows * source.cols);
        in[i] = &inputs[i];
      }
    }
    const bool counts = op_ == Op::Cast ? cast_can_fault(operands_[0].dtype, dtype_) : can_fault(op_, dtype_);
    std::byte* const packed = is_packed(block) ? out : spare.bytes;
    Tile uncast;
    faults_ |= run_watched(loop_, watched_ && counts, result_ == out_.dtype ? packed : uncast.bytes, in,
                           rows * cols);
    if (result_ != out_.dtype) {
      faults_ |= run_watched(loops().cast(result_, out_.dtype),
                             watched_ && cast_can_fault(result_, out_.dtype), packed, {&uncast}, rows * cols);
    }
    if (!is_packed(block)) loops().scatter(out_.dtype)(out, &spare, block);
  }

  Op op_;
  DType dtype_, result_;
  std::span<const HostArray> operands_;
  const HostArray& out_;
  const Nest& nest_;
  bool watched_;
  std::int64_t rows_, cols_;
  Uniform uniform_ = 0;
  Loop loop_ = nullptr;
  unsigned faults_ = 0;
};

}  // namespace

bool can_apply_eagerly(Op op, DType dtype, std::span<const HostArray> operands, DType out) {
  if (arithmetic_dtype(op, dtype) == dtype) return true;
  const auto is_exact = [&](const HostArray& operand) { return !cast_can_fault(operand.dtype, dtype); };
  return out == result_dtype(op, dtype) && std::ranges::all_of(operands, is_exact);
}

EagerMap::EagerMap(Op op, DType dtype, std::span<const HostArray> operands, const HostArray& out,
                   const Dims& shape)
    : op_(op),
      dtype_(arithmetic_dtype(op, dtype)),
      can_fault_(op == Op::Cast ? cast_can_fault(operands[0].dtype, dtype) : can_fault(op, dtype_)),
      nest_(nest_for(operands, out, shape)) {
  way_ = choose_way(operands, out.dtype);
}

EagerMap::Way EagerMap::choose_way(std::span<const HostArray> operands, DType out) {
  if (nest_.size() > 2 || result_dtype(op_, dtype_) != out) return Way::Tiles;
  const auto& [cols, strides] = nest_[0];
  const DType from = op_ == Op::Cast ? operands[0].dtype : dtype_;
  if (op_ == Op::Cast && from == out) {
    if (is_packed(block_of(nest_, kOut))) return move_ = loops_->gather(out), Way::Gather;
    if (is_packed(block_of(nest_, 0))) return move_ = loops_->scatter(out), Way::Scatter;
  }
  Uniform uniform = 0;
  bool is_dense = cols == 1 || strides[kOut] == 1;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].dtype != operand_dtype(op_, from, i)) return Way::Tiles;
    uniform |= cols > 1 && strides[i] == 0 ? 1U << i : 0;
    is_dense &= strides[i] == 0 || strides[i] == 1;
  }
  const bool is_line = nest_[1].extent == 1;
  // A costly function takes a tail of its own in each call, and so short rows are better packed.
  if (is_dense && (is_line || cols >= (info(op_).cost > 1 ? kLongRow : kLeastDirectRow))) {
    if (op_ != Op::Cast) loop_ = loops_->elementwise(op_, dtype_, uniform);
    if (op_ == Op::Cast && uniform == 0) loop_ = loops_->cast(from, out);
    return loop_ != nullptr ? Way::Rows : Way::Tiles;
  }
  if (is_line && from == out && out == DType::F32) strided_ = find_strided<float>(op_);
  if (is_line && from == out && out == DType::F64) strided_ = find_strided<double>(op_);
  return strided_ != nullptr ? Way::Strided : Way::Tiles;
}

void EagerMap::run(std::span<const HostArray> operands, const HostArray& out,
                   const FpWarningMask& fp_warning_mask) const {
  const HostArray& a = operands.front();
  const HostArray& b = operands[operands.size() > 1 ? 1 : 0];
  const HostArray& c = operands.back();
  if (way_ == Way::Gather || way_ == Way::Scatter) {
    if (out.data != a.data) move_(out.data, a.data, block_of(nest_, way_ == Way::Gather ? 0 : kOut));
    return;
  }
  unsigned faults = 0;
  if (way_ == Way::Tiles) {
    faults = EagerRun(op_, dtype_, operands, out, nest_, fp_warning_mask.faults != 0).run();
  } else {
    // Reading the flags takes as long as a short row does, so that is done once.
    const bool counts = can_fault_ && fp_warning_mask.faults != 0;
    if (counts) set_raised_faults(0);
    way_ == Way::Rows ? loop_(out.data, a.data, b.data, c.data, nest_[0].extent)
                      : strided_(out.data, a.data, b.data, nest_[0]);
    for (std::int64_t row = 1; row < nest_[1].extent; ++row) {
      const auto at = [&](const HostArray& array, std::size_t i) {
        return array.data + row * nest_[1].strides[i] * size_of(array.dtype);
      };
      loop_(at(out, kOut), at(a, 0), at(b, 1), at(c, 2), nest_[0].extent);
    }
    faults = counts ? take_raised_faults() : 0;
  }
  if (faults != 0) report_faults(fp_warning_mask, faults);
}

void look_up_eagerly(const HostArray& offsets, const HostArray& table, const HostArray& out,
                     const Dims& shape) {
  const Nest nest = nest_for({{offsets, table}}, out, shape);
  std::int64_t blocks = 1;
  for (std::size_t axis = 2; axis < nest.size(); ++axis) blocks *= nest[axis].extent;
  const std::int64_t size = size_of(out.dtype);
  for (std::int64_t i = 0; i < blocks; ++i) {
    std::array<std::int64_t, 2> at{};
    std::int64_t rest = i;
    for (std::size_t axis = 2; axis < nest.size(); rest /= nest[axis++].extent) {
      for (std::size_t k = 0; k < 2; ++k) at[k] += rest % nest[axis].extent * nest[axis].strides[k];
    }
    loops().lookup(out.dtype)(out.data + i * nest[0].extent * nest[1].extent * size,
                              table.data + at[1] * size, block_of(nest, 1),
                              reinterpret_cast<const std::int64_t*>(offsets.data) + at[0], block_of(nest, 0));
  }
}

bool can_reduce_eagerly(Reduction reduction, DType from, DType to) {
  return from == to || loops().fold(reduction, from, to) != nullptr;
}

void reduce_rows(Reduction reduction, const HostArray& in, const HostArray& out, std::int64_t rows,
                 std::int64_t cols) {
  if (gives_position(reduction)) {
    const Searches search = loops().search(reduction, in.dtype);
    Tile values;
    for (std::int64_t row = 0; row < rows; row += kTile) {
      search.along_rows({&values, reinterpret_cast<std::int64_t*>(out.data) + row},
                        in.data + row * cols * size_of(in.dtype), std::min(kTile, rows - row), cols, 0,
                        false);
    }
    return;
  }
  // A sum starts from +0, so it is never -0.
  const bool is_sum = reduction == Reduction::Sum;
  if (is_sum) std::fill_n(out.data, rows * size_of(out.dtype), std::byte{0});
  loops().fold(reduction, in.dtype, out.dtype)(out.data, in.data, rows, cols, is_sum);
}

void reduce_eagerly(Reduction reduction, const HostArray& in, const HostArray& out, std::int64_t rows,
                    std::int64_t cols, const FpWarningMask& fp_warning_mask) {
  set_raised_faults(0);
  reduce_rows(reduction, in, out, rows, cols);
  if (can_fault(combining_op(reduction), out.dtype)) report_faults(fp_warning_mask, take_raised_faults());
}

void reduce_columns_eagerly(Reduction reduction, const HostArray& in, const HostArray& out, std::int64_t rows,
                            std::int64_t cols, const FpWarningMask& fp_warning_mask) {
  const std::int64_t bytes = size_of(in.dtype);
  // A sum needs no copy of its rows, and is quickest on all at once.
  const std::int64_t band = is_float_sum(reduction, in.dtype)
                                ? rows
                                : std::clamp<std::int64_t>(kBandBytes / (cols * bytes), 1, rows);
  const std::int64_t bands = divide_up(rows, band);
  const Reducer reducer(reduction, in.dtype, out.dtype, kFull, kByRow, {band, cols}, rows);
  const MemoryPtr state = allocate_host(reducer.state_bytes());
  set_raised_faults(0);
  reducer.start(state->address(), rows);
  for (std::int64_t i = 0; i < bands; ++i) {
    reducer.absorb(state->address(), i, in.data + i * band * cols * bytes,
                   {std::min(band, rows - i * band), cols}, i * band);
  }
  reducer.finish(state->address(), {1, cols});
  std::copy_n(state->address() + reducer.result_offset(), cols * size_of(out.dtype), out.data);
  if (can_fault(combining_op(reduction), out.dtype)) report_faults(fp_warning_mask, take_raised_faults());
}

Scalar sum_of_products(const HostArray& a, const HostArray& b, std::int64_t length) {
  constexpr std::int64_t kPartBytes = 256 << 10;
  constexpr std::int64_t kMostParts = 64;
  constexpr double kPartSeconds = 10e-6;
  const std::int64_t bytes = size_of(a.dtype);
  const std::int64_t worth = std::max<std::int64_t>(length * bytes / kPartBytes, 1);
  const auto parts = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(std::min(worth, kMostParts)));
  std::array<Scalar, kMostParts> sums;
  const auto add_up = [&](std::int64_t part, int /*worker*/) {
    const auto [begin, end] = subtree(SumTree::of(false), length, parts, part);
    loops().sum_of_products(a.dtype)(sums[part].data(), a.data + begin * bytes, b.data + begin * bytes,
                                     nullptr, end - begin);
  };
  parallel_for(parts, static_cast<int>(parts), add_up, kPartSeconds * static_cast<double>(worth));
  const Loop add = loops().elementwise(Op::Add, a.dtype, 0);
  for (std::int64_t step = 1; step < parts; step *= 2) {
    for (std::int64_t i = 0; i < parts; i += 2 * step)
      add(sums[i].data(), sums[i].data(), sums[i + step].data(), nullptr, 1);
  }
  // A sum starts from +0, so it is never -0.
  Scalar total{{}, a.dtype};
  add(total.data(), total.data(), sums[0].data(), nullptr, 1);
  return total;
}

Scalar convert(const Scalar& value, DType to, const FpWarningMask& fp_warning_mask) {
  if (value.dtype == to) return value;
  Scalar result{{}, to};
  const bool counts = fp_warning_mask.faults != 0 && cast_can_fault(value.dtype, to);
  const unsigned faults =
      run_watched(loops().cast(value.dtype, to), counts, result.data(), {value.data()}, 1);
  if (faults != 0) report_faults(fp_warning_mask, faults);
  return result;
}

}  // namespace omnum::cpu
