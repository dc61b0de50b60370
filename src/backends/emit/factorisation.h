// Factorisations as two passes of one kernel: see factorisation.cl.
#pragma once

#include "backends/emit/routine.h"

namespace omnum::emit {

// With Algorithm::Tiles a group has a matrix, and else a work-item has.
Launch plan_factorisation(const Routine& routine, std::span<const std::int64_t> starts, const Target& target);

}  // namespace omnum::emit
