// The commonest small calls, each in one step: working out their geometry in general would take longer than NumPy does.
// Each has done nothing, and gives nothing, unless its arrays are evenly spaced and ready on the host.
#pragma once

#include <optional>

#include "dispatch/submit.h"

namespace omnum::dispatch::shortcuts {

// Up to here, walking strided elements beats packing them.
inline constexpr std::int64_t kFewToWalk = 256;

// `layout` is dense.
std::optional<View> full(const Context& context, const Layout& layout, const Scalar& value);
// first, first + step... as int64.
std::optional<View> range(const Context& context, std::int64_t first, std::int64_t step, std::int64_t count);

// Of vectors and matrices of floats.
std::optional<View> multiply(const Context& context, const View& a, const View& b, const char* name);

// Of contiguous arrays of one size, with the bits of the kernel that would store each tile of products and add it up.
std::optional<View> sum_of_products(const Context& context, const View& a, const View& b);

// Over all elements.
std::optional<View> search(const Context& context, Reduction reduction, const View& array);
// Whether a mask has that element. A large one is only glanced at, which settles most.
std::optional<bool> contains(const Context& context, const View& mask, bool wanted);
// Min, Max, ArgMin or ArgMax over a mask's last axes, where one element settles each row. `layout` is the result's, and dense.
std::optional<View> reduce_mask(const Context& context, Reduction reduction, const View& mask, Axes axes,
                                const Layout& layout);

// The true elements of a contiguous one.
std::optional<std::int64_t> count(const View& mask);

// `array[index]`, for a mask of its shape, or for integers that pick from a vector or pick dense rows.
std::optional<View> gather(const Context& context, const View& array, const View& index);

// `target[index] = values`, for a mask of its shape or integers into a vector, and values of its dtype.
bool assign_at(const Context& context, const View& target, const View& index, const Source& values);

}  // namespace omnum::dispatch::shortcuts
