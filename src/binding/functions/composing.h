// What the functions that are composed in Python need of the core.
#pragma once

#include <optional>

#include "binding/python.h"

namespace omnum::binding {

// What bounds a composed function's work: its largest array, or the product of its arrays' sizes and its integers. A draw
// of random numbers is bounded by that product too, and may have no array. A matrix that is made from
// numbers alone is bounded by its square.
enum class Growth : std::uint8_t { Unknown, Largest, Product, Draw, Square };

// The bound on a call's work, if its arrays are ready on the host and that is under `pays_from` times the large size.
std::optional<double> plainly_small_work(const Call& call, Growth growth, double pays_from);

void bind_composing(nb::module_& module);

}  // namespace omnum::binding
