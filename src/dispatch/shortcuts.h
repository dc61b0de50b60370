// The commonest small calls, each in one step: working out their geometry in general would take longer than NumPy does.
// Each has done nothing, and gives nothing, unless its arrays are evenly spaced and ready on the host.
#pragma once

#include <optional>
#include <span>

#include "array/array.h"

namespace omnum::array::eager {

std::optional<Array> compute(const Context& context, const dispatch::Formula& formula,
                             std::span<const Operand> operands);
bool compute_into(const Context& context, const dispatch::Formula& formula, std::span<const Operand> operands,
                  const Array& target);

// `layout` is dense.
std::optional<Array> full(const Context& context, const Layout& layout, const Scalar& value);
// first, first + step... as int64.
std::optional<Array> range(const Context& context, std::int64_t first, std::int64_t step, std::int64_t count);

// Of vectors and matrices of floats.
std::optional<Array> multiply(const Context& context, const Array& a, const Array& b, const char* name);

// Over all elements.
std::optional<Array> search(const Context& context, Reduction reduction, const Array& array);
// Whether a mask has that element. A large one is only glanced at, which settles most.
std::optional<bool> contains(const Context& context, const Array& mask, bool wanted);

// `array[index]`, for a mask of its shape, or for integers that pick from a vector or pick dense rows.
std::optional<Array> gather(const Context& context, const Array& array, const Array& index);

// `target[index] = values`, for a mask of its shape or integers into a vector, and values of its dtype.
bool assign_at(const Context& context, const Array& target, const Array& index, const Operand& values);

}  // namespace omnum::array::eager
