#include <algorithm>
#include <bit>
#include <utility>

#include "backends/emit/routine.h"
#include "ir/error.h"

namespace omnum::emit {
namespace {

// Of a line, for one work-item. Neighbours share no cache line, so each should use all of its own.
constexpr std::int64_t kChunk = 32;
// Enough outputs to repay a work-item's first leap.
constexpr std::int64_t kLeastOutputs = 64;
// In place of an offset in scratch memory: the routine's own operand.
constexpr std::int64_t kOperand = -1;

class Planner {
 public:
  Planner(const Routine& routine, std::span<const std::int64_t> starts, const Target& target)
      : routine_(routine), starts_(starts), target_(target) {
    // Sums of two positions must fit as well.
    launch_.variant = {.family = Variant::Opaque,
                       .group_size = target.group_size,
                       .wide = routine.size() >= target.least_wide / 2};
    for (std::uint16_t i = 0; std::cmp_less(i, starts.size()); ++i)
      launch_.buffers.push_back({i, std::cmp_equal(i + 1, starts.size())});
  }

  Launch take() { return std::move(launch_); }

  void operator()(const Scatter& scatter) {
    const DType dtype = routine_.dtype();
    const bool adds_integers = scatter.combination == Reduction::Sum && kind_of(dtype) == kInteger;
    if (scatter.combination && size_of(dtype) == 8 && !adds_integers && !target_.has_wide_atomics)
      throw Unsupported("the device has no 64-bit atomic operations");
    const Routine::Operand& target = routine_.operands.back();
    if (needs_bids(scatter) && std::cmp_greater(scatter.rows, UINT32_MAX))
      throw Unsupported("too many rows to bid");
    if (needs_bids(scatter)) reserve(target.spread.end - target.spread.begin, DType::U32);
    for (int round = needs_bids(scatter) ? kClear : kWrite; round <= kWrite; ++round) {
      begin_pass(round == kWrite ? routine_.size() : scatter.rows, round);
      add_index("cols", round == kWrite ? scatter.cols : 1);
      add("step", Scalar::of(target.layout.strides[0]));
      add("least", Scalar::of(target.spread.begin));
      if (scatter.constant) {
        add("value", *scatter.constant);
      } else {
        add("row_stride", Scalar::of(routine_.operands[1].layout.strides[0]));
        add("col_stride", Scalar::of(routine_.operands[1].layout.strides[1]));
      }
    }
  }

  void operator()(const Scan& scan) {
    const bool fills_device =
        scan.outer * scan.inner >= target_.resident_items / 4 && (scan.inner >= kChunk || target_.is_serial);
    const bool is_whole = fills_device || keeps_order(scan.reduction, routine_.dtype());
    add_level(scan, routine_.dtype(), is_whole ? scan.length : kChunk, kOperand);
  }

  void operator()(const Compress& compress) {
    add_level({.length = compress.length}, DType::I64, kChunk, kOperand);
    for (Pass& pass : launch_.passes)
      pass.parameters.push_back({.stem = "kept", .value = index_value(compress.kept, launch_.variant.wide)});
  }

  // Keys and positions go back and forth between two places, and end in the result.
  void operator()(const Sort& sort) {
    const std::int64_t count = routine_.size();
    const std::array keys{sort.gives_positions ? reserve(count, routine_.dtype()) : kOperand,
                          reserve(count, routine_.dtype())};
    const std::array positions{kOperand, sort.gives_positions ? reserve(count, DType::I64) : kOperand};
    const int merges = std::bit_width(static_cast<std::uint64_t>((sort.length - 1) / kSortedRun));
    for (int pass = 0; pass <= merges; ++pass) {
      begin_pass(pass == 0 ? count : sort.rows * divide_up(sort.length, kMergedPiece), 0);
      add_index("length", sort.length);
      add_index("width", pass == 0 ? 0 : std::int64_t{kSortedRun} << (pass - 1));
      const int side = (merges - pass) % 2;
      add("at_from", Scalar::of(keys[1 - side]));
      add("at_to", Scalar::of(keys[side]));
      add("at_positions_from", Scalar::of(positions[1 - side]));
      add("at_positions_to", Scalar::of(positions[side]));
    }
  }

  void operator()(const Pcg64& generator) {
    const std::int64_t items = std::min(divide_up(generator.count, kLeastOutputs), target_.resident_items);
    const std::int64_t each = divide_up(generator.count, items);
    const std::int64_t stride = target_.is_serial ? 1 : items;
    begin_pass(items, 0);
    add_index("count", generator.count);
    add_index("each", each);
    add_index("spacing", target_.is_serial ? each : 1);
    add_index("stride", stride);
    const auto add_wide = [&](const char* low, const char* high, Wide value) {
      add(low, Scalar::of(static_cast<std::uint64_t>(value)));
      add(high, Scalar::of(static_cast<std::uint64_t>(value >> 64U)));
    };
    add_wide("state_low", "state_high", generator.state);
    add_wide("factor_low", "factor_high", Pcg64::kFactor);
    add_wide("addend_low", "addend_high", generator.increment);
    add_wide("leap_factor_low", "leap_factor_high", generator.leap(stride).factor);
    add_wide("leap_addend_low", "leap_addend_high", generator.leap(stride).addend);
  }

 private:
  std::int64_t reserve(std::int64_t count, DType dtype) {
    return std::exchange(launch_.scratch_bytes,
                         launch_.scratch_bytes + divide_up(count * size_of(dtype), 128) * 128);
  }

  void add(const char* name, const Scalar& value) {
    launch_.passes.back().parameters.push_back({.stem = name, .value = value});
  }
  void add_index(const char* name, std::int64_t value) {
    add(name, index_value(value, launch_.variant.wide));
  }

  void begin_pass(std::int64_t items, int phase) {
    Pass& pass = launch_.passes.emplace_back(Pass{{divide_up(items, target_.group_size), 1}});
    for (int i = 0; i < std::ssize(starts_); ++i) {
      const Routine::Operand& operand = routine_.operands[i];
      pass.parameters.push_back(
          {"offset", i, -1, Scalar::of(starts_[i] + operand.layout.offset * size_of(operand.dtype))});
    }
    add_index("items", items);
    add("phase", index_value(phase, false));
  }

  // Scans the lines at `at`, by way of their parts' totals.
  void add_level(Scan scan, DType dtype, std::int64_t chunk, std::int64_t at) {
    const std::int64_t parts = divide_up(scan.length, chunk);
    const std::int64_t totals = parts > 1 ? reserve(scan.outer * parts * scan.inner, dtype) : 0;
    const auto add_pass = [&](Direction direction) {
      begin_pass(scan.outer * parts * scan.inner, direction);
      add_index("length", scan.length);
      add_index("inner", scan.inner);
      add_index("chunk", chunk);
      add_index("parts", parts);
      add("at", Scalar::of(at));
      add("at_totals", Scalar::of(totals));
    };
    if (parts > 1) {
      add_pass(kUp);
      add_level({scan.reduction, scan.outer, parts, scan.inner}, dtype, kChunk, totals);
    }
    add_pass(kDown);
  }

  const Routine& routine_;
  std::span<const std::int64_t> starts_;
  const Target& target_;
  Launch launch_;
};

}  // namespace

Launch plan_routine(const Routine& routine, std::span<const std::int64_t> starts, const Target& target) {
  Planner planner(routine, starts, target);
  std::visit(planner, routine.what);
  return planner.take();
}

}  // namespace omnum::emit
