// Linear filters along lines, with lanes and threads across them.
#pragma once

#include <span>

#include "ir/routine.h"

namespace omnum::cpu {

// `operands` has the first element of each.
void filter_on_host(const Routine& routine, std::span<std::byte* const> operands);

}  // namespace omnum::cpu
