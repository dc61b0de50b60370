// NumPy's rules for dtypes (NEP 50).
#pragma once

#include <optional>
#include <span>

#include "array/array.h"

namespace omnum::array {

DType promote(DType a, DType b);
DType promote(std::span<const Operand> operands);

bool can_cast_same_kind(DType from, DType to);

// The dtype that `op` computes in, given the one that the caller asked for, if any.
// Nothing if there is no such loop here; NumPy may have one.
std::optional<DType> loop_dtype(Op op, std::span<const Operand> operands,
                                std::optional<DType> requested = {});

// False for a weak integer that the integer dtype `to` can't hold.
bool fits(const Operand& operand, DType to);
bool is_negative(const Scalar& integer);

// A scalar operand as `to`. Throws if it does not fit.
Scalar constant_of(const Context& context, const Operand& operand, DType to);

}  // namespace omnum::array
