#include "graph/range_analysis.h"

#include <algorithm>

#include "graph/lock.h"
#include "graph/node.h"

namespace omnum {
namespace {

constexpr int kMaxDepth = 8;
constexpr std::int64_t kShortBytes = 32 << 10;

Interval range_of(DType dtype) {
  if (dtype == DType::Bool) return {0, 1};
  const __int128 count = __int128{1} << 8 * size_of(dtype);
  return is_signed(dtype) ? Interval{-count / 2, count / 2 - 1} : Interval{0, count - 1};
}

// After a cast, which wraps whatever does not fit.
Interval as(DType dtype, const Interval& interval) {
  return interval.within(range_of(dtype)) ? interval : range_of(dtype);
}

Interval hull(const Interval& a, const Interval& b) {
  return {std::min(a.least, b.least), std::max(a.greatest, b.greatest)};
}

Interval of_value(Node& node, DType dtype, int depth);

Interval of_input(const Input& input, DType dtype, int depth) {
  if (is_inexact(input.dtype) || dtype == DType::Bool) return range_of(dtype);
  if (input.node) return as(dtype, of_value(*input.node, input.dtype, depth + 1));
  // The bits above its size are zero.
  __int128 only = input.constant.as<std::uint64_t>();
  if (only > range_of(input.dtype).greatest) only -= __int128{1} << 8 * size_of(input.dtype);
  return as(dtype, {only, only});
}

std::optional<Interval> of_map(const PendingOp& work, int depth) {
  if (is_inexact(work.operands) || work.dtype == DType::Bool) return std::nullopt;
  const auto operand = [&](std::size_t i) { return of_input(work.inputs[i], work.operands, depth); };
  if (work.op == Op::Cast) return operand(0);
  if (work.op == Op::Where) return hull(operand(1), operand(2));
  if (work.inputs.size() < 2) return std::nullopt;
  const Interval b = operand(1);
  if ((work.op == Op::Remainder || work.op == Op::PhiloxBelow) && b.least > 0)
    return Interval{0, b.greatest - 1};
  if (work.op == Op::BitwiseAnd && b.least >= 0) return Interval{0, b.greatest};
  const Interval a = operand(0);
  const bool is_plain = a.least >= 0 && b.least >= 0;
  switch (work.op) {
    case Op::Add: return Interval{a.least + b.least, a.greatest + b.greatest};
    case Op::Subtract: return Interval{a.least - b.greatest, a.greatest - b.least};
    case Op::Minimum: return Interval{std::min(a.least, b.least), std::min(a.greatest, b.greatest)};
    case Op::Maximum: return Interval{std::max(a.least, b.least), std::max(a.greatest, b.greatest)};
    case Op::Multiply:
      if (!is_plain || std::min(a.greatest, b.greatest) > INT32_MAX) return std::nullopt;
      return Interval{a.least * b.least, a.greatest * b.greatest};
    case Op::FloorDivide:
      if (!is_plain || b.least == 0) return std::nullopt;
      return Interval{a.least / b.greatest, a.greatest / b.least};
    default: return std::nullopt;
  }
}

std::optional<Interval> of_work(const PendingOp& work, int depth) {
  if (work.kind == PendingOp::Map) return of_map(work, depth);
  if (work.kind == PendingOp::Indices) return Interval{0, work.layout.size() - 1};
  if (work.kind == PendingOp::Lookup) return of_input(work.inputs[1], work.dtype, depth);
  if (work.kind == PendingOp::Reduce && gives_position(work.reduction))
    return Interval{0, product(work.along) - 1};
  // Each element of these is one of an input's.
  if (work.kind != PendingOp::Pieces && work.kind != PendingOp::Roll && work.kind != PendingOp::Update)
    return std::nullopt;
  Interval all = of_input(work.inputs[0], work.dtype, depth);
  for (const Input& input : work.inputs) all = hull(all, of_input(input, work.dtype, depth));
  return all;
}

// Large indices are often built from short ones, which the host reads in less time than it would wait for a card.
Interval of_short_vector(Node& node, DType dtype) {
  const bool is_short = dtype == DType::I64 && node.bytes() >= size_of(dtype) && node.bytes() <= kShortBytes;
  // Memory with an anchor was exported, so others may change it.
  const std::byte* const start =
      is_short && node.anchor_of() == nullptr ? node.storage().host_if_ready(Intent::Read) : nullptr;
  if (start == nullptr) return range_of(dtype);
  const auto [least, greatest] = std::ranges::minmax(
      std::span(reinterpret_cast<const std::int64_t*>(start), node.bytes() / size_of(dtype)));
  return {least, greatest};
}

Interval of_value(Node& node, DType dtype, int depth) {
  if (const KnownRange* noted = node.known_range.get();
      noted != nullptr && noted->dtype == dtype && !noted->layout && noted->interval)
    return *noted->interval;
  const PendingOp* const work = node.pending();
  if (work == nullptr) return depth > 0 ? of_short_vector(node, dtype) : range_of(dtype);
  if (work->dtype != dtype || depth > kMaxDepth) return range_of(dtype);
  const Interval interval = as(dtype, of_work(*work, depth).value_or(range_of(dtype)));
  // It outlasts the work that it follows from.
  node.known_range = std::make_shared<KnownRange>(KnownRange{dtype, std::nullopt, interval});
  return interval;
}

// It is attached before the measurement, so that a write meanwhile drops it.
std::shared_ptr<KnownRange> new_note(const View& view, std::optional<Layout> layout) {
  const auto note = std::make_shared<KnownRange>(KnownRange{view.dtype, std::move(layout)});
  if (const Lock lock; !view.buffer->may_change_unseen() && view.buffer->node()->pending() == nullptr)
    view.buffer->node()->known_range = note;
  return note;
}

}  // namespace

Interval known_range(const View& view) {
  const Lock lock;
  if (view.buffer->may_change_unseen()) return range_of(view.dtype);
  Node& node = *view.buffer->node();
  const KnownRange* const noted = node.known_range.get();
  if (noted != nullptr && noted->dtype == view.dtype && noted->layout == view.layout && noted->interval)
    return *noted->interval;
  return of_value(node, view.dtype, 0);
}

Interval measure_range(const View& view, const std::function<Interval()>& measure) {
  const bool is_whole = covers(view.layout, view.buffer->bytes() / size_of(view.dtype));
  const auto note = new_note(view, is_whole ? std::nullopt : std::optional(view.layout));
  const Interval interval = measure();
  const Lock lock;
  note->interval = interval;
  return interval;
}

std::int64_t count_picks(const View& mask, const std::function<std::int64_t()>& count) {
  if (const Lock lock; !mask.buffer->may_change_unseen()) {
    const KnownRange* const noted = mask.buffer->node()->known_range.get();
    if (noted != nullptr && noted->picks && noted->layout == mask.layout) return *noted->picks;
  }
  const auto note = new_note(mask, mask.layout);
  const std::int64_t picks = count();
  const Lock lock;
  note->picks = picks;
  return picks;
}

void declare_range(const View& whole, const Interval& interval) {
  const Lock lock;
  whole.buffer->node()->known_range =
      std::make_shared<KnownRange>(KnownRange{whole.dtype, std::nullopt, interval});
}

}  // namespace omnum
