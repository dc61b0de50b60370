// Small work, run on the calling thread with the engine's loops and without its planning.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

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

// out = op(operands cast to `dtype`). An operand may be `out` itself, but may not overlap it otherwise.
void apply_eagerly(Op op, DType dtype, std::span<const HostArray> operands, const HostArray& out,
                   const Dims& shape, const FpWarningMask& fp_warning_mask);

// Each element of `out`, which is dense, is the one that lies its offset past that of `table`.
void look_up_eagerly(const HostArray& offsets, const HostArray& table, const HostArray& out,
                     const Dims& shape);

// False if the elements must be cast first.
bool can_reduce_eagerly(Reduction reduction, DType from, DType to);

// Reduces each of `rows` contiguous rows.
void reduce_eagerly(Reduction reduction, const HostArray& in, const HostArray& out, std::int64_t rows,
                    std::int64_t cols, const FpWarningMask& fp_warning_mask);

// Reduces each column of a dense matrix, which needs no cast.
void reduce_columns_eagerly(Reduction reduction, const HostArray& in, const HostArray& out, std::int64_t rows,
                            std::int64_t cols, const FpWarningMask& fp_warning_mask);

Scalar convert(const Scalar& value, DType to, const FpWarningMask& fp_warning_mask = {});

}  // namespace omnum::cpu
