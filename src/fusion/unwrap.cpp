#include "fusion/unwrap.h"

#include <algorithm>

namespace omnum::fusion {
namespace {

// A roll along three axes, read on both sides, makes 27.
constexpr std::size_t kMaxNests = 32;

// Leaves the nest with the indices `kept` along one axis.
void narrow(PlannedNest& nest, std::size_t axis, Range kept) {
  nest.arguments.extents[axis] = kept.end - kept.begin;
  for (Access& access : nest.arguments.accesses) {
    access.offset += kept.begin * access.strides[axis];
    for (Wrap& wrap : access.wraps) {
      if (wrap.axis != axis) continue;
      wrap.from -= kept.begin;
      if (wrap.from <= 0) access.offset += wrap.by;
    }
    std::erase_if(access.wraps, [&](const Wrap& wrap) {
      return wrap.axis == axis && (wrap.from <= 0 || wrap.from >= kept.end - kept.begin);
    });
  }
}

class LookupWriter {
 public:
  explicit LookupWriter(PlannedNest& nest) : nest_(nest) {
    const std::vector<Instruction> code = std::exchange(nest.kernel.code, {});
    const std::vector<FpWarningMask> fp_warning_masks = std::exchange(nest.arguments.fp_warning_masks, {});
    std::vector<Register> renamed;
    for (Instruction instruction : code) {
      for (std::size_t i = 0; i < instruction.arity(); ++i)
        instruction.operands[i] = renamed[instruction.operands[i]];
      if (instruction.code == Code::Load && !nest.arguments.accesses[instruction.slot].wraps.empty()) {
        instruction.code = Code::Lookup;
        instruction.operands = {take_wraps(instruction.slot)};
      }
      renamed.push_back(append(instruction, fp_warning_masks[renamed.size()]));
    }
    for (Store& store : nest.kernel.stores) store.value = renamed[store.value];
  }

 private:
  Register append(const Instruction& instruction, const FpWarningMask& fp_warning_mask = {}) {
    nest_.kernel.code.push_back(instruction);
    nest_.arguments.fp_warning_masks.push_back(fp_warning_mask);
    return static_cast<Register>(nest_.kernel.code.size() - 1);
  }
  Register apply(Op op, const std::array<Register, kMaxArity>& operands) {
    return append(
        {.code = Code::Apply, .dtype = result_dtype(op, DType::I64), .op = op, .operands = operands});
  }
  // It comes after the constants that have bindings, and so keeps its value.
  Register constant(std::int64_t value) {
    nest_.arguments.constants.push_back(Scalar::of(value));
    return append({.code = Code::Constant,
                   .dtype = DType::I64,
                   .slot = static_cast<std::uint16_t>(nest_.arguments.constants.size() - 1)});
  }
  Register index_along(std::size_t axis, std::int64_t stride) {
    Dims strides(nest_.kernel.rank);
    strides[axis] = stride;
    nest_.arguments.accesses.push_back({0, strides});
    nest_.sources.emplace_back();
    nest_.kernel.buffer_of_access.push_back(0);
    return append({.code = Code::Index,
                   .dtype = DType::I64,
                   .slot = static_cast<std::uint16_t>(nest_.sources.size() - 1)});
  }

  // Moves the wrapped axes from the access into the offset that this computes, so that its range is exact.
  Register take_wraps(std::size_t slot) {
    const Access whole = nest_.arguments.accesses[slot];
    Access rest{whole.offset, whole.strides};
    Access moving{0, Dims(whole.strides.size()), {0, 1}, whole.wraps};
    Register sum = constant(0);
    for (const Wrap& wrap : whole.wraps) {
      if (const std::int64_t stride = std::exchange(rest.strides[wrap.axis], 0); stride != 0) {
        moving.strides[wrap.axis] = stride;
        sum = apply(Op::Add, {sum, index_along(wrap.axis, stride)});
      }
      const Register is_past = apply(Op::GreaterEqual, {index_along(wrap.axis, 1), constant(wrap.from)});
      sum = apply(Op::Where, {is_past, apply(Op::Add, {sum, constant(wrap.by)}), sum});
    }
    for (const AffinePiece& piece : affine_pieces(moving, nest_.arguments.extents)) {
      const Range own = reach(piece.layout);
      rest.offset_range = {std::min(rest.offset_range.begin, own.begin),
                           std::max(rest.offset_range.end, own.end)};
    }
    nest_.arguments.accesses[slot] = std::move(rest);
    return sum;
  }

  PlannedNest& nest_;
};

const Wrap* wrap_to_cut_at(const PlannedNest& nest) {
  const Wrap* outermost = nullptr;
  for (const Access& access : nest.arguments.accesses) {
    for (const Wrap& wrap : access.wraps) {
      if (!has_axis(nest.kernel.reduced, wrap.axis) && (outermost == nullptr || wrap.axis < outermost->axis))
        outermost = &wrap;
    }
  }
  return outermost;
}

}  // namespace

std::vector<PlannedNest> without_wraps(const std::vector<PlannedNest>& nests) {
  std::vector<PlannedNest> done;
  for (const PlannedNest& whole : nests) {
    const std::size_t first = done.size();
    for (std::vector<PlannedNest> parts{whole}; !parts.empty();) {
      PlannedNest part = std::move(parts.back());
      parts.pop_back();
      if (const Wrap* const found = wrap_to_cut_at(part);
          found != nullptr && done.size() - first + parts.size() < kMaxNests) {
        const Wrap wrap = *found;
        narrow(parts.emplace_back(part), wrap.axis, {wrap.from, part.arguments.extents[wrap.axis]});
        narrow(part, wrap.axis, {0, wrap.from});
        parts.push_back(std::move(part));
        continue;
      }
      const LookupWriter rewrite(part);
      if (part.arguments.extents != whole.arguments.extents) simplify_loops(part.kernel, part.arguments);
      part.follows = whole.follows && done.size() == first;
      done.push_back(std::move(part));
    }
  }
  return done;
}

}  // namespace omnum::fusion
