#include "backends/cpu/eager.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <optional>

#include "backends/cpu/interpreter/reducer.h"
#include "backends/cpu/lines.h"
#include "backends/cpu/loops.h"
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

// One axis, with the stride of each operand and then the output's.
struct Axis {
  std::int64_t extent;
  std::array<std::int64_t, kMaxArity + 1> strides;
};
using Nest = SmallVector<Axis, 4>;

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

// False unless the nest is one line, for which there is one loop.
bool run_as_line(Op op, DType dtype, std::span<const HostArray> operands, const HostArray& out,
                 const Nest& nest, const FpWarningMask& fp_warning_mask) {
  if (nest[1].extent != 1 || result_dtype(op, dtype) != out.dtype) return false;
  std::array<Line, kMaxArity> lines;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (op != Op::Cast && operands[i].dtype != operand_dtype(op, dtype, i)) return false;
    lines[i] = {operands[i].data, nest[0].strides[i]};
  }
  return apply_to_lines(op, op == Op::Cast ? operands[0].dtype : dtype, out.dtype,
                        {lines.data(), operands.size()}, {out.data, nest[0].strides[kOut]}, nest[0].extent,
                        fp_warning_mask);
}

// False unless the nest is a copy of one block, which is packed on one side.
bool run_as_block(Op op, const HostArray& from, const HostArray& out, const Nest& nest) {
  if (op != Op::Cast || from.dtype != out.dtype || nest.size() > 2) return false;
  const auto block = [&](std::size_t i) {
    return Block{nest[1].extent, nest[0].extent, nest[1].strides[i], nest[0].strides[i]};
  };
  if (is_packed(block(kOut))) return loops().gather(out.dtype)(out.data, from.data, block(0)), true;
  if (is_packed(block(0))) return loops().scatter(out.dtype)(out.data, from.data, block(kOut)), true;
  return false;
}

// False unless the nest is one block, whose rows a loop can take where they lie. Reading the flags takes as long as a short
// row does, so that is done once.
bool run_as_rows(Op op, DType dtype, std::span<const HostArray> operands, const HostArray& out,
                 const Nest& nest, const FpWarningMask& fp_warning_mask) {
  const auto& [cols, col_strides] = nest[0];
  if (op == Op::Cast || nest.size() > 2 || cols < kLeastDirectRow || col_strides[kOut] != 1 ||
      result_dtype(op, dtype) != out.dtype)
    return false;
  Uniform uniform = 0;
  std::array<std::byte*, kMaxArity + 1> at{};
  std::array<std::int64_t, kMaxArity + 1> steps{};
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].dtype != operand_dtype(op, dtype, i) || (col_strides[i] != 0 && col_strides[i] != 1))
      return false;
    uniform |= col_strides[i] == 0 ? 1U << i : 0;
    at[i] = operands[i].data;
    steps[i] = nest[1].strides[i] * size_of(operands[i].dtype);
  }
  at[kOut] = out.data;
  steps[kOut] = nest[1].strides[kOut] * size_of(out.dtype);
  const Loop loop = loops().elementwise(op, dtype, uniform);
  // A costly function takes a tail of its own in each call, and so short rows are better packed.
  if (loop == nullptr || (cols < kLongRow && info(op).cost > 1)) return false;
  const bool counts = fp_warning_mask.faults != 0 && can_fault(op, dtype);
  if (counts) set_raised_faults(0);
  for (std::int64_t row = 0; row < nest[1].extent; ++row)
    loop(at[kOut] + row * steps[kOut], at[0] + row * steps[0], at[1] + row * steps[1], at[2] + row * steps[2],
         cols);
  if (const unsigned faults = counts ? take_raised_faults() : 0) report_faults(fp_warning_mask, faults);
  return true;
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
    const auto block_of = [&](std::size_t i) {
      return is_uniform(i) ? Block{1, 1, 0, 0} : Block{rows, cols, nest_[1].strides[i], nest_[0].strides[i]};
    };
    const Block block = block_of(kOut);
    std::byte* const out = out_.data + offsets[kOut] * size_of(out_.dtype);
    if (op_ == Op::Cast && operands_[0].dtype == out_.dtype && result_ == out_.dtype && is_packed(block)) {
      return loops().gather(dtype_)(out, operands_[0].data + offsets[0] * size_of(dtype_), block_of(0));
    }
    std::array<Tile, kMaxArity> inputs;
    Tile spare;
    std::array<const void*, kMaxArity> in{};
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      const DType from = operands_[i].dtype;
      const Block source = block_of(i);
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

void apply_eagerly(Op op, DType dtype, std::span<const HostArray> operands, const HostArray& out,
                   const Dims& shape, const FpWarningMask& fp_warning_mask) {
  const DType arithmetic = arithmetic_dtype(op, dtype);
  const Nest nest = nest_for(operands, out, shape);
  if (run_as_line(op, arithmetic, operands, out, nest, fp_warning_mask)) return;
  if (dtype == out.dtype && run_as_block(op, operands[0], out, nest)) return;
  if (run_as_rows(op, arithmetic, operands, out, nest, fp_warning_mask)) return;
  if (const unsigned faults =
          EagerRun(op, arithmetic, operands, out, nest, fp_warning_mask.faults != 0).run())
    report_faults(fp_warning_mask, faults);
}

void look_up_eagerly(const HostArray& offsets, const HostArray& table, const HostArray& out,
                     const Dims& shape) {
  const Nest nest = nest_for({{offsets, table}}, out, shape);
  const auto block = [&](std::size_t i) {
    return Block{nest[1].extent, nest[0].extent, nest[1].strides[i], nest[0].strides[i]};
  };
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
                              table.data + at[1] * size, block(1),
                              reinterpret_cast<const std::int64_t*>(offsets.data) + at[0], block(0));
  }
}

bool can_reduce_eagerly(Reduction reduction, DType from, DType to) {
  return from == to || loops().fold(reduction, from, to) != nullptr;
}

void reduce_eagerly(Reduction reduction, const HostArray& in, const HostArray& out, std::int64_t rows,
                    std::int64_t cols, const FpWarningMask& fp_warning_mask) {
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
  set_raised_faults(0);
  loops().fold(reduction, in.dtype, out.dtype)(out.data, in.data, rows, cols, is_sum);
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
