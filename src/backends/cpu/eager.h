// Small work, run on the calling thread with the engine's loops and without its planning.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "backends/cpu/loops.h"
#include "ir/kernel.h"

namespace omnum::cpu {

// `data` is the first element. Strides count elements; with none, every index names that one.
struct HostArray {
  std::byte* data = nullptr;
  DType dtype = DType::Bool;
  const Dims* strides = nullptr;
};

// False if an operand must be rounded to float16 first, or the result cast twice: only a kernel does that.
bool can_apply_eagerly(Op op, DType dtype, std::span<const HostArray> operands, DType out);

// One axis of elementwise work, with the stride of each operand and then the output's.
struct EagerAxis {
  std::int64_t extent;
  std::array<std::int64_t, kMaxArity + 1> strides;
};

// out = op(operands cast to `dtype`), worked out once for any arrays that have these dtypes and strides.
class EagerMap {
 public:
  EagerMap(Op op, DType dtype, std::span<const HostArray> operands, const HostArray& out, const Dims& shape);

  // False once another instruction set has been chosen.
  bool is_current() const { return loops_ == &loops(); }
  // For one that was made for vectors. Neither length may be 1.
  void set_length(std::int64_t length) { nest_[0].extent = length; }

  // An operand may be `out` itself, but may not overlap it otherwise.
  void run(std::span<const HostArray> operands, const HostArray& out,
           const FpWarningMask& fp_warning_mask) const;

 private:
  // The quickest first: a copy that is packed on one side, a loop on each row where it lies, scalar code on one strided
  // line, or packing and casting by tiles.
  enum class Way : std::uint8_t { Gather, Scatter, Rows, Strided, Tiles };
  using StridedLoop = void (*)(std::byte* out, const std::byte* a, const std::byte* b, const EagerAxis& axis);

  Way choose_way(std::span<const HostArray> operands, DType out);

  const Loops* loops_ = &loops();
  Op op_;
  DType dtype_;
  bool can_fault_;
  Way way_;
  Loop loop_ = nullptr;
  Move move_ = nullptr;
  StridedLoop strided_ = nullptr;
  SmallVector<EagerAxis, 3> nest_;
};

inline void apply_eagerly(Op op, DType dtype, std::span<const HostArray> operands, const HostArray& out,
                          const Dims& shape, const FpWarningMask& fp_warning_mask) {
  EagerMap(op, dtype, operands, out, shape).run(operands, out, fp_warning_mask);
}

// Each element of `out`, which is dense, is the one that lies its offset past that of `table`.
void look_up_eagerly(const HostArray& offsets, const HostArray& table, const HostArray& out,
                     const Dims& shape);

// False if the elements must be cast first.
bool can_reduce_eagerly(Reduction reduction, DType from, DType to);

// Reduces each of `rows` contiguous rows. The first leaves the fault flags to its caller.
void reduce_rows(Reduction reduction, const HostArray& in, const HostArray& out, std::int64_t rows,
                 std::int64_t cols);
void reduce_eagerly(Reduction reduction, const HostArray& in, const HostArray& out, std::int64_t rows,
                    std::int64_t cols, const FpWarningMask& fp_warning_mask);

// Reduces each column of a dense matrix, which needs no cast.
void reduce_columns_eagerly(Reduction reduction, const HostArray& in, const HostArray& out, std::int64_t rows,
                            std::int64_t cols, const FpWarningMask& fp_warning_mask);

// Of contiguous float32 or float64, with a kernel's bits. Unlike the others it takes threads, and gives no warning.
Scalar sum_of_products(const HostArray& a, const HostArray& b, std::int64_t length);

Scalar convert(const Scalar& value, DType to, const FpWarningMask& fp_warning_mask = {});

}  // namespace omnum::cpu
