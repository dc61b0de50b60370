// A matrix of compressed rows or columns times a dense one.
#pragma once

#include <span>

#include "ir/routine.h"

namespace omnum::cpu {

// `operands` has the first element of each.
void multiply_sparse_on_host(const Routine& routine, std::span<std::byte* const> operands);

}  // namespace omnum::cpu
