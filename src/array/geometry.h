// Broadcasting, and the memory order that NumPy gives to a result.
#pragma once

#include <span>

#include "array/array.h"

namespace omnum::array {

// NumPy's `order` argument: C, F, A and K.
enum class Order : std::uint8_t { C, F, Any, Keep };

// Throws if an extent is negative, or the bytes could not be counted.
void check_shape(const Dims& shape);

// Widens `shape` so that `other` broadcasts to it. Throws if it can't.
void broadcast_with(Dims& shape, const Dims& other);

// The strides that show `layout` as `shape`, zero along each axis that does not move. Throws if none do.
Dims broadcast_strides(const Layout& layout, const Dims& shape);

// The order in which NumPy's iterator walks operands with these strides, outermost first.
Dims iteration_order(std::size_t rank, std::span<const Dims* const> strides);

// For a copy of `model`.
Layout layout_like(const Layout& model, Order order);

// For the concatenation of `parts`.
Layout joined_layout(const Dims& shape, std::span<const Array> parts);

}  // namespace omnum::array
