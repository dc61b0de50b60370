// A kernel: what one loop nest computes, with nothing on how. Back ends choose tiles and work-groups.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "ir/dtype.h"
#include "ir/layout.h"
#include "ir/ops.h"
#include "ir/scalar.h"

namespace omnum {

using Register = std::uint16_t;

enum class Code : std::uint8_t {
  Load,      // the element that access `slot` names
  Index,     // the number of that element, as int64
  Lookup,    // the element that lies operand 0, an int64, past the one that access `slot` names
  Constant,  // constant `slot`
  Apply,     // `op` on the operands
  Reduce,    // `reduction` of operand 0 over all the reduced axes
};

// One typed scalar, defined at each point of the loop nest. Its operands come before it.
struct Instruction {
  Code code = Code::Constant;
  DType dtype = DType::Bool;
  Op op = Op::Cast;
  Reduction reduction = Reduction::Sum;
  std::array<Register, kMaxArity> operands{};
  std::uint16_t slot = 0;

  std::size_t arity() const {
    if (code == Code::Apply) return info(op).arity;
    return code == Code::Reduce || code == Code::Lookup ? 1 : 0;
  }
  bool reads_memory() const { return code == Code::Load || code == Code::Lookup; }
  bool operator==(const Instruction&) const = default;
};

// A store's access names no element twice, except that it may ignore the reduced axes.
struct Store {
  Register value = 0;
  std::uint16_t access = 0;
  bool operator==(const Store&) const = default;
};

// The structure alone, which is what gets compiled and cached: sizes, offsets and scalars are arguments.
//
// - A value that varies along a reduced axis may use a reduction (softmax) only if there is one reduced
//   axis, of at most kMaxFusedRow elements, or kMaxGpuFusedRow in work for a GPU.
// - A store may write a buffer that is also loaded. Each load from that buffer then reads the very element that a
//   store writes at the same point, or elements that are never stored. No lookup reads it. With reduced axes, only
//   the last store may do this.
struct Kernel {
  std::uint8_t rank = 0;
  Axes reduced = 0;
  bool fast_math = false;
  std::vector<Instruction> code;
  std::vector<Store> stores;
  std::vector<std::uint16_t> buffer_of_access;

  bool operator==(const Kernel&) const = default;
};

// A row of float64 and a few temporaries of it still fit a 512 KB L2 cache.
inline constexpr std::int64_t kMaxFusedRow = 8192, kMaxGpuFusedRow = 1 << 20;

struct KernelHash {
  std::size_t operator()(const Kernel& kernel) const;
};

// From index `from` on along one axis, an access's elements lie `by` further.
struct Wrap {
  std::size_t axis;
  std::int64_t from, by;
  bool operator==(const Wrap&) const = default;
};

// A map from the loop's indices to an element. It is affine but for its wraps, which only a Load may have, and only on a
// device that `has_wrapped_loads`.
struct Access {
  std::int64_t offset = 0;
  Dims strides;
  Range offset_range{0, 1};  // of what a lookup adds to it
  std::vector<Wrap> wraps;
  bool operator==(const Access&) const = default;
};

std::int64_t element_at(const Access& access, const Dims& index);

// A block of a loop within which an access has no wrap, and the elements that it names there.
struct AffinePiece {
  Dims start;
  Layout layout;
};
// In the order of their starts.
std::vector<AffinePiece> affine_pieces(const Access& access, const Dims& extents);

enum FpException : std::uint8_t { kDivideByZero = 1, kOverflow = 2, kInvalid = 4, kAnyFault = 7 };

// The floating-point faults to warn of, and the operation to blame.
struct FpWarningMask {
  unsigned faults = 0;
  const char* name = "";
};

struct KernelArguments {
  Dims extents;
  std::vector<Access> accesses;
  std::vector<Scalar> constants;
  std::vector<FpWarningMask> fp_warning_masks;  // one for each instruction
};

// A stack of matrix products: out[..., i, j] = sum of a[..., i, k] * b[..., k, j], all in one dtype.
// The three layouts have the same leading axes.
struct MatrixProduct {
  DType dtype = DType::F64;
  Layout a, b, out;
  FpWarningMask fp_warning_mask;
  bool fast_math = false;

  std::int64_t m() const { return out.shape[out.rank() - 2]; }
  std::int64_t n() const { return out.shape.back(); }
  std::int64_t k() const { return a.shape.back(); }
  std::int64_t matrices() const { return out.size() / (m() * n()); }
};

// Some matrices of the stack, evenly spaced. The offsets and strides are those of a, b and out.
struct MatrixRun {
  std::array<std::int64_t, 3> offsets{}, strides{};
  std::int64_t count = 1;
};
// The whole stack, in runs of at most so many.
std::vector<MatrixRun> runs_of(const MatrixProduct& product, std::int64_t most);

// Orders the axes as memory is ordered, innermost last, and merges neighbours that step as one.
void simplify_loops(Kernel& kernel, KernelArguments& arguments);

// The axes along which an access moves, and those of each access.
Axes axes_of(const Access& access);
std::vector<Axes> axes_of(const std::vector<Access>& accesses);

// The axes along which each value varies, given those of each access.
std::vector<Axes> variation(const Kernel& kernel, std::span<const Axes> moves);

// For each value, the longest chain of reductions that leads to it, itself included.
std::vector<int> stages_of(const Kernel& kernel);

// True if work along the reduced axis uses a reduction, so that a row can't be split.
bool has_stages(const Kernel& kernel, std::span<const Axes> moves);

// True if some reduction must meet its elements in order.
bool keeps_order(const Kernel& kernel);
// True if one of those is a product of complex numbers. A GPU splits the others, with exponents kept apart.
bool multiplies_complex(const Kernel& kernel);

// True if the result of some reduction depends on the order of its elements: that, or a sum of floats.
bool rounds_by_order(const Kernel& kernel);

// From the lowest element that it may name to past the highest.
Range reach(const Layout& layout, Range offset_range);

// The bytes of distinct elements that an access touches.
std::int64_t footprint(const Access& access, const Dims& extents, DType dtype);

}  // namespace omnum
